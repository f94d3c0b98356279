"""A newly trained model goes live by itself, unless there is cause to hold it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loantree.books.book import Book
from loantree.books.keys import hash_rows
from loantree.errors import DataError
from loantree.evaluation.ranking import auc_error, placements
from loantree.model import Model
from loantree.training.folds import OutOfFold
from loantree_service.governance.comparing import Comparison, compare
from loantree_service.governance.recipes import Recipe
from loantree_service.store.records import Records
from loantree_service.store.registry import Registry

MOST_SWAPPED = 0.1
FEWEST_OF_EACH_OUTCOME = 10
FORGETS = "A book of approved loans alone makes a tree forget whom it declined"


class Trained(NamedTuple):
    """`unseen` is None when the live model's tree was kept."""

    model: Model
    recipe: Recipe
    book: Book
    unseen: OutOfFold | None


def release(registry: Registry, records: Records, trained: Trained, by: str) -> list[str]:
    """Register the model and promote it, or return why it is held."""
    model, book = trained.model, trained.book
    provenance = {"recipe": trained.recipe, "hashed": sorted(book.all_columns)}
    registry.register(model, by, provenance, np.unique(book.keys).astype("<u8").tobytes())
    holds = model.objections()
    live = registry.live_version()
    if not holds and live not in (None, model.version) and not registry.get(live).policy.sample:
        holds += _upsets(compare(registry, records, model.version))
        holds += _is_worse(registry, live, trained)
    if not holds:
        registry.promote(model.version, by, "trained")
    return holds


def _upsets(found: Comparison) -> Iterator[str]:
    recent = f"of the last {found.replayed:,} requests"
    if found.invalid:
        fields = ", ".join(name for name, _ in found.problems.most_common(10))
        yield f"{found.invalid:,} {recent} would no longer validate, because of: {fields}"
    swap_in, swap_out = len(found.swap_in), len(found.swap_out)
    if swap_in + swap_out > MOST_SWAPPED * found.replayed:
        yield (
            f"{swap_in + swap_out:,} {recent} would swap ({swap_in:,} in, {swap_out:,} out), "
            "which is over a tenth"
        ) + (f". {FORGETS}" if swap_in > swap_out and found.candidate.policy.outcome.repaid else "")


def _is_worse(registry: Registry, version: str, trained: Trained) -> Iterator[str]:
    """Compare the two on rows that neither trained on, where those can be told."""
    live, book, unseen = registry.get(version), trained.book, trained.unseen
    hashed = next(one for one in registry.list() if one.version == version).provenance.get("hashed")
    columns = book.all_columns
    alike = bool(live.policy.outcome.approve) == bool(book.policy.outcome.approve)
    if not (unseen and alike and hashed and columns.keys() >= set(hashed)):
        return
    keys, _ = hash_rows({name: columns[name] for name in hashed}, book.good)
    new = ~np.isin(keys[unseen.rows], np.frombuffer(registry.row_hashes(version), "<u8"))
    try:
        answers = live.score(book.frame.iloc[book.positions[unseen.rows[new]]])
    except DataError:
        return
    read = answers.which >= 0
    good = unseen.good[new][read]
    if min(good.sum(), (~good).sum()) < FEWEST_OF_EACH_OUTCOME:
        return
    scores = np.array([one.probability or 0.0 for one in answers.outcomes])[answers.which[read]]
    theirs, ours = placements(scores, good), placements(unseen.scores[new][read], good)
    if (theirs - ours)[good].mean() > 2 * auc_error(theirs - ours, good):
        yield (
            f"it is clearly worse on {len(good):,} rows that neither model trained on: "
            f"AUC {ours[good].mean():.3f} against {theirs[good].mean():.3f}"
        )
