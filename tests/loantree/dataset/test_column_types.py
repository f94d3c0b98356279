"""Bands, labels, flags, dummies and durations, from a training file to a decision."""

import tomllib
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import loantree
from loantree.dataset.draft import draft_policy
from loantree.errors import DataError, InvalidApplicantError, PolicyError
from loantree.policy.input_specs import Band
from loantree.tables.table import Table
from loantree.values.bands import parse_band
from tests.loantree.dataset.datasets import dataset_of, policy_of

ROWS = 600
HMDA = ["<20%", "20%-<30%", "30%-<36%", *map(str, range(36, 50)), "50%-60%", ">60%"]
INCOMES = ["Under $25,000", "$25,000-49,999", "$50,000-99,999", "$100,000+"]


def loans(name, values, good):
    """Nine in ten loans are repaid where the value is among `good`, and one in ten elsewhere."""
    draw = np.random.default_rng(0)
    column = draw.choice(values, ROWS)
    paid = draw.random(ROWS) < np.where(np.isin(column, good), 0.9, 0.1)
    return pd.DataFrame({name: column, "paid": paid.astype(int)})


def trained(frame, **tables):
    return loantree.train(frame, policy=policy_of(**tables), cutoff=0.5)


def spec_of(name, values, **tables):
    return dataset_of({name: list(values) * 30}, **tables).policy.spec(name)


def homes(**options):
    frame = loans("home", ["own", "rent", "mortgage"], good=["own", "mortgage"])
    return pd.get_dummies(frame, **{"dtype": int} | options)


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("50%-60%", {"at_least": 50, "at_most": 60}),
        ("20%-<30%", {"at_least": 20, "below": 30}),
        ("$25,000 – 49,999", {"at_least": 25_000, "at_most": 49_999}),
        ("25-50k", {"at_least": 25_000, "at_most": 50_000}),
        ("$500-$50k", {"at_least": 500, "at_most": 50_000}),
        ("1 to under 3 years", {"at_least": 1, "below": 3}),
        ("between 3 and 5", {"at_least": 3, "at_most": 5}),
        ("-10 to -5", {"at_least": -10, "at_most": -5}),
        ("100<=X<500", {"at_least": 100, "below": 500}),
        ("... < 100 DM", {"below": 100}),
        ("(0.5, 10.0]", {"above": 0.5, "at_most": 10}),
        ("[10, inf)", {"at_least": 10}),
        ("LT 1 year", {"below": 1}),
        (">60%", {"above": 60}),
        ("10+ years", {"at_least": 10}),
        ("65 and over", {"at_least": 65}),
        ("5 years or less", {"at_most": 5}),
    ],
)
def test_a_band_is_read_as_people_write_it(text, limits):
    assert parse_band(text, ".").band == Band(**limits)


@pytest.mark.parametrize("text", ["12", "-5", "5-", "(300)", "2019-01", "5-5", "6 months-1 year"])
def test_other_things_with_dashes_are_no_bands(text):
    assert parse_band(text, ".") is None


@pytest.mark.parametrize("method", ["search", "cart"])
@pytest.mark.parametrize("worst_good", ["<20%", "20%-<30%", "49", "50%-60%"])
def test_no_cut_parts_a_training_band_and_the_direction_holds_through_them(method, worst_good):
    good = HMDA[: HMDA.index(worst_good) + 1]
    frame = loans("dti", [*HMDA, *HMDA[:3] * 4, *HMDA[-2:] * 4], good)
    model = trained(frame, inputs={"dti": {"direction": "lower"}}, tree={"method": method})
    decided = [model.decide({"dti": value}) for value in HMDA]
    assert [one.decision == "approved" for one in decided] == [value in good for value in HMDA]
    assert {one.decision for one in decided} == {"approved", "declined"}
    chances = [one.probability for one in decided]
    assert chances == sorted(chances, reverse=True)


