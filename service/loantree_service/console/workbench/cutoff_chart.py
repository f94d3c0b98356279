"""Where things go on the cutoff's chart. A template draws it, since its points are radios."""

from itertools import pairwise
from typing import NamedTuple

from loantree.drawing import Scale
from loantree_service.workbench.policy_tasks import Choice

LEFT, RIGHT, TOP, BOTTOM, GAP = 52, 730, 62, 330, 44
MOST_POINTS = 60


class Panel(NamedTuple):
    """`ticks` and `heights` are places down the chart. There is a height for each point."""

    title: str
    top: float
    bottom: float
    ticks: list[tuple[float, str]]
    heights: list[float]


class Point(NamedTuple):
    """A click between `left` and `right` chooses it."""

    choice: Choice
    x: float
    left: float
    right: float
    best: bool


class Chart(NamedTuple):
    points: list[Point]
    panels: list[Panel]
    ticks: list[tuple[float, str]]
    left: int = LEFT
    right: int = RIGHT
    top: int = TOP
    bottom: int = BOTTOM


def chart_of(choices: list[Choice]) -> Chart:
    best = None if choices[0].profit is None else max(choices, key=lambda one: one.profit or 0)
    if len(choices) > MOST_POINTS:
        spread = {round(one.approval_rate * MOST_POINTS): one for one in choices}.values()
        choices = [one for one in choices if one in spread or one.current or one is best]
    across = Scale("Approval rate", 0, min(choices[-1].approval_rate * 1.08, 1), percent=True)

    def x(share: float) -> float:
        return round(LEFT + across.share(share) * (RIGHT - LEFT), 1)

    places = [x(one.approval_rate) for one in choices]
    edges = pairwise([LEFT, *((left + right) / 2 for left, right in pairwise(places)), RIGHT])
    points = [
        Point(one, place, *edge, one is best)
        for one, place, edge in zip(choices, places, edges, strict=True)
    ]
    middle = (TOP + BOTTOM - GAP) / 2 if best else BOTTOM
    panels = [_panel("bad", [one.bad_rate for one in choices], TOP, middle)]
    if best:
        panels.append(_panel("profit", [one.profit or 0 for one in choices], middle + GAP, BOTTOM))
    return Chart(points, panels, [(x(share), label) for share, label in across.ticks()])


def _panel(title: str, values: list[float], top: float, bottom: float) -> Panel:
    low, high = min(0, *values), max(0, *values)
    margin = (high - low) / 10 or 0.1
    up = Scale(title, low and low - margin, high + margin, percent=title == "bad")

    def y(value: float) -> float:
        return round(bottom - up.share(value) * (bottom - top), 1)

    ticks = [(y(value), label) for value, label in up.ticks()]
    return Panel(title, top, bottom, ticks, list(map(y, values)))
