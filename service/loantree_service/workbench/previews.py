"""The letter that a row of a draft's file would get, or else a made-up applicant."""

import re
from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import msgspec
from msgspec.structs import replace

from loantree import Decision, Model
from loantree.values import Value
from loantree_service.jobs.task import Task, Work
from loantree_service.letters.action_taken import ActionTaken, discloses_score
from loantree_service.letters.compose import compose
from loantree_service.letters.letter import Letter
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.words import id_of, model_of

if TYPE_CHECKING:
    from loantree_service.workbench.told import Told

KINDS = {
    "declined": "Any decline",
    "offer": "A counteroffer",
    "incomplete": "A request for missing information",
    "approved": "An approval, with its score disclosure",
}
_STAND_INS = {
    "policy.lender.name": "Your name",
    "policy.lender.address": "Your address",
    "policy.lender.agency": "your federal agency",
    "recipient.name": "Applicant’s name",
    "recipient.address": "Applicant’s address",
    "credit_report.agency.name": "Credit bureau",
    "credit_report.agency.address": "its address",
    "credit_report.agency.phone": "its number",
    "credit_report.score": "score",
    "credit_report.score_range": "…",
    "credit_report.score_date": "date",
    "credit_report.score_percentile": "…",
    "credit_report.key_factors": "The bureau’s key factors",
}


class Question(NamedTuple):
    label: str
    value: str
    answer: str
    rule: str | None


class Preview(msgspec.Struct, frozen=True):
    """The letter of applicant `number` of `count`. With nobody to show, it has no `letter`.

    `kinds` are those of KINDS that the model gives. The file lacks the `assumed` inputs.
    """

    kinds: list[str]
    letter: Letter | None = None
    path: list[Question] = []
    number: int = 0
    count: int = 0
    made_up: bool = False
    assumed: list[str] = []


class ReadPreview(Task[Preview], frozen=True):
    """`pick` is one of KINDS, or a reason's id. `number` counts from 1, and goes round."""

    source: Source
    base: str | None
    pick: str
    number: int
    today: date

    doing: ClassVar[str] = "Writing the letter"

    def run(self, work: Work) -> Preview:
        from loantree_service.workbench.told import told

        if not (model := model_of(work, self.source, self.base)):
            return Preview([])
        found = told(work, self.source, model)
        given = {
            "offer": bool(model.policy.counteroffer or model.policy.tiers),
            "incomplete": len(found.rows_that_are("incomplete")) or _made_up(found, "incomplete"),
            "approved": discloses_score(model),
        }
        kinds = [kind for kind in KINDS if given.get(kind, True)]
        reasons = {id_of(model, one): one for one in found.catalog}
        if self.pick not in (*reasons, *kinds):
            return Preview(kinds)
        rows = found.rows_told(reasons[self.pick]) if self.pick in reasons else None
        if rows is None:
            rows = found.offered if self.pick == "offer" else found.rows_that_are(self.pick)
        made_up, key = not len(rows), (model.version, self.pick)
        people = (
            work.remember("made up", key, lambda: _made_up(found, self.pick)) if made_up else []
        )
        if not (count := len(rows) or len(people)):
            return Preview(kinds)
        at = (self.number - 1) % count
        inputs = people[at] if made_up else found.inputs(rows[at : at + 1])[0]
        decision = model.explain(inputs)
        if decision.decision not in ("declined", "incomplete", self.pick):
            return Preview(kinds, None, [], at + 1, count)  # through an input that was assumed
        letter = _letter(ActionTaken(model, decision, inputs), self.today)
        lacking = () if made_up else sorted(found.lacking & model.inputs.keys())
        assumed = [model.inputs[name].label for name in lacking]
        return Preview(kinds, letter, list(_path(model, decision)), at + 1, count, made_up, assumed)


def _made_up(found: "Told", pick: str) -> list[dict[str, Value]]:
    model, catalog = found.model, found.catalog
    if pick in ("approved", "incomplete"):
        usual = catalog.approved()
        blanked = (usual | {name: None} for name in model.inputs)
        options = [usual] if pick == "approved" else blanked
        return [one for one in options if model.walk(one).decision == pick]
    wanted = (one for one in catalog if pick in ("declined", "offer", id_of(model, one)))
    people = filter(None, map(catalog.made_up, wanted))
    return [one for one in people if pick != "offer" or model.explain(one).counteroffer]


def _letter(action: ActionTaken, today: date) -> Letter:
    """What comes with each application, or is not yet stated, is named in plain words."""
    letter = compose(action, today)
    text = msgspec.json.encode(replace(letter, missing={})).decode()
    text = re.sub(r"\[([\w.]+)\]", lambda field: f"[{_STAND_INS.get(field[1], field[1])}]", text)
    return msgspec.json.decode(text, type=Letter)


def _path(model: Model, decision: Decision) -> Iterator[Question]:
    for step in decision.path:
        feature = model.features[step.feature]
        value = feature.show_beside(step.value, step.threshold)
        rule = "knock-out rule" if step.knockout else step.rule
        yield Question(feature.label, value, model.step_words(step), rule)
