"""One column of a draft's file, and the quick answers about columns that the data step offers."""

from typing import Any

from flask import abort, redirect, request, url_for
from werkzeug import Response
from wtforms import BooleanField, FieldList, FormField, HiddenField, StringField

from loantree import FieldsError, drawing
from loantree.values import LARGEST, name_key, parse_number, plain
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms
from loantree_service.console.forms import ChoiceField, choices
from loantree_service.console.workbench.data import filled, surveyed
from loantree_service.console.workbench.steps import change, edit, render, step
from loantree_service.workbench import data_edits
from loantree_service.workbench.data_changes import NewColumns
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.survey import ColumnFacts

TYPES = {"number": "Numbers", "category": "Categories", "flag": "Yes or no"}
DIRECTIONS = {
    "": "Follow the file, where its trend is clear",
    "higher": "Higher is safer",
    "lower": "Lower is safer",
    "none": "Neither: it may count both ways",
}
CODE_USES = {
    "code": "A code",
    "spared": "A code that never counts against",
    "number": "An ordinary number",
}


class Row(forms.Form):
    def __init__(self, formdata: Any = None, **options: Any) -> None:
        super().__init__(formdata, **options)


class CodeRow(Row):
    code = StringField()
    meaning = StringField()
    use = ChoiceField(choices=choices(CODE_USES), default="code")


class RankRow(Row):
    category = HiddenField()
    rank = StringField()


class ColumnForm(forms.Form):
    """`shown` is the type for which the page has fields."""

    keep = StringField()
    shown = HiddenField()
    type = ChoiceField(choices=choices(TYPES))
    direction = ChoiceField(choices=choices(DIRECTIONS))
    unit = StringField()
    min = StringField()
    max = StringField()
    blank = StringField()
    codes = FieldList(FormField(CodeRow))
    everywhere = BooleanField()
    ranks = FieldList(FormField(RankRow))

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        return ("", fault) if name in ("codes", "ranks") else (name, fault)


@step("GET", "/data/column")
def draft_column(draft: Draft) -> Response:
    if not (survey := surveyed(draft)):
        return redirect(url_for(".draft_data", id=draft.id), 303)
    asked, columns = name_key(request.args.get("at", "")), [*survey.used, *survey.left_out]
    place = next((at for at, one in enumerate(columns) if name_key(one.name) == asked), None)
    if place is None:  # an undo may have taken it away
        return redirect(url_for(".draft_data", id=draft.id), 303)
    column = columns[place]
    form = filled(ColumnForm, "draft_set_column", **_as_typed(column))
    if not column.spec.type:
        form.type.choices = choices({"": "As its values suggest"} | TYPES)
    bars = [(one.bad_rate, one.numeric) for one in column.bins]
    return render(
        "data_column.html",
        survey=survey,
        column=column,
        form=form,
        picture=column.bins and drawing.bins_svg(column.name, bars, column.average),
        span=[plain(end, ",") for end in column.span or ()],
        why=data_edits.why_dropped(draft.source.policy).get(column.name),
        before=columns[place - 1].name if place else None,
        after=columns[place + 1].name if columns[place + 1 :] else None,
    )


def _as_typed(column: ColumnFacts) -> dict[str, Any]:
    spec = column.spec
    spared, order = list(map(str, spec.never_against or ())), list(map(str, spec.order))
    codes = [
        {"code": code, "meaning": meaning, "use": "spared" if code in spared else "code"}
        for code, meaning in (spec.codes or {}).items()
    ]
    codes += [{"code": plain(number), "use": "number"} for number in spec.not_codes]
    ranks = [{"category": one, "rank": rank} for rank, one in enumerate(order, 1)]
    ranks += [{"category": one} for one in column.categories if one not in order]
    return {
        "shown": spec.type or "",
        **{key: getattr(spec, key) or "" for key in ("keep", "type", "direction", "unit", "blank")},
        "min": "" if spec.min is None else plain(spec.min),
        "max": "" if spec.max is None else plain(spec.max),
        "codes": [*codes, {}],
        "ranks": ranks,
    }


