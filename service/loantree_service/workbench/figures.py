"""A draft's approval rate, bad rate and AUC, and who swaps against the live model."""

from typing import TYPE_CHECKING, ClassVar

import msgspec

from loantree import Model
from loantree.policy import policy_in
from loantree.standing import Effect, Standing
from loantree_service.jobs.task import Task, Work
from loantree_service.models.registry import Registry
from loantree_service.workbench.drafts import Draft, Source

if TYPE_CHECKING:
    from loantree.dataset import Dataset
    from loantree.training import Answers


class Figures(msgspec.Struct, frozen=True):
    """On some `rows`. `live` is None if there is no such model, or the file lacks what it reads."""

    rows: int
    standing: Standing
    live: Effect | None


class FinalFigures(msgspec.Struct, frozen=True):
    """Of the draft's model as it was shaped. `aside` is None for a file that is too small."""

    working: Figures
    aside: Figures | None


class MeasureAside(Task[FinalFigures], frozen=True):
    """`live` is from `compared_version`."""

    source: Source
    live: str | None

    doing: ClassVar[str] = "Checking the tree on the rows kept aside"

    def run(self, work: Work) -> FinalFigures:
        return final_figures(work, self.source, self.live)


def compared_version(registry: Registry, draft: Draft) -> str | None:
    """The live version of the draft's product, unless it is a sample, or else the draft's base."""
    live = registry.live_version(registry.product_for(policy_in(draft.source.policy)))
    return live if live and not registry.get(live).policy.sample else draft.about.base


def final_figures(work: Work, source: Source, live: str | None) -> FinalFigures:
    from loantree.training import Answers
    from loantree_service.workbench import fitting

    working, aside = working_figures(work, source, live), None
    if rows := fitting.aside_rows(work, source):
        earlier = Answers.of_earlier(work.services.registry.get(live), rows) if live else None
        aside = _figures(Answers.of(fitting.model(work, source), rows), earlier, rows)
    return FinalFigures(working, aside)


def working_figures(work: Work, source: Source, live: str | None) -> Figures:
    from loantree.training import Answers
    from loantree_service.workbench import fitting

    rows = fitting.working_rows(work, source)

    def of_live(model: Model) -> "Answers | None":
        key = model.version, fitting.rows_key(source)
        return work.remember("live answers", key, lambda: Answers.of_earlier(model, rows))

    def measure() -> Figures:
        earlier = of_live(work.services.registry.get(live)) if live else None
        return _figures(Answers.of(fitting.model(work, source), rows), earlier, rows)

    return work.remember("figures", (source, live), measure, most=50)


def _figures(answers: "Answers", earlier: "Answers | None", rows: "Dataset") -> Figures:
    return Figures(rows.rows, answers.standing, earlier and answers.since(earlier, rows))
