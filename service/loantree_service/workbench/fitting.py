"""From a draft's source to its rows and its model. Only a child process imports this."""

from contextlib import suppress

from msgspec.structs import replace

from loantree import DataError, LoantreeError, Model
from loantree.dataset import Dataset, read_dataset
from loantree.outline import read_outline
from loantree.policy import Policy, policy_in
from loantree.tables import Table, read_table
from loantree.training import build, fit_from, train_and_measure
from loantree_service.jobs.task import Work
from loantree_service.workbench.drafts import Source


def table(work: Work, file: str, policy: Policy) -> Table:
    if not file:
        raise DataError("the draft has no file yet")
    wanted = [policy.outcome.column]

    def read() -> Table:
        work.progress("Reading the file.")
        return read_table(work.path(file), policy.data, wanted)

    return work.remember("table", repr((file, policy.data, wanted)), read)


def dataset(work: Work, source: Source) -> Dataset:
    """All the rows, as training reads them."""

    def read() -> Dataset:
        policy = policy_in(source.policy)
        origin = read_outline(source.outline).origin if source.outline else None
        rows = table(work, source.file, policy)
        return read_dataset(rows, policy, start=origin.content if origin else None)

    return work.remember("dataset", source, read)


def working_rows(work: Work, source: Source) -> Dataset:
    """The rows that guide the edits."""
    return dataset(work, source)


def model(work: Work, source: Source) -> Model:
    """The draft as it stands, on its working rows. With no file, it is built from its policy."""

    def fit() -> Model:
        if not source.file:
            return build(policy_in(source.policy), source.outline or None)
        outline = read_outline(source.outline) if source.outline else None
        rows = working_rows(work, source)
        return fit_from(outline.origin if outline else None, rows, work.progress, outline)[0]

    return work.remember("model", source, fit, most=8)


def final_model(work: Work, source: Source) -> Model:
    """On all the rows: the version that the command line makes from the same texts and file."""

    def fit() -> Model:
        if not source.file:
            return model(work, source)
        outline = read_outline(source.outline) if source.outline else None
        start = outline.origin if outline else None
        return train_and_measure(dataset(work, source), work.progress, start, outline)[0]

    return work.remember("final model", source, fit)


def under_policy(work: Work, source: Source, policy: str) -> Source:
    """Refuses a policy that would break a draft which works."""
    policy_in(policy)
    changed = replace(source, policy=policy)
    if source.outline:
        with suppress(LoantreeError):
            model(work, changed)
            return changed
        try:
            model(work, source)
        except LoantreeError:
            return changed
        model(work, changed)
    return changed
