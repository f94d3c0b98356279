"""Bands as the grower sees them: as numbers, among which no cut parts a band."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from loantree.policy.input_specs import Band
from loantree.policy.sections import Policy
from loantree.training.growers.questions import roundest
from loantree.tree.nodes import Node, Question, with_questions
from loantree.values.bands import as_numbers
from loantree.values.column import Column, Flags, Floats

RARE = 0.1
"""A band with under this share of the rows within its limits does not bar cuts among them."""


class BandEncoding:
    """`columns` are for the grower."""

    def __init__(self, columns: Mapping[str, Column], policy: Policy) -> None:
        stated = {name: bands for name in columns if (bands := policy.spec(name).bands)}
        self._banded = {name: _WholeBands(columns[name], bands) for name, bands in stated.items()}
        self.columns = dict(columns) | {name: one.column for name, one in self._banded.items()}

    def decode(self, tree: Node) -> Node:
        """The tree with its cuts moved clear of the bands."""
        return with_questions(tree, self._decode)

    def _decode(self, question: Question) -> Question:
        banded, cut = self._banded.get(question.feature), question.threshold
        if banded is None or cut is None:
            return question
        return replace(question, threshold=banded.clear_of_bands(cut))


class _WholeBands:
    """In `column`, all the rows within the limits of a band hold one number."""

    def __init__(self, column: Column, bands: Mapping[str, Band]) -> None:
        self.column = as_numbers(column, bands)
        numbers, counts = self.column.numbers, column.level_counts()
        assert numbers is not None
        self._spans = _merged(
            band.span
            for name, band in bands.items()
            if name in counts and counts[name] >= RARE * _within(numbers, band.span).sum()
        )
        for span in self._spans:
            inside = _within(numbers, span)
            numbers[inside] = numbers[inside].min()
        self._values = np.unique(numbers[~np.isnan(numbers)])

    def clear_of_bands(self, cut: float) -> float:
        """A cut that parts the rows as `cut` does, and has every whole band on one side."""
        if not any(low < cut <= high for low, high in self._spans):
            return cut
        above = int(np.searchsorted(self._values, cut))
        before, after = (self._span_of(value) for value in self._values[above - 1 : above + 1])
        return roundest(before[1], after[0])

    def _span_of(self, value: float) -> tuple[float, float]:
        spans = (span for span in self._spans if span[0] <= value <= span[1])
        return next(spans, (float(value), float(value)))


def _within(numbers: Floats, span: tuple[float, float]) -> Flags:
    return (numbers >= span[0]) & (numbers <= span[1])


def _merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """No cut can come between bands that overlap."""
    merged: list[tuple[float, float]] = []
    for low, high in sorted(spans):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    return merged
