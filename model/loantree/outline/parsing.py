"""From an outline's lines to questions that each have two sides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from loantree.model import Model
from loantree.outline.conditions import ConditionReader, Cover
from loantree.outline.edits import Comparison, check_edits
from loantree.outline.lines import (
    MOST_DEPTH,
    MOST_LEAVES,
    Line,
    Outline,
    read_outline,
    with_those_below,
)
from loantree.outline.printing import reach_text, to_outline
from loantree.outline.reach import Reach, Region, everyone, spared_levels
from loantree.outline.written import Written
from loantree.tree.nodes import Question
from loantree.values.column import Level
from loantree.values.inputs import Feature

_THE_REST = ("otherwise", "else", "everyone", "")


class _Part(NamedTuple):
    """What goes down a line. A line that takes numbers on both sides of another has two parts."""

    line: Line
    reach: Reach


def parse_tree(
    outline: Outline, features: Mapping[str, Feature], barred: Mapping[str, str] | None = None
) -> Written:
    """`features` are all that it may ask about, and `barred` says why other names are not.

    Raises OutlineError. Next come `with_spared_placed` and `check_directions`.
    """
    parser = _Parser(features, barred or {}, outline.origin)
    written = parser.question(outline.lines, everyone(features), 0)
    if outline.origin:
        written = Comparison(outline.origin, features).marked(written)
    check_edits(written, features)
    return written


class _Parser:
    def __init__(
        self, features: Mapping[str, Feature], barred: Mapping[str, str], origin: Model | None
    ) -> None:
        self._conditions, self._leaves, self._origin = ConditionReader(features, barred), 0, origin

    @cached_property
    def _exported(self) -> set[str]:
        lines = read_outline(to_outline(self._origin)).lines if self._origin else []
        return {line.unmasked(line.text) for line in with_those_below(lines)}

    def question(self, lines: Sequence[Line], region: Region, depth: int) -> Written:
        """The lines that stand at one indentation under the same line."""
        for early in (line for line in lines[:-1] if line.text.casefold() in _THE_REST):
            raise early.fault("it takes all that is left, so it must be the last of its branches")
        rest = lines[-1] if lines[-1].text.casefold() in _THE_REST else None
        covers = [self._conditions.read(line) for line in lines if line is not rest]
        if not covers:
            return self._branch(lines[0], region, depth)
        feature = covers[0].feature
        for line, cover in zip(lines, covers, strict=False):
            if cover.feature is not feature:
                raise line.fault(
                    f"it asks about {cover.feature.name}, but stands beside line "
                    f"{lines[0].number}, which asks about {feature.name}. Indent it under "
                    "one of that question's branches, such as `otherwise`"
                )
        parts = _parts(lines, covers, region[feature.name])
        taken = {part.line.number for part in parts}
        if idle := [line for line in lines if line.number not in taken]:
            if not self._is_settled(lines, idle):
                raise idle[0].fault(
                    f"nobody can take this branch, given the other lines about {feature.name} "
                    "above it; delete it"
                )
            rest_of_it = self._branch(parts[0].line, region, depth)
            return replace(rest_of_it, passed_over=(lines[0].number, *rest_of_it.passed_over))
        named = {level: lines[at].number for at, one in enumerate(covers) for level in one.named}
        inclusive = {cut for one in covers for cut in one.inclusive}

        def halved(parts: Sequence[_Part], depth: int) -> Written:
            if len(parts) == 1:
                line, reach = parts[0]
                reach = reach._replace(levels=reach.levels | spared_levels(feature))
                return self._branch(line, {**region, feature.name: reach}, depth)
            left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
            if depth == MOST_DEPTH:
                raise left[0].line.fault(f"a path may have at most {MOST_DEPTH} questions")
            cut = left[-1].reach.high if left[-1].reach.has_numbers else None
            levels = {level for part in left for level in part.reach.levels}
            listed = tuple(level for level in feature.input.levels if level in levels)
            return Written(
                min(part.line.number for part in parts),
                question=Question(feature.name, cut, listed, cut in inclusive),
                sides=(halved(left, depth + 1), halved(right, depth + 1)),
                named=named,
            )

        return halved(parts, depth)

    def _is_settled(self, lines: Sequence[Line], idle: Sequence[Line]) -> bool:
        """Whether an edit above has answered an exported question, and nothing fixed is lost."""
        return (
            (len(lines), len(idle)) == (2, 1)
            and all(line.ending in (None, "cutoff") for line in with_those_below(idle))
            and lines[0].unmasked(lines[0].text) in self._exported
        )

    def _branch(self, line: Line, region: Region, depth: int) -> Written:
        if line.below:
            return self.question(line.below, region, depth)
        self._leaves += 1
        if self._leaves > MOST_LEAVES:
            raise line.fault(f"a tree may have at most {MOST_LEAVES:,} leaves")
        return Written(line.number, line.ending)


def _parts(lines: Sequence[Line], covers: Sequence[Cover], arriving: Reach) -> list[_Part]:
    """Those with no numbers, and then the others from low to high. Refuses gaps and overlaps.

    A line that nobody can take has no part.
    """
    feature, spared = covers[0].feature, spared_levels(covers[0].feature)
    inclusive = {cut for one in covers for cut in one.inclusive}

    def owner(piece: Reach, takers: list[int]) -> int:
        if len(takers) > 1:
            raise lines[takers[1]].fault(
                f"it overlaps line {lines[takers[0]].number}: both take "
                f"`{reach_text(feature, piece, inclusive)}`"
            )
        # A blank with no meaning never decides, and a protected value is placed later.
        placed_later = piece.levels and piece.levels <= spared | {None}
        needs_line = not placed_later or (None in piece.levels and feature.spec.blank)
        if not takers and needs_line and len(covers) == len(lines):
            raise lines[-1].fault(
                f"no branch of this question takes `{reach_text(feature, piece, inclusive)}`; "
                "add one, or end with `otherwise`"
            )
        return takers[0] if takers else len(lines) - 1

    spans: list[tuple[int, float, float]] = []
    ends = {end for one in covers if one.low < one.high for end in (one.low, one.high)}
    cuts = sorted(end for end in ends if arriving.low < end < arriving.high)
    for low, high in pairwise([arriving.low, *cuts, arriving.high] if arriving.has_numbers else []):
        takers = [at for at, one in enumerate(covers) if one.low <= low < one.high]
        at = owner(Reach(low, high), takers)
        spans.append((at, spans.pop()[1] if spans and spans[-1][0] == at else low, high))
    levels: dict[int, set[Level]] = {}
    for level in (one for one in feature.input.levels if one in arriving.levels):
        takers = [at for at, one in enumerate(covers) if level in one.levels]
        levels.setdefault(owner(Reach(levels=frozenset([level])), takers), set()).add(level)

    with_numbers = {at for at, _, _ in spans}
    with_levels = {*levels, *[len(covers)] * (bool(spared) and len(covers) < len(lines))}
    alone = [(at, math.inf, math.inf) for at in sorted(with_levels - with_numbers)]
    return [
        _Part(lines[at], Reach(low, high, frozenset(levels.pop(at, ()))))
        for at, low, high in (*alone, *spans)
    ]
