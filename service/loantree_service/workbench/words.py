"""What a draft's letters would say, and what they still lack."""

from collections.abc import Container
from hashlib import blake2s
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

from loantree import Model, PolicyError
from loantree.compliance import is_perverse, objection_to_wording, suggested_reason
from loantree.policy import policy_in
from loantree_service.jobs.task import Task, Work
from loantree_service.letters import readiness
from loantree_service.letters.action_taken import discloses_score
from loantree_service.letters.lender import citable, policy_gaps
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.policy_text import Path

if TYPE_CHECKING:
    from loantree.evaluation.reason_catalog import PossibleReason
    from loantree_service.workbench.told import Told


class ReasonRow(Struct, frozen=True):
    """`text` is what a letter would say. Unless it is `stated`, that is the default wording.

    It is `needed` if letters are refused without a wording. `rows` is None with no file, or if the
    file lacks an input of it. The wording of the payment `is_fixed`.
    """

    id: str
    subject: str
    when: str
    text: str
    stated: bool
    needed: bool
    is_rule: bool
    is_fixed: bool
    is_bare_code: bool
    is_perverse: bool
    of_score: bool
    suggestion: str | None
    objection: str | None
    rows: int | None
    share: float

    @property
    def doubt(self) -> str | None:
        """Why somebody should read it again. It follows "because"."""
        if self.objection:
            why = "may not be a lawful reason"
        elif self.is_bare_code:
            why = "quotes a code that an applicant will not know"
        elif self.is_perverse:
            why = "faults what lenders usually favor"
        else:
            return None
        return f"a letter can say “{self.text}”, which {why}"


class InputRow(Struct, frozen=True):
    """`label` and `unit` are those in force. Only what is not `derived` has a source."""

    id: str
    name: str
    label: str
    unit: str
    source: str
    derived: str
    has_unit: bool
    is_reason: bool
    hmda_code: int | None
    likely_source: str | None


class Words(Struct, frozen=True):
    """`faults` are those of passages and of printing, by the policy's field."""

    reasons: list[ReasonRow]
    inputs: list[InputRow]
    faults: dict[str, str]
    rows: int
    declined: int
    discloses_score: bool


class ReadWords(Task[Words | None], frozen=True):
    """None for a draft that cannot have a model until it has a file."""

    source: Source
    base: str | None

    doing: ClassVar[str] = "Counting the reasons"

    def run(self, work: Work) -> Words | None:
        from loantree_service.workbench.told import told

        if not (model := model_of(work, self.source, self.base)):
            return None
        found, gaps = told(work, self.source, model), policy_gaps(model)
        reasons = [_reason_row(found, one, gaps) for one in found.catalog]
        return Words(
            sorted(reasons, key=lambda row: -row.share),
            input_rows(model, {name for one in found.catalog for name in one.names}),
            readiness.wording_faults(model),
            found.size,
            len(found.rows_that_are("declined")),
            discloses_score(model),
        )


def model_of(work: Work, source: Source, base: str | None) -> Model | None:
    """With no file, the trained version that it began from can still take other words and rates."""
    from loantree_service.workbench import fitting

    trained = work.services.registry.get(base) if base and not source.file else None
    if not (trained and trained.has_data):
        return fitting.model(work, source)
    try:
        return trained.repriced(policy_in(source.policy))
    except PolicyError:
        return None


def short_id(*parts: object) -> str:
    """For a field or an address, where a name could be long or hold anything."""
    return blake2s(repr(parts).encode(), digest_size=5).hexdigest()


def paths_of(model: Model, reason: "PossibleReason") -> list[Path]:
    """Where the policy words it."""
    if reason.knockout is not None:
        return [("knockouts", reason.knockout, "name")]
    if reason.levels:
        return [
            ("inputs", name, *(["reason_blank"] if level is None else ["reason_for", level]))
            for name, level in zip(reason.names, reason.levels, strict=True)
        ]
    key = f"reason_{reason.side}" if reason.side in ("low", "high") else "reason"
    return [(model.policy.table_of(reason.names[0]), reason.names[0], key)]


def id_of(model: Model, reason: "PossibleReason") -> str:
    return short_id(paths_of(model, reason)[0])


def input_rows(model: Model, cited: Container[str] = ()) -> list[InputRow]:
    """Those that can be `cited` as reasons come first."""
    from loantree.dataset import likely_source

    rows = [
        InputRow(
            short_id(name),
            name,
            one.label,
            one.unit or "",
            one.spec.source or "",
            one.derived.kind if one.derived else "",
            one.input.kind == "number" and not one.flag,
            name in cited,
            one.spec.hmda_code,
            likely_source(name),
        )
        for name, one in model.all_features.items()
        if name not in model.policy.never_asked
    ]
    return sorted(rows, key=lambda row: not row.is_reason)


def _reason_row(found: "Told", reason: "PossibleReason", gaps: Container[str]) -> ReasonRow:
    model, is_rule = found.model, reason.knockout is not None
    features = [model.features[name] for name in reason.names]
    first, labels = features[0], list(dict.fromkeys(one.label for one in features))
    about, is_bare_code = f"{first.name}, {first.label}", False
    if is_rule:
        stated, when = True, "knock-out rule"
    elif reason.levels:
        level = reason.levels[0]
        stated, when = bool(first.wording(level)), f"is {first.spell(level)}"
        about = first.meaning(level) or ""
        is_bare_code = not stated and reason.text.endswith(f"code {level}")
    else:
        sided = {"low": first.spec.reason_low, "high": first.spec.reason_high}
        stated = bool(sided.get(reason.side) or first.spec.reason)
        sides = {"low": "is no", "high": "is yes"} if first.flag else _SIDES
        when = sides.get(reason.side, "is a number, where only a code is approved")
        when = when if first.name in citable(model) else "is zero"  # it only divides
    rows, (table, name, key, *_) = found.rows_told(reason), paths_of(model, reason)[0]
    lacking = any(f"policy.{table}.{name}.{one}" in gaps for one in (key, "reason"))
    suggestion = None if is_rule else suggested_reason(about, reason.side)
    return ReasonRow(
        id_of(model, reason),
        ", ".join(labels if len(labels) < 4 else [*labels[:2], f"or {len(labels) - 2} more"]),
        when,
        reason.text,
        stated,
        lacking and not (stated or reason.levels),
        is_rule,
        not is_rule and first.name in model.policy.never_asked,
        is_bare_code,
        not (is_rule or first.spec.direction) and is_perverse(about, reason.side),
        first.spec.source == "credit_score" and reason.side == "low",
        None if suggestion == reason.text else suggestion,
        objection_to_wording(model.policy, reason.text, () if is_rule else reason.names),
        None if rows is None else len(rows),
        found.share_of_declines(rows),
    )


_SIDES = {"low": "is too low", "high": "is too high", "category": "is not an approved category"}
