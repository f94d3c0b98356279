"""Changing a draft's words. Each change holds only the fields that somebody altered."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

from loantree import FieldsError, LoantreeError, Model, PolicyError
from loantree.compliance import STANDARD_REASONS, objection_to_wording
from loantree.phrases import counted
from loantree.policy import policy_in
from loantree.values import name_key
from loantree_service.jobs.task import Work
from loantree_service.letters import readiness
from loantree_service.letters.lender import citable
from loantree_service.text import unnumbered
from loantree_service.workbench.changes import Change
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.policy_text import Path, with_values
from loantree_service.workbench.words import id_of, input_rows, model_of, paths_of

LONGEST = 500


class _OfWords(Change, frozen=True):
    base: str | None

    doing: ClassVar[str] = "Saving the words"

    def model(self, work: Work, source: Source) -> Model:
        if model := model_of(work, source, self.base):
            return model
        raise PolicyError("the draft needs a file before its words can be changed")

    def stating(self, work: Work, source: Source, values: Mapping[Path, Any]) -> Source:
        """A policy may spell a column's name otherwise than its file does."""
        from loantree_service.workbench.fitting import under_policy

        spelt = {name_key(name): name for name in policy_in(source.policy).inputs}
        placed = {
            (table, spelt.get(name_key(name), name) if table == "inputs" else name, *keys): value
            for (table, name, *keys), value in values.items()
        }
        return under_policy(work, source, with_values(source.policy, placed))


class WordReasons(_OfWords, frozen=True):
    """`typed` is by a reason's id. A default, such as "PAY 0 is too high", must be chosen too."""

    typed: dict[str, str]

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree.evaluation.reason_catalog import ReasonCatalog

        model = self.model(work, source)
        typed = {id: unnumbered(" ".join(text.split())) for id, text in self.typed.items()}
        values: dict[Path, Any] = {}
        faults = {}
        names = [rule.name for rule in model.policy.knockouts]
        for reason in ReasonCatalog(model, citable(model)):
            if (text := typed.get(id := id_of(model, reason))) is None:
                continue
            rule = reason.knockout
            about = reason.names if rule is None else ()
            if len(text) > LONGEST:
                faults[f"reason.{id}"] = f"Keep it within {LONGEST} characters."
            elif rule is not None and (not text or text in names[:rule] + names[rule + 1 :]):
                faults[f"reason.{id}"] = "Each knock-out rule needs a reason of its own."
            elif objection := text and objection_to_wording(model.policy, text, about):
                faults[f"reason.{id}"] = objection
            if rule is not None:
                names[rule] = text
            paths = paths_of(model, reason)
            values |= dict.fromkeys(paths, text or None)
            if text in STANDARD_REASONS and not reason.levels:
                values[(*paths[0][:2], "hmda_code")] = STANDARD_REASONS[text]
        if faults:
            raise FieldsError(faults)
        return self.stating(work, source, values), f"Worded {counted(len(typed), 'reason')}"


class DescribeInputs(_OfWords, frozen=True):
    """`typed` is by a key and an input's id.

    One that is left with no source takes its `likely` one, if that is asked for, or else `rest`.
    """

    typed: dict[str, str]
    rest: str = ""
    likely: bool = False

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        model = self.model(work, source)
        values: dict[Path, Any] = {}
        for row in input_rows(model):
            table = model.policy.table_of(row.name)
            for key in ("label", "unit", "source", "hmda_code"):
                if (text := self.typed.get(f"{key}.{row.id}")) is not None:
                    text = " ".join(text.split())
                    code = key == "hmda_code" and text.isdecimal() and int(text[:3])
                    values[table, row.name, key] = code or text or None
            place = table, row.name, "source"
            fallback = (self.likely and row.likely_source) or self.rest
            if fallback and not (row.derived or values.get(place, row.source)):
                values[place] = fallback
        described = len({path[1] for path in values})
        return self.stating(work, source, values), f"Described {counted(described, 'input')}"


class WordLetters(_OfWords, frozen=True):
    """`values` are by the policy's field, as `letters.wording.ecoa`. None removes one.

    Where the draft `has_model`, a passage that would get its letters refused is refused here.
    """

    values: dict[str, Any]
    what: str
    has_model: bool

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench.fitting import under_policy

        values = {tuple(field.split(".")): value for field, value in self.values.items()}
        changed = under_policy(work, source, with_values(source.policy, values))
        found = {}
        with suppress(LoantreeError):  # what keeps it from a model is for another step
            if model := self.has_model and model_of(work, changed, self.base):
                found = readiness.wording_faults(model)
        if faults := {one: found[key] for one in self.values if (key := f"policy.{one}") in found}:
            raise FieldsError(faults)
        return changed, self.what