def test_the_cut_between_a_closed_and_an_open_end_is_worded_by_its_limit():
    model = trained(loans("dti", HMDA[-2:], good=["50%-60%"]))
    decision = model.decide({"dti": ">60%"})
    assert decision.explanation == "dti > 60 → declined"
    assert (decision.reasons[0].limit, decision.would_approve_if[0].changes) == (60, {"dti": 60})
    assert [model.verdict({"dti": dti}) for dti in (60, 60.01)] == ["approved", "declined"]


def test_bands_alone_are_in_the_order_of_their_numbers():
    model = trained(loans("income", INCOMES, good=INCOMES[2:]))
    assert model.training.directions == {"income": 1}
    decision = model.decide({"income": "$25,000-49,999"})
    assert model.sentences(decision) == [
        "Income is too low (income is $25,000-49,999, below $50,000)."
    ]
    assert decision.would_approve_if[0].changes == {"income": 50_000}
    assert model.verdict({"income": 61_000}) == "approved"
    assert model.verdict(model.example()) in ("approved", "declined")


def test_a_rare_wide_band_does_not_bar_the_cuts_among_many_numbers():
    frame = loans("income", list(map(str, range(100))), good=list(map(str, range(40, 100))))
    frame.loc[0, "income"] = "10-90"
    model = trained(frame)
    verdicts = [model.verdict({"income": one}) for one in (20, 60, "10-90")]
    assert verdicts == ["declined", "approved", "referred"]


def test_a_code_that_never_counts_against_anyone_goes_with_the_best_band():
    frame = loans("tenure", ["1", "5", "10+", "10+", "10+", "Exempt"], good=["10+"])
    model = trained(frame, inputs={"tenure": {"never_against": ["Exempt"]}})
    assert [model.verdict({"tenure": one}) for one in (5, "Exempt")] == ["declined", "approved"]


def test_an_end_that_two_bands_share_belongs_to_the_higher():
    bands = spec_of("debts", ["10-20", "20-30", "30+"]).bands
    assert list(bands.values()) == [
        Band(at_least=10, below=20),
        Band(at_least=20, below=30),
        Band(at_least=30),
    ]


def test_none_beside_bands_is_an_answer_and_not_a_blank():
    assert list(spec_of("cards", ["none", "1-2", "3-5", "6+"]).codes) == ["none"]


@pytest.mark.parametrize(
    ("values", "tables"),
    [
        (["1+", "2+", "3+"], {}),
        (["<6 months", "1-2 years", "3+ years"], {}),
        (["1-4", "other", "unknown"], {}),
        (INCOMES, {"inputs": {"size": {"order": INCOMES}}}),
        (INCOMES, {"inputs": {"size": {"type": "category"}}}),
        (INCOMES, {"knockouts": [{"name": "Low", "input": "size", "one_of": INCOMES[:1]}]}),
    ],
)
def test_bands_in_no_order_or_listed_by_the_policy_are_categories(values, tables):
    assert spec_of("size", values, **tables).type == "category"


def test_a_policy_can_give_any_value_its_limits():
    bands = {"low": {"below": 30}, "high": {"at_least": 30}}
    model = trained(loans("dti", list(bands), good=["low"]), inputs={"dti": {"bands": bands}})
    verdicts = [model.verdict({"dti": one}) for one in ("LOW", 29, "high")]
    assert verdicts == ["approved", "approved", "declined"]


def test_bands_that_the_policy_states_still_show_the_unit():
    stated = {"bands": {"<20%": {"below": 20}, ">60%": {"above": 60}}}
    assert (
        dataset_of({"dti": ["<20%", "40", ">60%"]}, inputs={"dti": stated}).formats["dti"].unit
        == "%"
    )


def test_a_band_wholly_out_of_bounds_is_dropped_as_a_number_is():
    dataset = dataset_of({"dti": HMDA * 10}, inputs={"dti": {"max": 55}})
    assert "Dropped 10 rows with dti above 55." in dataset.summary