@step("POST", "/data/column", back=".draft_column")
def draft_set_column(draft: Draft) -> Response | UnsentForm:
    name, text, form = request.args.get("at", ""), draft.source.policy, ColumnForm(request.form)
    said, what = form.values(), f"Changed how {name} is used"
    if "drop" in request.form:
        text, what = data_edits.with_dropped(text, [name]), f"Left out {name}"
    else:
        if "needs_why" in request.form and "keep" not in said:
            raise FieldsError({"keep": "say why it may be used"})
        text = data_edits.with_used(text, name, said.get("keep", ""))
        if "type" not in request.form:
            what = f"Brought back {name}"
        elif said.get("type") != said.get("shown") and (
            "shown" in said or said["type"] == "category"
        ):
            text = data_edits.with_type(text, name, said.get("type", ""))
            what = f"Changed the type of {name}"
        else:
            values = _settings(said, data_edits.stated_of(text, name))
            text = data_edits.with_input(text, name, values)
            if said.get("everywhere"):
                text = data_edits.with_meanings(text, values.get("codes") or {})
    then = url_for(".draft_column", id=draft.id, at=name)
    return change(NewColumns(edit(), text, what), then)


def _settings(said: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """The input's keys, as the form gives them."""
    values: dict[str, Any] = {"blank": said.get("blank")}
    if "shown" not in said:
        values["type"] = said.get("type")
    if not values["blank"]:
        values["reason_blank"] = None
    if said.get("type") == "category":
        return values | {"order": _order(said["ranks"]) or None}
    values |= {key: said.get(key) for key in ("direction", "unit")}
    low, high = (_number(said.get(key), key) for key in ("min", "max"))
    if low is not None and high is not None and low >= high:
        raise FieldsError({"max": "it must be above the lowest"})
    return values | {"min": low, "max": high} | _codes(said["codes"], stated)


def _number(typed: str | None, field: str) -> float | None:
    if typed is None:
        return None
    written = parse_number(typed[:100], ".")
    if not written or written.open_end or abs(written.value) > LARGEST:
        raise FieldsError({field: f"{typed[:40]!r} is not a number"})
    return int(written.value) if written.value.is_integer() else written.value


def _order(rows: list[dict[str, str | None]]) -> list[str | None]:
    typed = [(row["category"], (row["rank"] or "").strip()) for row in rows]
    ranked = [(_number(rank, "ranks") or 0, category) for category, rank in typed if rank]
    if len(ranked) == 1 or len(dict(ranked)) < len(ranked):
        raise FieldsError({"ranks": "rank at least two categories, each with a number of its own"})
    return [category for _, category in sorted(ranked)]


def _codes(rows: list[dict[str, str | None]], stated: dict[str, Any]) -> dict[str, Any]:
    """A code's wording goes with it. An empty table of codes stays, since it says "guess none"."""
    given = {code: row for row in rows if (code := (row["code"] or "").strip())}
    codes = {
        code: (row["meaning"] or "").strip()
        for code, row in given.items()
        if row["use"] != "number"
    }
    spared = [code for code, row in given.items() if row["use"] == "spared"]
    shown = {*given, *stated.get("codes", ())}
    spared += [one for one in stated.get("never_against", ()) if str(one) not in shown]
    worded = {code: text for code, text in stated.get("reason_for", {}).items() if code in codes}
    return {
        "codes": codes or ({} if stated.get("codes") == {} else None),
        "not_codes": [_number(code, "codes") for code in given if code not in codes] or None,
        "never_against": spared or None,
        "reason_for": worded or None,
    }


@step("POST", "/data/columns", back=".draft_data")
def draft_settle_columns(draft: Draft) -> Response | UnsentForm:
    """The button `do` says what to do with each `column`."""
    sent, text = request.form, draft.source.policy
    if not (names := sent.getlist("column")):
        raise FieldsError({"column": "tick the columns to leave out"})
    name, listed = names[0], ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
    match sent.get("do", "drop"):
        case "drop":
            text, what = data_edits.with_dropped(text, names), f"Left out {listed}"
        case "keep":
            if not (why := sent.get("keep", "").strip()):
                raise FieldsError({"keep": "say why it may be used"})
            text, what = data_edits.with_used(text, name, why), f"Kept {name}"
        case "category":
            text, what = data_edits.with_type(text, name, "category"), f"Read {name} as categories"
        case "code":
            codes = data_edits.stated_of(text, name).get("codes", {}) | {sent["value"]: ""}
            text, what = data_edits.with_input(text, name, {"codes": codes}), f"Gave {name} a code"
        case "forget":
            text, what = data_edits.without_columns(text, names), f"Went on without {listed}"
        case _:
            abort(400, "The form asks for nothing that can be done.")
    return change(NewColumns(edit(), text, what), url_for(".draft_data", id=draft.id))
