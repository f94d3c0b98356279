"""The wording of codes and meaningful blanks, and which of them are one fact and so one reason."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from loantree.tree.grid import Grid
from loantree.values.column import Level
from loantree.values.inputs import Feature
from loantree.values.numbers import parse_number

_OF_THE_FILE = re.compile(r"\b(credit|bureau)\b", re.IGNORECASE)
"""A meaning such as "no credit file" is whole without a label. "Not reported" is not."""


class CodeReasons:
    """`same_fact` gives, for the cell of each code or blank, all the cells that say what it does.

    `texts` has the reasons that need no label.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        facts: dict[Hashable, list[tuple[int, Feature, Level]]] = defaultdict(list)
        for axis in grid.inputs:
            for level, cell in axis.levels.items():
                if fact := _fact(axis.feature, level):
                    facts[fact].append((cell, axis.feature, level))
        self.same_fact: dict[int, int] = {}
        self.texts: dict[int, str] = {}
        for held in facts.values():
            cells = sum(cell for cell, _, _ in held)
            shared_by_inputs = len({one.name for _, one, _ in held}) > 1
            shared = next(filter(None, (one.wording(level) for _, one, level in held)), None)
            for cell, feature, level in held:
                text = feature.wording(level) or shared
                if not text and shared_by_inputs and _is_of_the_file(feature, level):
                    text = (meaning := feature.show(level))[0].upper() + meaning[1:]
                if text:
                    self.texts[cell] = text
                if text or level is None or feature.input.kind == "number":
                    self.same_fact[cell] = cells

    def text(self, cells: Sequence[int]) -> str:
        """The one reason for cells that are one fact."""
        if (first := cells[0]) in self.texts:
            return self.texts[first]
        axis = self._grid.owner(first)
        # The input's usual wording would blame a number that the applicant does not have.
        (level,) = axis.levels_in(first)
        labels = ", ".join(self._grid.owner(cell).feature.label for cell in cells)
        code = "code " * bool(parse_number(level or "", "."))  # or 98 would read as a count
        return f"{labels}: {axis.feature.meaning(level) or f'reported as {code}{level}'}"


def _is_of_the_file(feature: Feature, level: Level) -> bool:
    return bool(_OF_THE_FILE.search(feature.meaning(level) or ""))


def _fact(feature: Feature, level: Level) -> Hashable:
    """What tells this value's reason from another's. None for a plain category or unknown blank."""
    meaning = (feature.meaning(level) or "").casefold().strip(" .")
    if _is_of_the_file(feature, level):
        return "file", meaning
    if wording := feature.wording(level):
        return "wording", wording.casefold().strip(" .")
    if meaning if level is None else feature.input.kind == "number":
        return meaning or level, feature.spec.source, feature.spec.hmda_code
    return None
