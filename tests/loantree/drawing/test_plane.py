import re
from xml.etree import ElementTree

import pytest

from loantree import ModelError
from loantree.drawing import Point, plane_inputs, regions_svg
from tests.loantree.models import BAD, GOOD, ask, build, category, number

MODEL = build(ask("a", 40, BAD, ask("b", 70, BAD, GOOD)), number("a"), number("b"))


def verdicts_under_the_dot(svg):
    root = ElementTree.fromstring(svg)
    x, y = (float(root.find("{*}circle").get(name)) for name in ("cx", "cy"))
    return {
        path.get("data-verdict")
        for path in root.findall("*[@data-verdict]")
        for box in re.findall(r"M([\d.]+) ([\d.]+)H([\d.]+)V([\d.]+)", path.get("d"))
        for left, top, right, bottom in [map(float, box)]
        if left <= x <= right and top <= y <= bottom
    }


@pytest.mark.parametrize("a", [5, 39, 41, 95])
@pytest.mark.parametrize("b", [5, 69, 71, 95])
def test_a_dot_lies_in_the_region_of_its_decision(a, b):
    svg = regions_svg(MODEL, [Point({"a": a, "b": b}, True)])
    assert verdicts_under_the_dot(svg) == {MODEL.decide({"a": a, "b": b}).decision}


def test_blanks_are_not_drawn_and_a_crowd_is_thinned():
    points = [Point({"a": 1.0, "b": None})] + [Point({"a": 1.0, "b": 2.0})] * 3000
    assert "1,500 applicants" in regions_svg(MODEL, points)


def test_only_a_model_of_two_numbers_has_regions():
    model = build(
        ask("a", 40, BAD, ask("k", None, BAD, GOOD, ("x",))), number("a"), category("k", "x", "y")
    )
    assert plane_inputs(model) is None
    with pytest.raises(ModelError, match="two numbers"):
        regions_svg(model)
