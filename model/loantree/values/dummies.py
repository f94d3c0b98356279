"""A category that is written as one 0/1 column for each of its values."""

from collections.abc import Iterable, Mapping
from typing import Any

from loantree.errors import BadValueError
from loantree.policy.input_specs import InputSpec
from loantree.values.column import Level, Value
from loantree.values.numbers import NumberFormat
from loantree.values.parsing import value_reader

FLAG = InputSpec(type="flag")
NOT_A_FLAG = "must be 1 or 0"

_read_flag = value_reader("number", NumberFormat(), (), FLAG)


def read_dummies(spec: InputSpec, applicant: Mapping[str, Any]) -> Level:
    """The category that an applicant's dummies stand for. All of them must be there."""
    answers = []
    for column in spec.dummies.values():
        if column not in applicant:
            raise BadValueError(f"needs {column} beside its other columns; send null if not known")
        try:
            answers.append(_read_flag(applicant[column]))
        except BadValueError:
            answers.append(NOT_A_FLAG)
    return category_of(spec, answers)


def category_of(spec: InputSpec, answers: Iterable[Value]) -> Level:
    """`answers` are in the order of `spec.dummies`. With no 1, a blank leaves it blank."""
    given = dict(zip(spec.dummies, answers, strict=True))
    for category, answer in given.items():
        if answer not in (0, 1, None):
            raise BadValueError(f"its column {spec.dummies[category]} {NOT_A_FLAG}")
    chosen = [category for category, answer in given.items() if answer]
    if len(chosen) > 1:
        first, second = (spec.dummies[category] for category in chosen[:2])
        raise BadValueError(f"cannot be two things, but {first} and {second} are both 1")
    if chosen or None in given.values():
        return next(iter(chosen), None)
    if spec.baseline is None:
        raise BadValueError(f"needs a 1 in one of {', '.join(spec.dummies.values())}")
    return spec.baseline
