"""The words step: the reasons, the inputs' names and sources, the lender, and a letter to read."""

from typing import Any, NamedTuple

from flask import request, url_for
from msgspec.structs import fields
from werkzeug import Response

from loantree.compliance import STANDARD_REASONS
from loantree.policy import Policy, policy_in
from loantree_service.access.unsent import UnsentForm
from loantree_service.console.job_pages import NoResultError
from loantree_service.console.letter_pages import embedded
from loantree_service.console.workbench import word_forms
from loantree_service.console.workbench.steps import change, edit, render, result, step
from loantree_service.console.workbench.word_forms import PASSAGES, altered, form_of
from loantree_service.letters.lender import AGENCIES, Missing, lender_values
from loantree_service.store import clock
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.previews import KINDS, ReadPreview
from loantree_service.workbench.rewording import DescribeInputs, WordLetters, WordReasons
from loantree_service.workbench.words import ReadWords, ReasonRow, Words

SOURCES = {
    "applicant": "The applicant",
    "own_records": "Our own records",
    "credit_report": "A credit report",
    "credit_score": "A credit score",
    "third_party": "Another outside source",
}
_HMDA = [
    *("Debt-to-income", "Employment", "Credit history", "Collateral", "Cash"),
    *("Unverifiable", "Incomplete", "Mortgage insurance", "Other"),
]
_OF_THE_LENDER = {
    "lender.name": "Your name",
    "lender.address": "Your address",
    "lender.agency": "Your federal agency",
}


class Gap(NamedTuple):
    """Something to put right, at a field of a tab."""

    words: str
    field: str


@step("GET", "/words")
def draft_words(draft: Draft) -> Response:
    words = _words(draft)
    rows = words.reasons if words else []
    stated = {f"reason.{row.id}": row.text if row.stated else "" for row in rows}
    choices = {f"pick.{row.id}": _choices(row) for row in rows}
    form = form_of("word_reasons", stated | dict.fromkeys(choices, ""), choices)
    return _render("reasons", draft, words, form=form)


@step("POST", "/words", back=".draft_words")
def word_reasons(draft: Draft) -> Response | UnsentForm:
    sent = altered(request.form)
    typed = {
        name.removeprefix(prefix): text
        for prefix in ("reason.", "pick.")
        for name, text in sent.items()
        if name.startswith(prefix)
    }
    task = WordReasons(edit(), draft.about.base, typed)
    return change(task, url_for(".draft_words", id=draft.id, _anchor="words"))


@step("GET", "/words/inputs")
def draft_word_inputs(draft: Draft) -> Response:
    words, stated, choices = _words(draft), {"rest": "", "likely": ""}, {}
    codes = {"": "None"} | {str(n): f"{n} {name}" for n, name in enumerate(_HMDA, 1)}
    for row in words.inputs if words else ():
        for key in ("label", "unit", "source", "hmda_code"):
            stated[f"{key}.{row.id}"] = str(getattr(row, key) or "")
        choices[f"source.{row.id}"] = {"": "Not yet said", **SOURCES}
        choices[f"hmda_code.{row.id}"] = codes
    choices["rest"] = {"": "Leave them for now", **SOURCES}
    return _render("inputs", draft, words, form=form_of("word_inputs", stated, choices))


@step("POST", "/words/inputs", back=".draft_word_inputs")
def word_inputs(draft: Draft) -> Response | UnsentForm:
    sent = altered(request.form)
    task = DescribeInputs(edit(), draft.about.base, sent, sent.get("rest", ""), "likely" in sent)
    return change(task, url_for(".draft_word_inputs", id=draft.id, _anchor="words"))


@step("GET", "/words/lender")
def draft_word_lender(draft: Draft) -> Response:
    form = word_forms.lender_form("word_lender", policy_in(draft.source.policy))
    return _render("lender", draft, _words_if_any(draft), form=form, agencies=AGENCIES)


@step("POST", "/words/lender", back=".draft_word_lender")
def word_lender(draft: Draft) -> Response | UnsentForm:
    values = word_forms.lender_values(policy_in(draft.source.policy), request.form)
    return _state(draft, values, "Changed the lender’s details", ".draft_word_lender")