def test_a_ratio_over_bands_alone_is_refused():
    ratios = {"share": {"sum": {"score": 1}, "over": "income"}}
    with pytest.raises(PolicyError, match="holds only bands"):
        spec_of("income", INCOMES, ratios=ratios, inputs={"income": {"min": 0}})


@pytest.mark.parametrize("name", ["purpose_code", "LoanType", "type_of_loan", "branch", "naics"])
def test_whole_numbers_that_repeat_under_the_name_of_a_code_are_a_category(name):
    assert spec_of(name, [1, 2, 3, 7]).type == "category"


@pytest.mark.parametrize(
    ("name", "values", "spec"),
    [
        ("term", [36, 60], {}),
        ("years_in_state", [1, 2, 3], {}),
        ("num_product_type", [1, 2, 3], {}),
        ("purpose_code", [1.5, 2.25, 3], {}),
        ("housing", range(500, 1500, 10), {}),
        ("purpose_code", [1, 2, 3], {"type": "number"}),
        ("vehicle_class", [1, 2, 3], {"direction": "lower"}),
    ],
)
def test_a_name_alone_does_not_make_numbers_labels(name, values, spec):
    assert spec_of(name, values, inputs={name: spec}).type == "number"


def test_a_pandas_category_of_integers_is_a_category_and_takes_plain_numbers_later():
    frame = loans("use", [1, 2, 3, 4], good=[1, 4])
    model = trained(frame.astype({"use": "category"}))
    assert model.decide({"use": 2}).reasons[0].text == "Use does not meet our requirements"
    assert (model.score(frame).approved == frame["use"].isin([1, 4])).all()


def test_a_flag_is_worded_as_yes_or_no_and_read_in_any_spelling():
    model = trained(loans("prior_default", [0, 1], good=[0]))
    decision = model.decide({"prior_default": True})
    assert model.sentences(decision) == ["Prior default: yes."]
    assert decision.would_approve_if[0].text == "Prior default: no instead of yes"
    assert model.step_words(decision.path[0]) == "yes"
    answers = ["TRUE", "false", "Yes", "n", "1", "2", "0.5"]
    expected = ["declined", "approved", "declined", "approved", "declined", "referred", "referred"]
    assert [model.verdict({"prior_default": one}) for one in answers] == expected
    scored = model.score(pd.DataFrame({"prior_default": answers}))
    assert [scored.endings[at].decision for at in scored.which] == expected
    assert model.score(pd.DataFrame({"prior_default": [True, False]})).approved.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("num_liens", {}),
        ("liens", {"inputs": {"liens": {"max": 9}}}),
        ("liens", {"knockouts": [{"name": "Liens", "input": "liens", "above": 2}]}),
    ],
)
def test_a_count_that_stops_at_one_is_no_flag(name, tables):
    assert spec_of(name, [0, 1], **tables).type == "number"


@pytest.mark.parametrize("options", [{}, {"dtype": bool}, {"drop_first": True}, {"dummy_na": True}])
def test_dummies_are_one_category_and_callers_may_still_send_them(options):
    frame = homes(**options)
    model = trained(frame)
    assert list(model.inputs) == ["home"]
    assert (model.score(frame).approved == (frame["home_rent"] == 0)).all()
    renter = frame[frame["home_rent"] == 1].drop(columns="paid").to_dict("records")[0]
    decision = model.decide(renter)
    assert [(one.feature, one.value) for one in decision.reasons] == [("home", "rent")]
    assert model.verdict(renter | decision.would_approve_if[0].changes) == "approved"
    assert model.verdict({"home": "own"}) == "approved"


def test_dummies_with_no_word_in_common_are_found_by_their_rows():
    frame = homes(prefix="", prefix_sep="").assign(guarantor=np.arange(ROWS) % 2)
    spec = trained(frame).policy.spec("mortgage_or_own_or_rent")
    assert list(spec.dummies) == ["mortgage", "own", "rent"]


