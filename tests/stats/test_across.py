import math
from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats as reference

from biasdiff.core import InputError
from biasdiff.stats import Statistic, correlation, correlation_gap, mean_correlation_gap, mean_interval
from biasdiff.stats.across import _dependence


def test_a_mean_is_students():
    expected = reference.ttest_1samp([1, 2, 4, 8], 0)
    found = mean_interval([1, 2, None, 4, math.nan, 8])
    assert astuple(found) == pytest.approx((3.75, *expected.confidence_interval(), expected.pvalue, 4))


def test_means_of_too_little():
    assert mean_interval([]) == Statistic(None, None, None, None, 0)
    assert mean_interval([3]) == Statistic(3, None, None, None, 1)
    assert mean_interval([0.1] * 3) == Statistic(0.1, 0.1, 0.1, None, 3)


def test_eight_models_at_0_42_get_fishers_wide_interval():
    angles = np.arange(8) * np.pi / 4
    found = correlation(np.cos(angles), np.cos(angles + math.acos(0.42)))
    assert (found.value, found.low, found.high, found.p) == pytest.approx((0.42, -0.404, 0.868, 0.317), abs=0.001)


def test_one_outlier_does_not_make_a_correlation():
    x, y = [1, 2, 3, 4, 5, 6, 40], [4, 1, 6, 2, 5, 3, 40]
    found = correlation(x, y)
    assert reference.pearsonr(x, y).pvalue < 0.001
    assert found.value > 0.98
    assert found.low < 0


def test_spearman_handles_ties_and_missing_models():
    x, y = [1, 2, 2, 4, 9, 7, 3], [2, 1, 4, 4, 30, 8, 0]
    found = correlation([*x, None], [*y, 5], "spearman")
    assert (found.value, found.n) == (pytest.approx(reference.spearmanr(x, y).statistic), 7)


@pytest.mark.parametrize("sign", [1, -1])
def test_six_ranks_in_perfect_order_are_not_certainty(sign):
    found = correlation(range(6), sign * np.arange(6) ** 2, "spearman")
    assert sorted([sign * found.low, sign * found.high]) == pytest.approx([0.63, 1], abs=0.01)
    assert found.p == pytest.approx(2 / math.factorial(6), rel=0.15)


def test_correlations_of_too_little():
    assert correlation([1, 2], [2, 1]) == Statistic(None, None, None, None, 2)
    assert correlation([1, 2, 3, 4], [5, 5, 5, 5]).value is None
    assert astuple(correlation([1, 2, 3], [1, 3, 2])) == (pytest.approx(0.5), None, None, None, 3)
    assert mean_correlation_gap([]).value is None


def test_mistakes_are_named():
    with pytest.raises(InputError, match="spearman"):
        correlation([1, 2, 3], [1, 2, 3], "spearmann")
    with pytest.raises(ValueError, match="3, 2 figures"):
        correlation([1, 2, 3], [1, 2])


def test_a_gap_agrees_with_williams_test_for_many_models():
    rng, n = np.random.default_rng(0), 400
    target, common = rng.normal(size=(2, n))
    a, b = (slope * target + common + rng.normal(size=n) for slope in (0.8, 0.7))
    matrix = np.corrcoef([target, a, b])
    one, other, between = matrix[0, 1], matrix[0, 2], matrix[1, 2]
    spread = 2 * (n - 1) / (n - 3) * np.linalg.det(matrix) + ((one + other) / 2) ** 2 * (1 - between) ** 3
    error = math.sqrt(spread / ((n - 1) * (1 + between)))
    found = correlation_gap(target, a, b)
    assert found.value == pytest.approx(one - other)
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * error, rel=0.1)
    assert (found.p < 0.05) == (found.low > 0)


def test_the_dependence_of_two_correlations_matches_a_simulation():
    matrix = np.array([[1, 0.2, 0.7, 0.5], [0.2, 1, 0.1, 0.4], [0.7, 0.1, 1, 0.6], [0.5, 0.4, 0.6, 1]])
    samples = np.random.default_rng(0).multivariate_normal(np.zeros(4), matrix, (3000, 100))
    z = reference.zscore(samples, axis=1)
    estimates = (z[..., :2] * z[..., 2:]).mean(axis=1)
    assert _dependence(matrix) == pytest.approx(np.corrcoef(estimates.T), abs=0.04)


def test_repeating_a_gap_adds_no_certainty_and_no_gap_has_p_1():
    target, a, b = np.random.default_rng(1).normal(size=(3, 10))
    assert astuple(mean_correlation_gap([(target, a, b)] * 3)) == pytest.approx(astuple(correlation_gap(target, a, b)))
    same = correlation_gap(target, a, a)
    assert (same.value, same.p) == (pytest.approx(0), 1)
