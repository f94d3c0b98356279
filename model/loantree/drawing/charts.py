"""Charts of rates. Each takes plain numbers, and its figures belong in a table beside it."""

from collections.abc import Sequence

from loantree.drawing.axes import Frame, Scale
from loantree.drawing.canvas import INK, LIT, MUTED, RULE, Canvas

WIDTH, HEIGHT = 440, 220


def calibration_svg(points: Sequence[tuple[float, float, float, float]]) -> str:
    """Each point is a predicted rate, the actual one, and the ends of the actual one's interval."""
    lowest = min((min(point) for point in points), default=0.0)
    low = min(lowest * 10 // 1 / 10, 0.9)
    canvas = Canvas("Predicted against actual good rate")
    across, up = Scale("Predicted good rate", low, 1, True), Scale("Actual good rate", low, 1, True)
    frame = Frame(canvas, across, up, WIDTH, HEIGHT)
    canvas.line(frame.at(0, 0), frame.at(1, 1), stroke=RULE, stroke_dasharray="4 3")
    for predicted, actual, *ends in points:
        canvas.line(*(frame.at(predicted, end) for end in ends), stroke=MUTED)
        x, y = frame.at(predicted, actual)
        canvas.add("circle", cx=x, cy=y, r=3, fill=LIT)
    description = f"{len(points)} points with intervals. On the diagonal, the two rates agree."
    return canvas.finish(WIDTH, frame.draw(), description)


def cutoffs_svg(points: Sequence[tuple[float, float, bool]], bad: str) -> str:
    """Each point is an approval rate, its rate of `bad`, and whether its cutoff is the model's."""
    canvas = Canvas(f"Approval rate against {bad.lower()}")
    top = max((rate for _, rate, _ in points), default=0.0) * 1.15 or 0.1
    across, up = Scale("Approval rate", 0, 1, True), Scale(bad, 0, min(top, 1), True)
    frame = Frame(canvas, across, up, WIDTH, HEIGHT)
    canvas.line(*(frame.at(x, y) for x, y, _ in points), stroke=LIT, stroke_width=1.5)
    for approved, rate, current in points:
        x, y = frame.at(approved, rate)
        canvas.add("circle", cx=x, cy=y, r=2.5, fill=LIT)
        if current:
            canvas.add("circle", cx=x, cy=y, r=7, fill="none", stroke=INK, stroke_width=2)
    description = f"{len(points)} cutoffs. The model's own is ringed."
    return canvas.finish(WIDTH, frame.draw(), description)
