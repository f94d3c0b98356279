"""Which questions open a gap in approvals between two groups.

Each answer moves an applicant from one node's approval rate to the next one's, and those moves
add up to the decision. So the groups' average moves at each question add up to the gap exactly.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from loantree.column import Flags, Floats
from loantree.deciding.regions import Box, Fork, Gate
from loantree.drawing.words import gate_words, side_words
from loantree.evaluation.sample import Sample

HELD_UP = "Blanks and values that call for a person"

Stop = tuple[Gate | Fork | Box, bool]
"""Where a walk ended, and whether in an approval."""


class Driver(Struct, frozen=True):
    """`gap` is this question's part of the reference's approval rate less the group's."""

    feature: str | None
    question: str
    gap: float


class Moves:
    """For each question, how far it moves the applicants of each stop."""

    def __init__(self, sample: Sample) -> None:
        gates = sample.model.regions.gates
        stops: dict[Stop, int] = {}
        places = []
        for applicant, end in zip(sample.applicants, sample.endings, strict=True):
            at = end.at or next(gate for gate in gates if applicant & gate.fires)
            places.append(stops.setdefault((at, end.decision == "approved"), len(stops)))
        self._stops = list(stops)
        self._which = np.array(places)[sample.which[sample.readable]]
        self._rows = np.bincount(self._which, minlength=len(stops))
        self._approved = np.array([approved for _, approved in stops])
        self._moves: dict[tuple[str | None, str], Floats] = defaultdict(
            lambda: np.zeros(len(stops))
        )
        here = np.ones(len(stops), dtype=np.bool_)
        for gate in gates:
            fired = self._at({gate})
            text = f"{gate.axis.feature.label}: {gate_words(gate)} (knock-out)"
            self._split((gate.axis.name, text), here, [fired, here := here & ~fired])
        self._descend(sample.model.regions.root, here)

    def drivers(self, group: Flags, reference: Flags) -> list[Driver]:
        """Largest first. A negative part is a question that favours the group."""
        theirs, others = (
            np.bincount(self._which[rows], minlength=len(self._stops)) / np.count_nonzero(rows)
            for rows in (group, reference)
        )
        found = [
            Driver(*key, float(moves @ (others - theirs))) for key, moves in self._moves.items()
        ]
        return sorted(found, key=lambda driver: (-round(driver.gap, 12), driver.question))

    def _descend(self, at: Fork | Box, here: Flags) -> None:
        ended = self._at({at})
        if isinstance(at, Fork):
            sides = [self._at(set(_below(side))) for side in (at.left, at.right)]
            text = f"{at.axis.feature.label}: {side_words(at, left=True)}"
            self._split((at.axis.name, text), here, [*sides, ended])
            self._descend(at.left, sides[0])
            self._descend(at.right, sides[1])
        self._split((None, HELD_UP), ended, [ended & self._approved, ended & ~self._approved])

    def _split(self, key: tuple[str | None, str], whole: Flags, parts: list[Flags]) -> None:
        for part in parts:
            self._moves[key][part] += self._rate(part) - self._rate(whole)

    def _rate(self, stops: Flags) -> float:
        return float(self._rows[stops & self._approved].sum() / max(self._rows[stops].sum(), 1))

    def _at(self, places: set[Gate | Fork | Box]) -> Flags:
        return np.array([at in places for at, _ in self._stops])


def _below(at: Fork | Box) -> Iterator[Fork | Box]:
    yield at
    if isinstance(at, Fork):
        yield from _below(at.left)
        yield from _below(at.right)