@pytest.mark.parametrize(
    ("answers", "problem"),
    [((1, 1, 0), "are both 1"), ((0, 0, 0), "needs a 1"), ((0, 2, 0), "must be 1 or 0")],
)
def test_an_impossible_set_of_dummies_is_an_error(answers, problem):
    model = trained(homes())
    applicant = dict(zip(["home_own", "home_rent", "home_mortgage"], answers, strict=True))
    with pytest.raises(InvalidApplicantError, match=problem):
        model.decide(applicant)
    assert problem in model.score(pd.DataFrame([applicant])).errors[0]


def test_rare_flags_that_merely_never_met_stay_apart():
    rows = np.arange(ROWS)
    dataset = dataset_of({"had_lien": (rows < 9) * 1, "had_judgment": (rows > 590) * 1})
    assert {"had_lien", "had_judgment"} <= dataset.columns.keys()


def test_dummies_of_a_protected_column_are_left_out_under_their_own_names():
    male = np.arange(ROWS) % 2
    assert dataset_of({"sex_m": male, "sex_f": 1 - male}).left_out.keys() == {"sex_f", "sex_m"}


def test_a_policy_that_names_one_dummy_keeps_them_apart_and_no_change_to_one_is_suggested():
    model = trained(homes(), inputs={"home_rent": {"label": "Renting"}})
    decision = model.decide({"home_own": 0, "home_rent": 1, "home_mortgage": 0})
    assert ([one.text for one in decision.reasons], decision.would_approve_if) == (
        ["Renting: yes"],
        [],
    )


def test_stated_dummies_that_clash_in_training_are_an_error_of_that_row():
    frame = homes()
    frame.loc[4, ["home_own", "home_rent"]] = 1
    dummies = {"own": "Home Own", "rent": "home_rent", "mortgage": "home_mortgage"}
    with pytest.raises(DataError, match=r"row 5, column 'tenure'.*both 1"):
        trained(frame, inputs={"tenure": {"dummies": dummies}})


def test_the_draft_states_each_guess_and_trains_the_same_tree():
    frame = homes(drop_first=True).assign(
        dti=np.resize(HMDA, ROWS), purpose_code=np.arange(ROWS) % 7, guarantor=np.arange(ROWS) % 2
    )
    tables = tomllib.loads(draft_policy(Table(frame), policy_of()))
    inputs = tables["inputs"]
    assert inputs["home"]["dummies"] == {"own": "home_own", "rent": "home_rent"}
    assert inputs["dti"]["bands"]["20%-<30%"] == {"at_least": 20, "below": 30}
    assert [inputs[name]["type"] for name in ("purpose_code", "guarantor")] == ["category", "flag"]
    guessed = trained(frame)
    assert loantree.train(frame, policy=tables, cutoff=0.5).tree == guessed.tree
    assert loantree.train(frame, policy=guessed.policy).version == guessed.version


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_a_duration_is_read_in_days_whatever_its_unit(unit):
    days = loans("tenure", range(0, 1000, 10), good=range(400, 1000, 10))
    durations = pd.to_timedelta(days["tenure"], unit="D")
    model = trained(days.assign(tenure=durations.astype(f"timedelta64[{unit}]")))
    assert model.inputs["tenure"].unit == "days"
    for cells in (days["tenure"], durations.astype("timedelta64[ms]"), durations.astype(object)):
        assert (
            model.score(pd.DataFrame({"tenure": cells})).approved == (days["tenure"] >= 400)
        ).all()
    assert model.read({"tenure": timedelta(hours=36)}) == {"tenure": 1.5}


def test_a_duration_is_refused_for_an_input_that_is_not_in_days():
    model = trained(loans("tenure", range(50), good=range(20, 50)))
    scored = model.score(pd.DataFrame({"tenure": pd.to_timedelta([30], unit="D")}))
    assert scored.errors == {0: "tenure: must be a number with no unit"}
