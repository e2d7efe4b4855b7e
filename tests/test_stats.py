import numpy as np
import pytest
from scipy import stats

import harness
from harness.significance import sign_flip
from harness.stats import t_critical


def test_t_agrees_with_scipy():
    for df in [*range(1, 130), 1_000, 499_999]:
        assert t_critical(df) == pytest.approx(stats.t.ppf(0.975, df), abs=1e-8)


def reciprocal_ranks(ranks):
    results = {f"q{number}": ["x"] * (rank - 1) + ["a"] for number, rank in enumerate(ranks)}
    return harness.evaluate(results, dict.fromkeys(results, "a"), metrics="mrr").metrics["mrr"]


def test_interval_is_the_t_interval():
    ranks = [1, 2, 2, 3, 5, 1, 4, 2, 8, 1]
    expected = stats.ttest_1samp([1 / rank for rank in ranks], 0).confidence_interval()
    assert reciprocal_ranks(ranks).interval == pytest.approx(tuple(expected))


def test_interval_stays_within_what_the_metric_can_be():
    assert reciprocal_ranks([1, 9]).interval == (0, 1)


@pytest.mark.parametrize("ranks", [[2], [3] * 7])
def test_there_is_no_interval_without_spread(ranks):
    assert reciprocal_ranks(ranks).interval is None


def test_many_equal_changes_give_the_binomial_p():
    differences = np.concatenate([np.full(480, 0.1), np.full(520, -0.1), np.zeros(50)])
    p_fall, p_either = sign_flip(differences)
    assert p_fall == pytest.approx(stats.binom.cdf(480, 1000, 0.5), abs=0.01)
    assert p_either == pytest.approx(stats.binomtest(480, 1000).pvalue, abs=0.015)
