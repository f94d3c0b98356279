"""The end of a draft: what still stands in its way, its validator's report, and submitting it."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import msgspec

from loantree import DataError, Finding, LoantreeError, Message, Model, OutlineError
from loantree.policy import policy_in
from loantree_service.errors import ConflictError
from loantree_service.jobs.task import Task, Work
from loantree_service.letters import readiness
from loantree_service.models.sign_off import Submission
from loantree_service.workbench.changes import Change
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Draft, Drafts, Source
from loantree_service.workbench.words import ReadWords

Step: TypeAlias = Literal["data", "tree", "policy", "words"]
_NAMED = 4  # of the inputs that lack something


class Todo(NamedTuple):
    """What is wrong, and the step that mends it."""

    step: Step
    text: str


_OBJECTIONS = {
    "provisional_cutoff": Todo("policy", "The cutoff has not been chosen."),
    "uncounted_income": Todo(
        "policy",
        "Protected income in {columns} must count in full. Add it to a total of income, or leave "
        "it out under Data if another column already includes it.",
    ),
    "approves_everybody": Todo(
        "policy", "The tree approves everybody. Raise the cutoff, or grow the tree further."
    ),
    "no_better_than_chance": Todo(
        "data",
        "The tree does no better than chance on rows that it has not seen. Check the outcome, "
        "or use more rows or better inputs.",
    ),
}


class Checked(msgspec.Struct, frozen=True):
    """`blocks` keep it from going live, and `gaps` keep some of its letters from being issued.

    `warnings` are of its rules, and `doubts` of its reasons.
    """

    blocks: list[Todo]
    gaps: list[Todo] = []
    warnings: list[str] = []
    has_model: bool = False
    learns_repayment: bool = False
    doubts: list[str] = []


class Check(Task[Checked], frozen=True):
    source: Source

    doing: ClassVar[str] = "Checking the draft"

    def run(self, work: Work) -> Checked:
        from loantree_service.workbench import fitting

        try:
            if lack := _lack(self.source):
                return Checked([lack])
            model = fitting.model(work, self.source)
        except LoantreeError as error:
            return Checked([Todo(_step_for(error), str(error))])
        blocks = list(map(_todo, readiness.objections(model)))
        warnings = [*map(str, model.warnings()), *_unlimited(model)]
        repaid, doubts = bool(model.policy.outcome.repaid), _doubts(work, self.source)
        return Checked(blocks, list(_gaps(model)), warnings, True, repaid, doubts)


class Report(Task[str], frozen=True):
    """The page that `loantree report` writes on the final model and the draft's file."""

    source: Source

    doing: ClassVar[str] = "Writing the validator's report"

    def run(self, work: Work) -> str:
        from loantree.evaluation.validation import validate
        from loantree_service.reports.page import render
        from loantree_service.workbench import fitting

        def write() -> str:
            model, file = fitting.final_model(work, self.source), self.source.file
            table = fitting.table(work, file, policy_in(self.source.policy))
            validated = validate(model, table, progress=work.progress)
            return render(model, validated, work.files.get(file).name, {})

        return work.remember("report", self.source, write)


