import numpy as np
import pytest
from scipy import stats

from loantree.evaluation.intervals import chance_limit, p_of_gap, ratio, share


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (1, 1), (3, 40), (900, 1000)])
def test_a_shares_interval_is_wilsons(hits, rows):
    found = share(hits, rows)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(hits, rows).proportion_ci(method="wilson")
    )


def test_a_ratios_interval_holds_the_truth_about_19_times_in_20():
    draw = np.random.default_rng(0)
    pairs = zip(draw.binomial(40, 0.3, 2000), draw.binomial(400, 0.6, 2000), strict=True)
    found = [ratio(share(top, 40), share(bottom, 400)) for top, bottom in pairs]
    assert np.mean([one.low <= 0.5 <= one.high for one in found]) == pytest.approx(0.95, abs=0.02)


def test_a_group_with_no_approval_has_a_finite_interval():
    assert 0 < ratio(share(0, 50), share(60, 100)).high < 0.2


def test_significance_agrees_with_scipy():
    table = stats.chi2_contingency([[30, 70], [90, 110]], correction=False)
    assert p_of_gap(30, 100, 90, 200) == pytest.approx(table.pvalue)
    assert chance_limit(10) == pytest.approx(stats.chi2.isf(0.001, 9), rel=0.01)
