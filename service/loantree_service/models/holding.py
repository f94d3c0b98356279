"""What keeps a new version from going live by itself, whether it is retrained or submitted."""

from collections.abc import Iterator
from typing import NamedTuple

from loantree import Message, Model
from loantree.dataset import Dataset
from loantree.training import (
    AucComparison,
    OutOfFold,
    TrainingRows,
    compare_on_new_rows,
    own_scores,
)
from loantree_service.cases.products import UNNAMED
from loantree_service.cases.records import Records
from loantree_service.cases.search import Search
from loantree_service.letters import readiness
from loantree_service.models.comparing import RECENT, Comparison, compare
from loantree_service.models.deployments import live_versions
from loantree_service.models.registry import Registry

MOST_CHANGED = 0.1


class Assessment(NamedTuple):
    """`comparison` is with the live version, unless that is a sample or this same one.

    `new_rows` has the two on the rows that the live one did not learn from, if those are known.
    `revision` counts the product's deployments when it was made.
    """

    holds: list[Message]
    revision: int
    comparison: Comparison | None = None
    new_rows: AucComparison | None = None


def assess(
    registry: Registry,
    records: Records,
    model: Model,
    dataset: Dataset | None = None,
    unseen: OutOfFold | None = None,
) -> Assessment:
    """Against what is live now, which may not be what was live when its training began.

    `dataset` is what it was just trained on. Give `unseen` for a tree that was grown fresh: trees
    grown fresh say little of one that was mostly kept, so that one's own scores are used.
    """
    history = registry.history(product := registry.product_of(model))
    live, revision = live_versions(history).get(product), len(history)
    if objections := readiness.objections(model):
        return Assessment(objections, revision)
    if live is None and history:
        return Assessment(["its product was retired"], revision)
    if live is None:
        return Assessment([*_effects_on_products(registry, records, product)], revision)
    if live == model.version or registry.get(live).policy.sample:
        return Assessment([], revision)
    comparison, new_rows = compare(registry, records, model), None
    if dataset:
        rows = TrainingRows(registry.provenance(live).get("hashed", []), registry.row_hashes(live))
        scores = unseen or own_scores(model, dataset)
        new_rows = compare_on_new_rows(registry.get(live), rows, dataset, scores)
    holds: list[Message] = [*_effects_on_callers(comparison), *_is_worse(new_rows)]
    return Assessment(holds, revision, comparison, new_rows)


def _effects_on_products(registry: Registry, records: Records, product: str) -> Iterator[str]:
    """For a product with no live model, where there is nothing to compare with."""
    if product == UNNAMED and (only := registry.lineup().default):
        recent = records.search(Search(product=only), RECENT).cases
        silent = any(not case.application.get("product") for case in recent)
        if silent and not registry.live(only).model.policy.sample:
            yield f"its policy names no product, so it would take requests that now go to {only}"


def _effects_on_callers(found: Comparison) -> Iterator[str]:
    recent = f"of the last {found.replayed:,} requests"
    if found.invalid:
        fields = ", ".join(name for name, _ in found.problems.most_common(10))
        yield f"{found.invalid:,} {recent} would no longer validate, because of: {fields}"
    if len(found.changed) > MOST_CHANGED * found.replayed:
        kinds = ", ".join(f"{len(some):,} {kind}" for kind, some in found.kinds.items())
        yield (
            f"{len(found.changed):,} {recent} would get another decision ({kinds}), "
            "which is over a tenth"
        )


def _is_worse(found: AucComparison | None) -> Iterator[str]:
    if found and found.old - found.new > 2 * found.error:
        yield (
            f"it is clearly worse on {found.rows:,} rows that the live model did not train on: "
            f"AUC {found.new:.3f} against {found.old:.3f}"
        )
