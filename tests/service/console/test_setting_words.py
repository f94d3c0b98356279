import pytest

from loantree_service.console.setting_words import worded
from tests.service.models.test_comparing import settings_between


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            {"tiers": [{"name": "A", "rate": 7.99}]},
            {"tiers": [{"name": "A", "rate": 8}]},
            ("Tier A: interest rate", "7.99%", "8%"),
        ),
        (
            {"cutoff": {"approval_rate": 0.57}},
            {},
            ("Cutoff: approval rate", "57%", "not set"),
        ),
        (
            {},
            {"inputs": {'a."b"': {"codes": {"max": "no file"}}}},
            ('a."b": codes max', "not set", "no file"),
        ),
        ({}, {"sample": True}, ("Sample", "no", "yes")),
    ],
)
def test_an_approver_reads_words_and_not_keys(live_model, old, new, words):
    assert [worded(one, live_model) for one in settings_between(old, new)] == [words]


def test_a_figure_that_describes_rows_is_rounded(live_model):
    feature = live_model.features["years"]
    for value, short in ((4.718482095, 4.718), (123456.789, 123456.79), (0.000123456, 0.0001235)):
        assert feature.show_about(value) == feature.show(short)
