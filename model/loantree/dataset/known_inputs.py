"""Reading a file as a starting model read its own.

A book of approved loans lacks the worst categories, codes and values. Read alone, it would show an
input as constant, or a count as a flag.
"""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from loantree.dataset.screening import Screened
from loantree.model_file import Content
from loantree.policy.input_specs import Guess, InputSpec
from loantree.policy.sections import Policy
from loantree.values.column import NUMBER, Column, Level
from loantree.values.inputs import Input
from loantree.values.parsing import fold, numeric_codes


class KnownInputs:
    """What `start` knew of its inputs. With no start, nothing is changed."""

    def __init__(self, start: Content | None) -> None:
        inputs = (*start.inputs, *start.optional_inputs) if start else ()
        self._inputs = {input.name: input for input in inputs}
        guessed = start.policy.guessed if start else {}
        self._guesses = {one.name: guessed.get(one.name) or _implied(one) for one in inputs}
        self.seen = {input.name for input in inputs if not input.declared}
        self.varied = self._inputs.keys() - (start.training.left_out if start else ())

    def for_reading(self, policy: Policy, names: list[str]) -> Policy:
        """The policy with the codes, bands and category types that the start had guessed."""
        guesses = {}
        for name in self._guesses.keys() & names:
            old, spec = self._guesses[name], policy.spec(name)
            if old.type == "category" and not (spec.direction in ("higher", "lower") or spec.bands):
                guesses[name] = Guess(type="category")
            elif spec.type != "category":
                guesses[name] = Guess(codes=_still_codes(old, spec), bands=old.bands)
        return policy.with_guesses(guesses | policy.guessed)

    def with_levels(
        self, screenings: Mapping[str, Screened], policy: Policy
    ) -> dict[str, Screened]:
        """Each column with the start's levels and their spellings, even if no row has them."""
        found = dict(screenings)
        for name in self._inputs.keys() & screenings.keys():
            typed, input, spec = screenings[name].typed, self._inputs[name], policy.spec(name)
            if not typed or (typed.column.numbers is None) != (input.kind == "category"):
                continue
            still = {None, *(spec.codes or ()), *spec.bands}
            levels = [one for one in input.levels if input.kind == "category" or one in still]
            guess = replace(typed.guess, bands=self._guesses[name].bands | typed.guess.bands)
            if self._guesses[name].type == "number":
                guess = replace(guess, type="number")
            typed = dataclasses.replace(typed, column=knowing(typed.column, levels), guess=guess)
            found[name] = screenings[name]._replace(typed=typed)
        return found

    def derived_levels(self, policy: Policy) -> dict[str, tuple[Level, ...]]:
        """The blank of each derived input that had one, which approved loans may never show."""
        known = self._inputs.keys() & policy.derived.keys()
        return {name: (None,) for name in known if None in self._inputs[name].levels}

    def with_spared(
        self, guesses: Mapping[str, Guess], columns: Mapping[str, Column]
    ) -> dict[str, Guess]:
        """A code that stood in for a protected group still does, even if this file hides it."""
        found = dict(guesses)
        for name in self._guesses.keys() & columns.keys():
            now, earlier = found[name].never_against or (), self._guesses[name].never_against or ()
            if more := [one for one in earlier if one in columns[name].levels and one not in now]:
                found[name] = replace(found[name], never_against=(*now, *more))
        return found


def _implied(input: Input) -> Guess:
    """For a model that recorded no guesses. Its categories may be such as are now read as bands."""
    return Guess(type="category") if input.kind == "category" else Guess()


def _still_codes(guess: Guess, spec: InputSpec) -> dict[str, str] | None:
    codes = guess.codes or {}
    numbers = {
        code for number, code in numeric_codes(tuple(codes)).items() if number in spec.not_codes
    }
    return {code: "" for code in codes if code not in numbers} or None


def knowing(column: Column, known: Sequence[Level]) -> Column:
    """The column with these levels too, in these spellings."""
    if not known:
        return column
    spellings = {fold(level): level for level in known if level and column.numbers is None}
    levels = [level and spellings.get(fold(level), level) for level in column.levels]
    codes = np.full(len(column), NUMBER, np.int16) if column.codes is None else column.codes
    return Column(column.numbers, codes, tuple(dict.fromkeys([*levels, *known])))
