import random

import pytest

from loantree.explaining.explainer import Explainer
from loantree.tree.grid import single_cells
from loantree.tree.walk import walk
from tests.loantree import models

KINDS = "evidenced", "ruled", "priced", "totalled", "payment", "banded", "no_file"


def check_stand_ins(model, draw, count):
    """Any cells at all, though mostly ones that can be decided. Gives how many were moved."""
    explainer, moved = Explainer(model.compiled, model.policy), 0
    axes = model.compiled.grid.axes.values()
    for _ in range(count):
        allowed = (one.possible & ~one.unknown if draw.random() < 0.9 else one.all for one in axes)
        applicant = sum(draw.choice(list(single_cells(cells))) for cells in allowed)
        stand_in = explainer.routes.stand_in(applicant)
        assert [(stand_in & axis.all).bit_count() for axis in axes] == [1] * len(axes)
        assert walk(model.compiled, stand_in) == walk(model.compiled, applicant)
        assert explainer.explain(applicant)._replace(reasons=()) == explainer._walked(applicant)
        moved += stand_in != applicant
    return moved


@pytest.mark.parametrize("kind", KINDS)
def test_a_stand_in_has_the_applicants_own_path_and_ending(kind):
    make = getattr(models, f"{kind}_model")
    assert sum(check_stand_ins(make(seed), random.Random(seed), 150) for seed in range(20)) > 100


def test_so_it_has_under_a_grown_tree_with_codes_and_categories(book_model):
    assert check_stand_ins(book_model, random.Random(0), 3000) > 1000
