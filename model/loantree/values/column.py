"""A typed column: the form in which data reaches the grower and the batch scorer."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.integer[Any]]
Keys: TypeAlias = NDArray[np.uint64]
"""A hash of each row's content, which stands in for the order of the rows."""

Level: TypeAlias = str | None
"""A value that is never compared as a number: a category, a special code, or None for a blank."""

Value: TypeAlias = float | Level

NUMBER = -1
"""Marks, in `Column.codes`, a row that holds a number."""


@dataclass(frozen=True)
class Column:
    """Each row holds either a finite number or one of `levels`.

    `numbers` is NaN where the row holds a level, and None in a category column. `codes` indexes
    `levels`, is `NUMBER` where the row holds a number, and is None when every row does. Levels are
    in an order that does not depend on the order of the rows.
    """

    numbers: Floats | None
    codes: NDArray[np.int16] | None = None
    levels: tuple[Level, ...] = ()

    @classmethod
    def of_numbers(cls, numbers: Floats) -> "Column":
        """A numeric column in which NaN is a blank."""
        blank = np.isnan(numbers)
        if not blank.any():
            return cls(numbers)
        return cls(numbers, blank.astype(np.int16) + np.int16(NUMBER), (None,))

    def __len__(self) -> int:
        rows = self.codes if self.numbers is None else self.numbers
        assert rows is not None
        return len(rows)

    def take(self, rows: Integers | Flags) -> "Column":
        """The given rows. Levels stay as they are, whether or not a row still holds them."""
        return Column(
            None if self.numbers is None else self.numbers[rows],
            None if self.codes is None else self.codes[rows],
            self.levels,
        )

    def holds(self, levels: Collection[Level]) -> Flags:
        """The rows that hold one of `levels`."""
        if self.codes is None or not levels:
            return np.zeros(len(self), np.bool_)
        return np.array([*(level in levels for level in self.levels), False])[self.codes]

    def values(self) -> list[Value]:
        if self.codes is None:
            assert self.numbers is not None
            return list(self.numbers.tolist())
        values = np.array([*self.levels, None], dtype=object)[self.codes]
        if self.numbers is not None:
            np.copyto(values, self.numbers, where=self.codes == NUMBER)
        return list(values.tolist())

    def level_counts(self, weights: Integers | None = None) -> dict[Level, int]:
        """Rows, or their weight, by level, commonest first, without those that no row holds."""
        if self.codes is None:
            return {}
        sums = np.bincount(self.codes - NUMBER, weights, len(self.levels) + 1)
        counts = sums[1:].astype(np.int64).tolist()
        ranked = sorted(zip(self.levels, counts, strict=True), key=lambda pair: -pair[1])
        return {level: count for level, count in ranked if count}
