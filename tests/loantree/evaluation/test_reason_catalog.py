import random

import pytest
from msgspec.structs import replace

from loantree import Model
from loantree.evaluation.reason_catalog import ReasonCatalog
from tests.loantree.models import NO_FILE, banded_model, bureau_model, random_model


@pytest.mark.parametrize("make", [random_model, banded_model])
def test_each_reason_that_is_given_was_listed_beforehand(make):
    rng, given = random.Random(0), 0
    for seed in range(40):
        content = make(seed).content  # its tree is random, and keeps to no direction
        model = Model(replace(content, training=replace(content.training, directions={})))
        catalog, grid = ReasonCatalog(model), model.compiled.grid
        listed = list(catalog)
        usual = {
            one.name: [value for cell, value in one.examples.items() if cell & one.possible]
            for one in grid.inputs
        }
        for _ in range(40):
            inputs = {name: rng.choice(values) for name, values in usual.items()}
            decision = model.explain(inputs, suggest=False)
            if decision.decision == "declined":
                found = catalog.given(grid.locate(grid.with_derived(inputs)), decision.reasons)
                assert all(one in listed for one in found), (seed, decision.reasons)
                given += len(found)
    assert given > 200


def test_a_missing_file_is_one_reason_and_somebody_can_be_made_up_for_each():
    model = bureau_model(NO_FILE)
    catalog = ReasonCatalog(model)
    (coded,) = (one for one in catalog if one.levels)
    assert (coded.text, set(coded.names)) == ("No bureau record", {"score", "months"})
    for one in catalog:
        assert one.text in [each.text for each in model.decide(catalog.made_up(one)).reasons]


def test_a_code_that_only_ever_helps_is_not_listed(book_model):
    assert not [one for one in ReasonCatalog(book_model) if "-7" in one.levels]
