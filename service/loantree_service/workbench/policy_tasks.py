"""The jobs of the policy step: its figures, and checking a change before it is saved."""

from typing import ClassVar

import msgspec

from loantree_service.jobs.task import Task, Work
from loantree_service.workbench.changes import Change
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.policy_refusals import at_fields


def learns(source: Source) -> bool:
    """From a file, even if it has none yet. Any other draft decides by its rules alone."""
    return bool(source.file) or has_outcome(source.policy)


class Touched(msgspec.Struct, frozen=True):
    rows: int
    share: float
    bad_rate: float | None
    estimate: bool


class Choice(msgspec.Struct, frozen=True):
    probability: float
    approval_rate: float
    bad_rate: float
    profit: float | None
    current: bool


class Known(msgspec.Struct, frozen=True):
    """Something that a rule may test. `holds` gives its range or its categories.

    Only the policy tells of one that is `described`. It is `idle` until something uses it.
    """

    name: str
    label: str
    kind: str
    holds: str
    described: bool = False
    idle: bool = False
    barred: str = ""


class Figures(msgspec.Struct):
    """`words`, `touched` and `warnings` are by `table:name`. `problem` is why there is no model.

    `usual_loan` is the amount that profit assumes, where the file has none.
    """

    inputs: list[Known] = []
    rows: int = 0
    words: dict[str, str] = {}
    touched: dict[str, Touched] = {}
    warnings: dict[str, str] = {}
    problem: str = ""
    cutoff: float | None = None
    provisional: bool = False
    choices: list[Choice] = []
    usual_loan: int = 0


class PolicyFigures(Task[Figures], frozen=True):
    source: Source

    doing: ClassVar[str] = "Trying the policy"

    def run(self, work: Work) -> Figures:
        from loantree_service.workbench.policy_trial import figures

        return figures(work, self.source)


class EditPolicy(Change, frozen=True):
    """The policy's new text. A draft with no tree is checked too, and an incomplete one saved."""

    policy: str
    what: str
    typed: dict[str, str]

    doing: ClassVar[str] = "Applying the policy"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench.fitting import with_side_effects
        from loantree_service.workbench.policy_trial import checked

        with at_fields(source.policy, self.typed):
            changed = checked(work, source, self.policy)
        return changed, with_side_effects(self.what, work, source, changed)
