"""The knock-outs and the tree as indented rows, with a decision's path highlighted.

The picture grows downwards only, so text keeps its size at any number of leaves, where a tree drawn
from the top doubles in width with each question.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec.structs import replace

from loantree.decision import Decision
from loantree.drawing.canvas import COLOURS, LIT, MUTED, RULE, Canvas, child, text_width, wrap
from loantree.drawing.rows import DASH, Row, tree_rows
from loantree.model import Model

LINE, PAD, GAP, MARGIN = 16, 4, 2, 6
_ICONS = {
    "approved": "m0 0l3.5 4l6.5-8",
    "declined": "m1-4l8 8m0-8l-8 8",
    "referred": "m0 0h10m-4-4l4 4l-4 4",
}


def tree_svg(
    model: Model, decision: Decision | None = None, *, narrow: bool = False, fold: bool = False
) -> str:
    """The knock-outs and the tree, with the path of `decision` lit.

    The picture is 760 pixels wide, or 360 with `narrow`, and wider only for a very deep tree.
    With `fold`, a branch that has one decision is one row, unless the path runs through it.
    """
    (whole,) = _sheets(model, _all_rows(model, decision, fold), narrow, math.inf)
    return whole


def tree_pages(model: Model, height: float) -> list[str]:
    """The same picture in parts of about `height`, so that printing never cuts through a row."""
    return list(_sheets(model, _all_rows(model, None, fold=False), False, height))


def _all_rows(model: Model, decision: Decision | None, fold: bool) -> list[Row]:
    def flat(row: Row) -> Iterator[Row]:
        """A row that still has others below it stands for them."""
        if not row.below or (fold and row.verdict and not row.lit):
            yield row
        else:
            yield replace(row, verdict=None, leaves=(), below=())
            for one in row.below:
                yield from flat(one)

    return [one for section in tree_rows(model, decision) for one in flat(section)]


def _sheets(model: Model, rows: list[Row], narrow: bool, height: float) -> Iterator[str]:
    good, _ = model.policy.outcome.words
    depth, waiting = max(row.depth for row in rows), deque(rows)
    folds = any(row.below for row in rows)
    title = f"Decision tree with {model.n_leaves} leaves{', folded' * folds}"
    while waiting:
        canvas = Canvas(title if len(waiting) == len(rows) else f"{title}, continued")
        sheet = _Sheet(canvas, good, model.tree.rows, depth, narrow, folds)
        spoken: list[str] = []
        sheet.header(has_data=model.has_data)
        while waiting and (sheet.y < height or not spoken):
            sheet.draw(row := waiting.popleft())
            spoken.append(_spoken(row, good))
        sheet.connect(waiting)
        yield canvas.finish(sheet.width, sheet.y + MARGIN, " ".join(spoken))


class _Sheet:
    """Draws rows from the top. A row's figures are beside its words, or under them if `narrow`."""

    def __init__(
        self, canvas: Canvas, good: str, most: int, depth: int, narrow: bool, folds: bool
    ) -> None:
        self.canvas, self.good, self.narrow = canvas, good, narrow
        self.indent = 10 if narrow else 16
        self.width = max(360, 260 + depth * 10) if narrow else max(760, 580 + depth * 16)
        self.right = self.width - MARGIN - 8
        self.counts = self.right - 50 - max(text_width(f"{most:,} of {most:,}", 12), 76)
        self.verdicts = self.counts - (180 if folds else 134) if most else self.right - 90
        self.y: float = MARGIN
        self._feet: dict[int, float] = {}
        self._branches: list[tuple[bool, list[tuple[float, float]]]] = []

    def header(self, *, has_data: bool) -> None:
        if self.narrow:
            return
        titles = (
            (self.verdicts - 10, "end", "Leaf"),
            (self.verdicts, "start", "Decision"),
            (self.counts - 8, "end", "Probability"),
            (self.right, "end", f"Training rows {self.good}"),
        )
        for x, anchor, title in titles if has_data else titles[:2]:
            self.canvas.text(x, self.y + 11, title, text_anchor=anchor, fill=MUTED, font_size=11)
        self.y += 18

    def draw(self, row: Row) -> None:
        starts_section = not row.depth and self._feet
        left, top = MARGIN + row.depth * self.indent, self.y + (8 if starts_section else 0)
        tint = COLOURS[row.verdict][1] if row.verdict else "#e8eefc" if row.lit else "#f4f6f8"
        card = self.canvas.add("rect", x=left, y=top, rx=4, fill=tint)
        first = top + PAD + 12.5
        y = self._words(row, left + 8, first)
        y = self._under(row, left + 8, y) if self.narrow else self._beside(row, first, y)
        if row.end:
            y += LINE
            self.canvas.text(left + 8, y, row.end, fill=LIT, font_weight="bold")
        foot = y + 3.5 + PAD
        card.attrib |= {"width": f"{self.width - MARGIN - left}", "height": f"{foot - top:g}"}
        if row.lit:
            card.attrib |= {"stroke": LIT, "stroke-width": "2", "data-lit": "true"}
        if len(row.leaves) == 1:
            card.set("data-leaf", row.numbers)
        if row.depth:
            middle = first - 4.5
            self._branches.append((row.lit, [*self._stem(row.depth, middle), (left, middle)]))
        self._feet[row.depth], self.y = foot, foot + GAP

    def connect(self, later: Iterable[Row]) -> None:
        """Stems run off the sheet towards `later` rows. Lit branches go last, over grey ones."""
        for depth in set(accumulate((row.depth for row in later), min)) - {0}:
            self._branches.append((False, self._stem(depth, self.y + MARGIN)))
        for lit, elbow in sorted(self._branches):
            self.canvas.line(*elbow, stroke=LIT if lit else RULE, stroke_width=3 if lit else 1.5)

    def _stem(self, depth: int, end: float) -> list[tuple[float, float]]:
        x = MARGIN + (depth - 0.6) * self.indent
        return [(x, self._feet.get(depth - 1, 0)), (x, end)]

    def _words(self, row: Row, x: float, y: float) -> float:
        """Returns the baseline of the last line."""
        label = f"{row.label}: " if row.answer else row.label
        bold = len(label) if row.answer else 0
        numbers = max(26, 14 + text_width(row.numbers, 12)) if row.below else 26
        edge = (
            self.right if self.narrow else self.verdicts - numbers if row.verdict else self.counts
        )
        # A rule's row is long and nearly all bold, which is wider than `wrap` allows for.
        room = (edge - x) * (1 if row.node else 0.9)
        for at, line in enumerate(lines := wrap(label + row.answer, room)):
            text = self.canvas.text(x, y + at * LINE, line[:bold])
            child(text, "tspan", line[bold:], font_weight="bold")
            bold = max(bold - len(line), 0)
        return y + (len(lines) - 1) * LINE

    def _beside(self, row: Row, y: float, last: float) -> float:
        self._verdict(row, self.verdicts, y)
        if row.numbers:
            self._figure(self.verdicts - 10, y, row.numbers)
        if not row.node:
            return last
        if row.verdict:
            self.canvas.text(self.counts - 8, y, row.probability, text_anchor="end")
        self._figure(self.right - 48, y, f"{row.node.good:,} of {row.node.rows:,}")
        self._figure(self.right, y, f"{row.node.good_rate:.1%}" if row.node.rows else DASH)
        return last

    def _under(self, row: Row, x: float, y: float) -> float:
        if row.verdict:
            y += LINE
            self._verdict(row, x, y)
        if row.node and row.verdict:
            words = (
                ("leaves", "")
                if row.below
                else ("leaf", "" if row.node.decision else "probability ")
            )
            self._figure(self.right, y, f"{words[0]} {row.numbers}, {words[1]}{row.probability}")
        if row.node:
            y += LINE
            self.canvas.text(x, y, _counts(row, self.good), fill=MUTED, font_size=12)
        return y

    def _figure(self, x: float, y: float, text: str) -> None:
        self.canvas.text(x, y, text, text_anchor="end", fill=MUTED, font_size=12)

    def _verdict(self, row: Row, x: float, y: float) -> None:
        if row.verdict:
            ink, icon = COLOURS[row.verdict][0], f"M{x:g} {y - 4.5:g}{_ICONS[row.verdict]}"
            self.canvas.add("path", d=icon, stroke=ink, stroke_width=2, fill="none")
            self.canvas.text(x + 16, y, row.verdict.capitalize(), fill=ink, font_weight="bold")


def _counts(row: Row, good: str) -> str:
    assert row.node
    if row.node.untested:
        return "inherited and untested"
    if not row.node.rows:
        return "no rows"
    weighted = " weighted" if row.node.weighted else ""
    return f"{row.node.good:,} of {row.node.rows:,} {good} ({row.node.good_rate:.1%}{weighted})"


def _spoken(row: Row, good: str) -> str:
    parts = [
        f"Level {row.depth}" if row.depth else "",
        f"{row.label} {row.answer}".strip(),
        row.verdict,
        "fixed" if row.node and row.node.decision else "",
        f"in all {len(row.leaves)} leaves" if row.below else "",
        _counts(row, good) if row.node and row.verdict else "",
        row.end or ("on this applicant's path" if row.lit else ""),
    ]
    return f"{', '.join(filter(None, parts))}."
