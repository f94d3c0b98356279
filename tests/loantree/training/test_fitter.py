import dataclasses

import pytest
from msgspec.structs import replace

from loantree.training import open_dataset
from loantree.training.fitting import Fitter, fit
from loantree.training.growers import search
from loantree.training.growers.search import Shortcut
from tests.loantree.evaluation.loans import loans

NOISY = loans(3000)
BY_RULE = NOISY.assign(paid=((NOISY.savings > 45) & (NOISY.late < 2)) * 1)


def dataset_of(frame, **settings):
    return open_dataset(frame, target="paid", repaid=1, **settings)


def test_other_limits_share_a_teacher_and_give_what_fit_gives(monkeypatch):
    dataset, fitter, teachers = dataset_of(NOISY), Fitter(), []
    trees = [
        replace(dataset.policy.tree, **one) for one in ({}, {"max_leaves": 5}, {"min_leaf": 200})
    ]
    changed = [dataclasses.replace(dataset, policy=replace(dataset.policy, tree=t)) for t in trees]
    changed.append(dataset.take(dataset.keys % 2 == 0))
    expected = [fit(one).version for one in changed]
    boost = search.boost
    monkeypatch.setattr(search, "boost", lambda one: teachers.append(1) or boost(one))
    assert [fitter(one).version for one in changed] == expected
    assert (len(set(expected)), len(teachers)) == (4, 2)


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("method", ["search", "cart"])
@pytest.mark.parametrize("frame", [NOISY, BY_RULE], ids=["noisy", "by rule"])
def test_a_shortcut_asks_nothing_that_is_barred(frame, method, rough):
    dataset, fitter = dataset_of(frame, method=method), Fitter()
    assert "savings" in fitter(dataset).asked
    asked = fitter(dataset, Shortcut(frozenset({"savings", "purpose"}), rough)).asked
    assert "income" in asked
    assert asked.isdisjoint({"savings", "purpose"})