class Submit(Change, frozen=True):
    """Register the final model as `retrain` would, to await an admin. The draft stays as it is."""

    note: str

    doing: ClassVar[str] = "Submitting the draft"

    def run(self, work: Work) -> None:
        from loantree.training import TrainingRows
        from loantree_service.models.holding import assess
        from loantree_service.workbench import fitting

        registry, edit = work.services.registry, self.edit
        draft = Drafts(work.services.database).seen_by(edit)
        if lack := _lack(source := draft.source):
            raise ConflictError(lack.text)
        model = fitting.final_model(work, source)
        if objections := readiness.objections(model):
            raise ConflictError(*(_todo(one).text for one in objections))
        if registry.live_version(registry.product_of(model)) == model.version:
            raise ConflictError(f"this draft makes version {model.version}, which is already live")

        provenance: dict[str, Any] = {"policy_text": source.policy, "outline_text": source.outline}
        dataset, hashes, page = None, b"", ""
        if source.file:
            dataset, page = fitting.dataset(work, source), Report(source).run(work)
            provenance["file"] = source.file  # for the next draft, while this one keeps it
            provenance["hashed"], hashes = TrainingRows.of(dataset)
        work.progress("Comparing it with the live version.")
        holds = assess(registry, work.services.records, model, dataset).holds
        holds += _doubts(work, source)
        # The report belongs to the version, so that it outlasts the draft.
        report = page and work.files.add(model.version, "report.html", BytesIO(page.encode())).id
        builders = _builders(work, draft)
        submission = Submission(
            model.version, self.note, builders, draft.id, edit.seen, report, edit.token
        )
        registry.submit(model, edit.by.actor, submission, holds, provenance, hashes)


def _builders(work: Work, draft: Draft) -> tuple[str, ...]:
    """Whoever changed it, and the authors of any unapproved version that it began from."""
    base = work.services.registry.sign_offs().of(draft.about.base or "")
    own = [one.actor for one in draft.about.authors]
    return tuple(dict.fromkeys(own if base.approved else [*base.authors, *own]))


def _lack(source: Source) -> Todo | None:
    """What a draft that is only begun needs next."""
    policy = policy_in(source.policy)
    learns = has_outcome(source.policy)
    if source.file and not (learns or source.outline):
        return Todo("data", "The outcome has not been chosen.")
    if learns and not source.file:
        return Todo("data", "This model learns from past loans, and the draft has no file yet.")
    if learns and not source.outline:
        return Todo("tree", "The tree has not been grown.")
    if not (learns or source.outline or policy.ruled):
        return Todo("policy", "There is no rule to decide by.")
    return None


def _step_for(error: LoantreeError) -> Step:
    if isinstance(error, OutlineError):
        return "tree"
    return "data" if isinstance(error, DataError) else "policy"


def _todo(objection: Message) -> Todo:
    if not isinstance(objection, Finding):
        return Todo("words", objection)
    if not (known := _OBJECTIONS.get(objection.code)):
        return Todo("policy", objection.text)
    columns = ", ".join(objection.fields.get("columns", ()))
    return known._replace(text=known.text.format(columns=columns))


def _doubts(work: Work, source: Source) -> list[str]:
    words = ReadWords(source, None).run(work)
    return [row.doubt for row in words.reasons if row.doubt] if words else []


def _unlimited(model: Model) -> Iterator[str]:
    """The loan's amount or term, where neither the policy nor the evidence check limits it."""
    policy, seen = model.policy, model.training.extremes
    for what, name in {"amount": policy.data.amount, "term": policy.data.term}.items():
        if not name or name in policy.ruled or policy.spec(name).max is not None:
            continue
        if name not in seen or seen[name].direction > 0:
            yield (
                f"No rule or tier limits the loan's {what} itself, so one far above any that you "
                "have made may be approved. Add a knock-out or a referral rule on it."
            )


def _gaps(model: Model) -> Iterator[Todo]:
    fields = [one.split(".", 2)[1:] for one in readiness.unstated(model)]
    if any(table == "lender" for table, _ in fields):
        yield Todo("words", "The lender\u2019s name, address or federal agency is missing.")
    named = [rest.rpartition(".") for table, rest in fields if table != "lender"]
    for key, lack in (("reason", "No wording for the reason"), ("source", "No source stated for")):
        names = dict.fromkeys(name for name, _, one in named if one.startswith(key))
        labels = [model.features[one].label if one in model.features else one for one in names]
        more = f" and {len(labels) - _NAMED} more" if len(labels) > _NAMED else ""
        if labels:
            yield Todo("words", f"{lack}: {', '.join(labels[:_NAMED])}{more}.")
