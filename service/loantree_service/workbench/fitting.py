"""From a draft's source to its rows and its model. Only a child process imports this.

An outline is compared with its origin: the model that was last grown, or the live one. Edits by
hand leave the origin as it is, so they stay marked as edits, and growing gives a new one.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from loantree import DataError, LoantreeError, Model, OutlineError
from loantree.dataset import Dataset, drawn_rows, kept_aside, read_dataset, without
from loantree.outline import (
    Outline,
    Shaping,
    read_outline,
    to_outline,
    with_comments_of,
)
from loantree.policy import Policy, policy_in
from loantree.tables import Table, read_table
from loantree.training import (
    Surveyor,
    baseline_of,
    build,
    fit_from,
    needs_retraining,
    retrained,
    shaping_of,
    train_and_measure,
)
from loantree_service.jobs.task import Work
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.refusals import RefusedTreeError, in_plain_terms

NO_TREE = "everyone -> approved"


class _Rows(NamedTuple):
    all: Dataset
    working: Dataset
    aside: Dataset | None


def _table_key(file: str, policy: Policy) -> tuple[object, ...]:
    data = policy.data
    return file, data.decimal, data.sheet, data.encoding, data.date_order, policy.outcome.column


def table(work: Work, file: str, policy: Policy) -> Table:
    if not file:
        raise DataError("the draft has no file yet; add one under Data")

    def read() -> Table:
        work.progress("Reading the file.")
        return read_table(work.path(file), policy.data, [policy.outcome.column])

    return work.remember("table", _table_key(file, policy), read)


def outline_of(source: Source) -> Outline | None:
    try:
        return read_outline(source.outline) if source.outline else None
    except OutlineError as error:
        raise in_plain_terms(error, source.outline, None) from None


def origin_of(source: Source) -> Model | None:
    return outline.origin if (outline := outline_of(source)) else None


def rows_key(source: Source) -> tuple[object, ...]:
    """All that a draft's rows depend on. An edit by hand changes none of it."""
    origin = origin_of(source)
    return source.file, source.policy, origin and origin.version


def _rows(work: Work, source: Source) -> _Rows:
    def read() -> _Rows:
        policy, origin = policy_in(source.policy), origin_of(source)
        whole, key = table(work, source.file, policy), _table_key(source.file, policy)
        alike = repr((key, policy.outcome, policy.data.date, policy.data.weight))
        typed: dict[Any, Any] = work.remember("typed columns", alike, dict)
        if len(typed) > 3 * len(whole.frame.columns):
            typed.clear()
        rows = read_dataset(
            whole, policy, remembered=typed, start=origin.content if origin else None
        )
        aside = kept_aside(rows, work.remember("drawn rows", key, lambda: drawn_rows(rows)))
        return _Rows(rows, without(rows, aside), rows.take(aside) if aside.any() else None)

    return work.remember("rows", rows_key(source), read, most=2)


def dataset(work: Work, source: Source) -> Dataset:
    """All the rows, as training reads them."""
    return _rows(work, source).all


def working_rows(work: Work, source: Source) -> Dataset:
    """The rows that guide the edits."""
    return _rows(work, source).working


def aside_rows(work: Work, source: Source) -> Dataset | None:
    """The others. A small file has none."""
    return _rows(work, source).aside


def shaping(work: Work, source: Source) -> Shaping:
    if not source.file:
        return shaping_of(source.outline or NO_TREE, policy_in(source.policy))
    rows = _rows(work, source)
    read = partial(shaping_of, source.outline, rows.working, aside=rows.aside is not None)
    return work.remember("shaping", source, read)


def surveyor(work: Work, source: Source) -> Surveyor:
    """Under the origin's directions, so that what it has found outlasts an edit."""

    def survey() -> Surveyor:
        return Surveyor(working_rows(work, source), origin_of(source) or model(work, source))

    return work.remember("surveyor", rows_key(source), survey)


@contextmanager
def plain_refusals(work: Work, source: Source) -> Iterator[None]:
    try:
        yield
    except OutlineError as error:
        raise in_plain_terms(error, source.outline, lambda: shaping(work, source)) from None


