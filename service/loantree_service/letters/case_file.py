"""One application as an examiner gets it: a zip that reads, and can be checked, on its own."""

import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import msgspec

from loantree import Model
from loantree_service.cases import story
from loantree_service.cases.case import Case
from loantree_service.cases.documents import history
from loantree_service.cases.people import people_in
from loantree_service.cases.reviewing import final_rule_text
from loantree_service.cases.suggestions import with_suggestions
from loantree_service.letters import notices
from loantree_service.store import clock

_LETTERS = {"incomplete": "notice of incompleteness", "score_disclosure": "score disclosure"}


def zip_case(asked: str, cases: Sequence[Case], model_of: Callable[[str], Model]) -> bytes:
    """`cases` are the application's decisions, oldest first.

    The files of the one that was `asked` for are at the top, and each other has a folder.
    """
    folders = {
        one.id: "" if one.id == asked else f"decision-{n}/" for n, one in enumerate(cases, 1)
    }
    lines = list(_summary(cases, folders, model_of))
    files = {"summary.txt": "\n".join([*lines, ""]).encode()}
    for case in cases:
        model = model_of(case.version)
        own = {
            "decision.json": msgspec.json.format(msgspec.json.encode(history(case))),
            "model.json": model.to_json(),
            "rules.txt": f"{model.rules_text()}\n".encode(),
        }
        for notice in notices.history(case):
            own[f"notice-{notice.letter.number}.pdf"] = notice.letter.documents["pdf"]
        files |= {folders[case.id] + name: content for name, content in own.items()}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _summary(
    cases: Sequence[Case], folders: dict[str, str], model_of: Callable[[str], Model]
) -> Iterator[str]:
    last = cases[-1]
    model = model_of(last.version)
    yield f"Application {last.reference or last.id}, sent by {last.holder}"
    for place, person in enumerate(people_in(notices.details_of(last))):
        recipient = person.get("recipient") or {}
        about = [recipient.get("name") or "no name was given", *recipient.get("address", ())]
        yield f"{'Co-applicant' if place else 'Applicant'}: {', '.join(about)}"
    yield f"\nWhere it stands on {story.day(clock.today())}"
    yield from _indented(*story.standing(last, model))
    yield f"\nFinal decision: {last.final_verdict}\n{final_rule_text(last, model)}"
    issued = [line for case in cases for line in _notices(case, folders[case.id])]
    yield from ("\nNotices", *_indented(*issued or ["None has been issued."]))
    if holds := [one.note or "no note" for case in cases for one in case.holds]:
        yield from ("\nHolds in force", *_indented(*holds))
    for number, case in enumerate(cases, 1):
        yield f"\nDecision {number} of {len(cases)}: {case.id}, in {folders[case.id]}decision.json"
        yield from _decision(case, model_of(case.version))


def _notices(case: Case, folder: str) -> Iterator[str]:
    issued = notices.history(case)
    replaced = {one.letter.replaces: one.letter.number for one in issued}
    for notice in issued:
        letter = notice.letter
        fate = "Stands." if notice.current else "No longer stands."
        if later := replaced.get(letter.number):
            fate = f"Replaced by notice {later}."
        what = f"{_LETTERS.get(letter.kind, letter.kind)} to {letter.about['recipient']['name']}"
        yield f"{folder}notice-{letter.number}.pdf  {what}, dated {story.day(letter.dated)}. {fate}"


def _decision(case: Case, model: Model) -> Iterator[str]:
    decision, applicant = (
        with_suggestions(case.decision, case, model),
        case.application["applicant"],
    )
    words = model.account(decision)
    yield f"Decided {_when(case.decided_at)} by model {case.version}, for {case.by}."
    if case.started_at != case.decided_at:
        yield f"The days to give notice run from {_when(case.started_at)}."
    yield f"\nThe model's decision: {case.verdict}"
    yield from _indented(*filter(None, [words.conclusion]), *words.reasons)
    if words.terms:
        yield f"  {words.terms}"
    if words.counteroffer:
        yield f"  Counteroffer: {words.counteroffer}."
    yield "\nWhat the model was given"
    for name, value in model.read_recorded(applicant).items():
        feature = model.all_inputs[name]
        yield f"  {feature.label} ({name}): {feature.show_given(value)}"
    yield f"\nWhat it asked, in order\n  {decision.explanation}"
    if words.suggestions:
        yield from ("\nWhat it would have approved", *_indented(*words.suggestions))
    if case.history:
        yield "\nWhat followed"
    for entry in story.entries(case, model):
        yield f"  {_when(entry.at)}  {entry.heading}, by {entry.by}"
        note = [f"Note: {entry.note}"] if entry.note else []
        yield from _indented(*_indented(*entry.lines, *note))


def _indented(*texts: str) -> list[str]:
    """Every line, so that nothing that was typed can pass for a heading."""
    return [f"  {line}" for text in texts for line in text.splitlines()]


def _when(moment: datetime) -> str:
    return f"{clock.local(moment):%Y-%m-%d %H:%M %Z}"
