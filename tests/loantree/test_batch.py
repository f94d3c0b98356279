import random

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from loantree.tree import located
from tests.conftest import DATA
from tests.loantree import models
from tests.loantree.models import BAD, GOOD, ask, build, number
from tests.loantree.tree.oracle import Oracle


@pytest.mark.parametrize("cell", ["9999999", "lots", "-inf"])
def test_a_bad_cell_in_any_input_is_an_error_of_its_own_row(book_model, cell):
    frame = pd.read_csv(DATA / "book.csv", dtype=str).head(400)
    whole = book_model.score(frame)
    for name in (name for name, one in book_model.inputs.items() if one.input.kind == "number"):
        scores = book_model.score(frame.assign(**{name: frame[name].mask(frame.index < 300, cell)}))
        assert list(scores.errors) == list(range(300))
        assert set(scores.which[:300]) == {-1}
        assert [scores.answers[at] for at in scores.which[300:]] == [
            whole.answers[at] for at in whole.which[300:]
        ]


def test_columns_are_bound_by_name(sample_model):
    frame = pd.DataFrame({" Years": [1, 9], "other": "x", "INCOME": [5, 5]})
    assert sample_model.probabilities(frame).tolist() == [1 / 8, 25 / 26]


def test_an_empty_frame_has_no_answers(sample_model):
    frame = pd.DataFrame({"income": [], "years": []})
    assert (len(sample_model.probabilities(frame)), sample_model.score(frame).answers) == (0, [])


def test_rows_are_told_apart_when_their_cells_outnumber_a_machine_word():
    names = [f"x{at:02}" for at in range(30)]
    tree = GOOD
    for name in names:
        tree = ask(name, 50.0, BAD, tree)
    frame = pd.DataFrame([{n: 1 if n == low else 99 for n in names} for low in names])
    scores = build(tree, *map(number, names)).score(frame)
    assert [scores.answers[at].reasons[0].feature for at in scores.which] == names


def test_a_frame_with_decimal_commas_is_read_as_a_file_with_them_is(sample_model):
    written = pd.DataFrame({"income": ["5,1", "3,5"], "years": ["2,5", "4"]})
    numbers = pd.DataFrame({"income": [5.1, 3.5], "years": [2.5, 4]})
    assert list(sample_model.probabilities(written)) == list(sample_model.probabilities(numbers))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["evidenced", "ruled", "priced", "totalled", "payment", "banded"])
def test_a_rows_decision_is_the_applicants_own_but_for_suggestions(kind, seed):
    model = getattr(models, f"{kind}_model")(seed)
    applicants = random.Random(seed).sample(Oracle(model).applicants(), 100)
    rows = np.arange(len(applicants))[::-1]
    decisions = model.explain_rows(model.score(pd.DataFrame(applicants, dtype=object)), rows)
    for row, given in zip(rows, decisions, strict=True):
        alone = model.decide(applicants[row])
        assert given == alone or not given.suggestions_complete
        bare = {"would_approve_if": [], "better_terms_if": [], "suggestions_complete": False}
        assert replace(given, suggestions_complete=False) == replace(alone, **bare)


def test_columns_with_and_without_blanks_lead_to_the_walks_own_node(book_model, monkeypatch):
    monkeypatch.setattr(located, "BLOCK", 37)
    frame = pd.read_csv(DATA / "book.csv", dtype=str).head(500)
    for rows in (frame, frame.dropna(subset=list(book_model.inputs))):
        scores = book_model.score(rows)
        walked = np.array([end.probability or np.nan for end in scores.endings])[scores.which]
        assert np.array_equal(
            np.where(scores.knocked_out, np.nan, scores.probabilities), walked, equal_nan=True
        )
