"""Checking one applicant against a model's inputs."""

import math
from collections.abc import Mapping, Set
from typing import Any

from loantree.errors import BadValueError, Finding, InvalidApplicantError, Message
from loantree.phrases import did_you_mean
from loantree.values.column import Value
from loantree.values.dummies import read_dummies
from loantree.values.inputs import Feature
from loantree.values.parsing import value_reader

MOST_PROBLEMS = 50
LONGEST_NAME = 200
LONGEST_TEXT = 10_000
_PLAIN = frozenset({int, float, bool, type(None)})
_INFINITE = frozenset({math.inf, -math.inf})
_NAN = Finding("not_a_number", "is NaN; send null if it is not known")


def _spells_nan(value: object) -> bool:
    """Some JSON writers quote a failed calculation, which must not pass for "no credit file"."""
    return isinstance(value, str) and value.strip().lower() == "nan"


class ApplicantReader:
    def __init__(self, inputs: Mapping[str, Feature], columns: Set[str]) -> None:
        self._columns = columns
        readers = {
            one: value_reader(one.input.kind, one.input.format, one.input.levels, one.spec)
            for one in inputs.values()
        }
        self._readers = {one.name: read for one, read in readers.items() if not one.optional}
        self._optional = [(one.name, one, read) for one, read in readers.items() if one.optional]
        self._zeroed = {name for name, one in inputs.items() if one.blank_is_zero}
        self._totals = {name: one.total for name, one in inputs.items() if one.total}
        self._dummied = {name: one.spec for name, one in inputs.items() if one.spec.dummies}

    def __call__(self, applicant: Mapping[str, Any], known: Set[str]) -> dict[str, Value]:
        if not hasattr(applicant, "keys"):  # a pandas row will do, though it is no Mapping
            kind = type(applicant).__name__
            raise InvalidApplicantError({"applicant": f"must map names to values, not be a {kind}"})
        values: dict[str, Value] = {}
        problems: dict[str, Message] = {}
        for name, read in self._readers.items():
            try:
                values[name] = value = read(applicant[name])
                if value is None and _spells_nan(applicant[name]):
                    problems[name] = _NAN
            except KeyError:
                try:
                    values[name] = self._not_sent(name, applicant)
                except BadValueError as error:
                    problems[name] = str(error)
            except BadValueError as error:
                problems[name] = str(error)
        if problems or self._zeroed or len(applicant) > len(values):
            problems |= self._other_problems(applicant, known)
            if self._optional:
                values |= self._optional_values(applicant)
        if problems:
            raise InvalidApplicantError(problems)
        return values

    def _optional_values(self, applicant: Mapping[str, Any]) -> dict[str, Value]:
        """Those that were sent and can change the answer. One that is no number cannot."""
        values: dict[str, Value] = {}
        for name, feature, read in self._optional:
            try:
                value = read(applicant[name]) if name in applicant else None
            except BadValueError:
                continue
            if value is not None and (feature.is_used or feature.beyond_evidence(value)):
                values[name] = value
        return values

    def _not_sent(self, name: str, applicant: Mapping[str, Any]) -> Value:
        """An input that was not sent may have come as the columns that it was trained from."""
        if name in self._zeroed:
            return None
        spec = self._dummied.get(name)
        if not (spec and any(column in applicant for column in spec.dummies.values())):
            raise BadValueError("is required; send null if it is not known")
        return self._readers[name](read_dummies(spec, applicant))

    def _unknown(self, name: str) -> str:
        if parts := [part for part, total in self._totals.items() if total == name]:
            return f"is a total, so send its parts: {', '.join(parts)}"
        hint = did_you_mean(name, {*self._readers, *self._columns})
        return f"is not an input of this model{hint}"

    def _other_problems(self, applicant: Mapping[str, Any], known: Set[str]) -> dict[str, str]:
        """Any plain value will do in a column that is not asked about."""
        problems = {}
        for name, value in applicant.items():
            if name in self._readers:
                continue
            if name in self._columns and (
                len(value) <= LONGEST_TEXT
                if type(value) is str
                else type(value) in _PLAIN and value not in _INFINITE
            ):
                continue
            if name not in self._columns and name not in known:
                problems[str(name)[:LONGEST_NAME]] = self._unknown(str(name))
            elif isinstance(value, dict | list):
                problems[name] = "must be a single value"
            elif isinstance(value, str) and len(value) > LONGEST_TEXT:
                problems[name] = f"is longer than {LONGEST_TEXT:,} characters"
            elif isinstance(value, float) and math.isinf(value):
                problems[name] = "must be a finite number"
            if len(problems) == MOST_PROBLEMS:
                break
        return problems