@step("GET", "/words/letters")
def draft_word_letters(draft: Draft) -> Response:
    policy = policy_in(draft.source.policy)
    form = word_forms.letters_form("word_letters", policy)
    about = {
        f"letters.{table}.{one.name}": one.type.__metadata__[0].description
        for table in ("wording", "templates")
        for one in fields(getattr(policy.letters, table))
    }
    return _render("letters", draft, _words_if_any(draft), form=form, about=about, usual=PASSAGES)


@step("POST", "/words/letters", back=".draft_word_letters")
def word_letters(draft: Draft) -> Response | UnsentForm:
    values = word_forms.letters_values(request.form)
    return _state(draft, values, "Changed the letters’ settings", ".draft_word_letters")


@step("GET", "/words/preview")
def draft_word_preview(draft: Draft) -> Response:
    pick, number = request.args.get("at", "declined")[:20], request.args.get("n", 1, type=int)
    if not (words := _words(draft)):
        return _render("preview", draft, None)
    task = ReadPreview(draft.source, draft.about.base, pick, number % 10**9, clock.today())
    preview = result(task)
    letter = preview.letter and embedded(preview.letter)
    return _render("preview", draft, words, preview=preview, letter=letter, pick=pick, kinds=KINDS)


def _state(draft: Draft, values: dict[str, Any], what: str, tab: str) -> Response | UnsentForm:
    task = WordLetters(edit(), draft.about.base, values, what, has_model=not _awaited(draft))
    return change(task, url_for(tab, id=draft.id, _anchor="words"))


def _awaited(draft: Draft) -> str | None:
    """What must come before there can be any reason."""
    source, policy = draft.source, policy_in(draft.source.policy)
    if source.file and not source.outline:
        return "tree" if has_outcome(source.policy) else "outcome"
    return None if source.outline or policy.rules else "rules"


def _words(draft: Draft) -> Words | None:
    return None if _awaited(draft) else result(ReadWords(draft.source, draft.about.base))


def _words_if_any(draft: Draft) -> Words | None:
    """The lender's details can be given while something else keeps the draft from a model."""
    try:
        return _words(draft)
    except NoResultError as error:
        if error.job.state != "refused":
            raise
        return None


def _choices(row: ReasonRow) -> dict[str, Any]:
    groups = {
        "Suggested, from form C-1": [row.suggestion] if row.suggestion else [],
        "The default": [] if row.stated or row.is_bare_code else [row.text],
        "Standard reasons of form C-1": list(STANDARD_REASONS),
    }
    offered = {name: {one: one for one in texts} for name, texts in groups.items() if texts}
    return {"": "Or choose…", **offered}


def _gaps(policy: Policy, words: Words | None) -> dict[str, list[Gap]]:
    """By tab, all that would get a letter refused."""
    missing = Missing()
    lender_values(policy, missing)
    lender = [Gap(text, key) for key, text in _OF_THE_LENDER.items() if f"policy.{key}" in missing]
    gaps = {"reasons": [], "inputs": [], "lender": lender, "letters": []}
    for row in words.reasons if words else ():
        gaps["reasons"] += [Gap(f"{row.subject} {row.when}", f"reason.{row.id}")] * row.needed
    for one in words.inputs if words else ():
        gaps["inputs"] += [Gap(one.label, f"source.{one.id}")] * (not (one.source or one.derived))
    for key, fault in words.faults.items() if words else ():
        field = key.removeprefix("policy.")
        if field in PASSAGES:
            gaps["letters"].append(Gap(fault, field))
        else:
            lender.append(Gap(fault, field if field.startswith("lender.") else "lender.name"))
    return gaps


def _render(tab: str, draft: Draft, words: Words | None, **values: Any) -> Response:
    policy = policy_in(draft.source.policy)
    return render(
        f"words_{tab}.html",
        tab=tab,
        words=words,
        awaited=_awaited(draft) or "file",
        gaps=_gaps(policy, words),
        policy=policy,
        sources=SOURCES,
        **values,
    )