def needs_file(source: Source) -> bool:
    return not source.file and has_outcome(source.policy)


def model(work: Work, source: Source) -> Model:
    """The draft as it stands, on its working rows. With no file, it is built from its policy."""

    def fit() -> Model:
        policy = policy_in(source.policy)
        if not (source.file or needs_file(source)):
            return build(policy, source.outline or None)
        rows, outline = working_rows(work, source), outline_of(source)
        if not outline:
            return fit_from(None, rows, work.progress)[0]
        key = rows_key(source), outline.afresh
        baseline = work.remember("baseline", key, lambda: baseline_of(outline, rows))
        return fit_from(outline.origin, rows, work.progress, outline, baseline)[0]

    with plain_refusals(work, source):
        return work.remember("model", source, fit, most=8)


def final_model(work: Work, source: Source) -> Model:
    """On all the rows: the version that the command line makes from the same texts and file."""

    def fit() -> Model:
        if not source.file:
            return model(work, source)
        rows = dataset(work, source)
        return train_and_measure(rows, work.progress, origin_of(source), outline_of(source))[0]

    with plain_refusals(work, source):
        return work.remember("final model", source, fit)


def with_origin(work: Work, source: Source, grown: Model) -> Source:
    """With the outline of a model that was grown on the working rows, and the person's comments."""
    text = to_outline(grown, afresh=aside_rows(work, source) is not None)
    return replace(source, outline=with_comments_of(source.outline, text))


def with_growth_done(work: Work, source: Source) -> Source:
    """So that nothing is grown again at each edit, or grown otherwise on all the rows."""
    outline = outline_of(source)
    if not source.file or (
        outline and outline.origin and outline.origin.has_data and not outline.grows
    ):
        return source
    return with_origin(work, source, model(work, source))


def under_policy(work: Work, source: Source, policy: str) -> Source:
    """Refuses a policy that would break a draft which works."""
    return with_tree_kept(work, source, replace(source, policy=policy))


def with_side_effects(what: str, work: Work, source: Source, changed: Source) -> str:
    """What was done to the policy, and what followed from it unasked."""
    what += ". The tree was refitted to suit" * (changed.outline != source.outline)
    with suppress(LoantreeError):
        if source.file and source.outline:
            old, new = model(work, source), model(work, changed)
            kept = {"approval_rate": "approval rate", "max_bad_rate": "bad rate"}
            same = old.policy.cutoff == new.policy.cutoff and new.cutoff_basis in kept
            if same and (was := f"{old.cutoff:.1%}") != (now := f"{new.cutoff:.1%}"):
                rate = kept[new.cutoff_basis]
                what += f". To keep your stated {rate}, the cutoff went from {was} to {now}"
    return what


def with_tree_kept(work: Work, source: Source, changed: Source) -> Source:
    """`changed` has a new policy or file. What those do not allow of its tree is grown again."""
    policy_in(changed.policy)
    if not changed.outline or needs_file(changed):
        return changed
    try:
        before = model(work, source)
    except LoantreeError:
        with suppress(LoantreeError):
            return mended(work, changed, origin_of(source))
        return changed
    return mended(work, changed, before)


def mended(work: Work, source: Source, before: Model | None) -> Source:
    """`source` if its tree can stand, or else with the tree that retraining makes of `before`."""
    if not (source.file and before):
        model(work, source)
        return source
    rows, kept = working_rows(work, source), None
    retrain = before.has_data and needs_retraining(before, rows)
    with suppress(LoantreeError if retrain else RefusedTreeError):
        kept = model(work, source)
    if retrain or not kept:
        again = retrained(before, rows, work.progress)
        if not (kept and _shape(kept) == _shape(again)):
            return with_origin(work, source, again)
    outline = outline_of(source)
    recounted = (
        outline and outline.origin and outline.afresh and outline.origin.training.rows != rows.rows
    )
    return with_origin(work, source, kept) if recounted else source


def _shape(model: Model) -> list[object]:
    return [(node.split and node.split.question, node.decision) for node in model.tree.nodes()]
