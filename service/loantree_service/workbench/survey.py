"""What a draft's file holds, and what training makes of it. `surveying` works both out."""

import re
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from loantree import Finding
from loantree.policy import InputSpec, Policy
from loantree.values import name_key
from loantree_service.jobs.queue import Fault
from loantree_service.jobs.task import Task, Work
from loantree_service.workbench.drafts import Source

_FEW = 12
_OF_AN_OUTCOME = re.compile(
    "status|outcome|result|target|default|performance|decision|approv|repaid|good|bad", re.I
)
_AN_OUTCOME = re.compile(r"\b(paid|repaid|charged|default\w*|approved|declined|denied|bad)\b", re.I)


class Contents(Struct, frozen=True):
    """`values` has every column, with the rows of each value if it could be an outcome."""

    sheets: list[str]
    sheet: str | None = None
    rows: int = 0
    values: list[tuple[str, list[tuple[str, int]]]] = []
    fault: Fault | None = None


def likely_outcomes(contents: Contents) -> dict[str, list[tuple[str, int]]]:
    """The columns that could be the outcome, with their values. The likeliest is first."""

    def doubt(name: str, values: list[tuple[str, int]]) -> tuple[int, int]:
        named = bool(_OF_AN_OUTCOME.search(name))
        spelt = any(_AN_OUTCOME.search(value) for value, _ in values)
        return -(named + 2 * spelt) * (len(values) <= _FEW), len(values)

    possible = [column for column in contents.values if len(column[1]) > 1]
    return dict(sorted(possible, key=lambda column: doubt(*column)))


class Bin(Struct, frozen=True):
    label: str
    numeric: bool
    rows: int
    share: float
    bad_rate: float | None


class ColumnFacts(Struct, frozen=True):
    """`spec` has what the policy states, and training's guesses. `note` is training's line on it.

    `left_out` says why the tree may not ask about it, and `cause` is the kind of that reason.
    """

    name: str
    spec: InputSpec
    note: str = ""
    left_out: str = ""
    cause: str = ""
    may_be_kept: bool = False
    bins: list[Bin] = []
    information_value: float = 0.0
    trend: int = 0
    span: tuple[float, float] | None = None
    categories: list[str] = []
    blanks: int = 0

    @property
    def average(self) -> float:
        return sum(one.share * (one.bad_rate or 0) for one in self.bins)

    def may_be(self, role: str) -> bool:
        """Whether to offer it as the "amount", "term", "weight" or "date"."""
        if role == "date":
            return self.cause == "date"
        return self.spec.type == "number" or (not self.spec.type and self.cause in ("", "policy"))


def as_stated(name: str, policy: Policy) -> ColumnFacts:
    """What is known of a column while no rows can be read: only what the policy says."""
    stated = (one for key, one in policy.inputs.items() if name_key(key) == name_key(name))
    spec = next(stated, InputSpec())
    if not spec.type and (spec.order or spec.values or spec.dummies):
        spec = replace(spec, type="category")
    dropped = name_key(name) in map(name_key, policy.data.drop)
    why, cause = ("the policy drops it", "policy") if dropped else ("", "")
    return ColumnFacts(name, spec, "", why, cause, True, categories=list(map(str, spec.values)))


class Survey(Struct, frozen=True):
    """`fault` stops training; `missing` are then the policy's columns that the file lacks.

    `doubts` do not stop it, but want an answer. The columns' figures are of `working` rows.
    """

    columns: list[ColumnFacts]
    fault: Fault | None = None
    missing: list[str] = []
    doubts: list[Finding] = []
    notes: list[str] = []
    good: int = 0
    bad: int = 0
    working: int = 0

    @property
    def used(self) -> list[ColumnFacts]:
        """The most telling is first."""
        used = (one for one in self.columns if not one.left_out)
        return sorted(used, key=lambda one: -one.information_value)

    @property
    def left_out(self) -> list[ColumnFacts]:
        return [one for one in self.columns if one.left_out]

    @property
    def general_notes(self) -> list[str]:
        """Those that are not one column's own."""
        leads = tuple(f"{one.name}: " for one in self.columns)
        return [note for note in self.notes if not note.startswith(leads)]


class ReadFile(Task[Contents], frozen=True):
    """`policy` need hold only how to read the file, and the outcome."""

    file: str
    policy: str

    doing: ClassVar[str] = "Reading the file"

    def run(self, work: Work) -> Contents:
        from loantree_service.workbench.surveying import contents

        return contents(work, self.file, self.policy)


class SurveyColumns(Task[Survey], frozen=True):
    source: Source

    doing: ClassVar[str] = "Looking at each column"

    def run(self, work: Work) -> Survey:
        from loantree_service.workbench.surveying import survey

        return survey(work, self.source)
