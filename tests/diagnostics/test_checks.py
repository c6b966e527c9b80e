import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from skpi import ConformalRegressor
from skpi import diagnostics as d
from skpi.base import BaseIntervalRegressor
from skpi.distributions import Distribution
from tests.diagnostics.scenarios import linear


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_misses(n_misses, n_rows):
    return 5.0 * (np.arange(n_rows) < n_misses), np.tile([-1, 1], (n_rows, 1))


def test_coverage_is_scipys_binomial_test_at_the_tolerated_odds():
    check = d.coverage_test(*with_misses(40, 200), alternative="less")
    tolerated = 1.25 / (1.25 + 9)
    expected = stats.binomtest(40, 200, tolerated, alternative="greater")
    assert check.statistic == 0.8
    assert check.p_value == pytest.approx(expected.pvalue)


def test_a_small_calibration_excuses_a_shortfall():
    rows = with_misses(160, 1000)
    assert d.coverage_test(*rows).passed is False
    assert d.coverage_test(*rows, n_calibration=50).passed


def test_wide_intervals_fail_unless_the_outcomes_lie_on_their_bounds():
    y, interval = with_misses(5, 1000)
    assert d.coverage_test(y, interval).passed is False
    assert d.coverage_test(y, interval, alternative="less").passed
    y[-200:] = 1
    assert d.coverage_test(y, interval).passed


def test_a_high_level_needs_more_rows():
    assert d.coverage_test(*with_misses(1, 200), 0.99).passed is None
    assert d.coverage_test(*with_misses(5, 500), 0.99).passed


def test_coverage_by_group_agrees_with_pandas_and_scipy(rng):
    y, x = rng.normal(size=(2, 1000))
    x[:50] = np.nan
    table = d.coverage_by_group(y, [[-1, 1]] * 1000, pd.Series(x, name="x"), n_bins=2)
    groups = pd.Series(np.abs(y) <= 1).groupby(pd.qcut(x, 2), dropna=False)
    assert table.index.name == "x"
    assert table.index[-1] == "missing"
    assert_allclose(table["coverage"], groups.mean())
    expected = stats.binomtest(int(groups.sum().iloc[-1]), 50).proportion_ci()
    assert_allclose(table.loc["missing", ["coverage_low", "coverage_high"]], expected)


def test_a_column_of_mostly_zeros_keeps_them_apart(rng):
    x = rng.exponential(size=1000) * (rng.random(1000) < 0.08)
    table = d.coverage_by_group(x, [[0, 0]] * 1000, x)
    assert list(table["coverage"]) == [1, 0]


def test_pit_values_of_counts_are_uniform(rng):
    truth = stats.poisson(rng.uniform(0.2, 3, 3000))
    y = truth.rvs(random_state=rng)
    assert stats.kstest(d.pit_values(y, truth, 0), "uniform").pvalue > 0.01
    assert d.pit_test(y, truth).passed


def test_pit_finds_a_wrong_shape_that_covers_at_one_level(rng):
    y = rng.standard_t(1, 2000)
    normal = stats.norm(0, stats.t.ppf(0.95, 1) / stats.norm.ppf(0.95))
    assert d.coverage_test(y, [normal.interval(0.9)] * 2000).passed
    assert d.pit_test(y, normal).passed is False


def test_lasting_errors_fail_the_order_tests_only_within_their_series(rng):
    errors = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(2, 1000)))
    y, series = errors.T.ravel(), np.tile([0, 1], 1000)
    interval = [[-1.645, 1.645]] * 2000
    assert d.independence_test(y, interval).passed
    assert d.autocorrelation_test(y, 0 * y).passed
    assert d.independence_test(y, interval, series=series).passed is False
    check = d.autocorrelation_test(y, 0 * y, series=series)
    assert check.passed is False
    assert check.statistic == pytest.approx(0.8, abs=0.03)


def test_drift_is_located(rng):
    y = rng.normal(size=2000) + 2 * (np.arange(2000) >= 1400)
    check = d.drift_test(y, 0 * y, [[-2, 2]] * 2000)
    assert "70% of the way" in check.finding
    assert "mean of the errors rises" in check.finding


def test_growing_noise_is_no_drift_if_the_intervals_follow_it(rng):
    scale = np.linspace(1, 5, 2000)
    y = scale * rng.normal(size=2000)
    assert d.drift_test(y, 0 * y, scale[:, None] * [-2, 2]).passed


def test_the_slope_is_that_of_least_squares(rng):
    y_pred, noise = rng.normal(size=(2, 300))
    expected = stats.linregress(y_pred, y_pred + noise).slope
    assert d.slope_test(y_pred + noise, y_pred).statistic == pytest.approx(expected)


def test_informative_widths_count_as_skill(rng):
    scale = rng.uniform(0.1, 3, 2000)
    y = scale * rng.normal(size=2000)
    assert d.skill_test(y, 0 * y, 1.645 * scale[:, None] * [-1, 1]).passed
    assert d.skill_test(y, 0 * y, [np.quantile(y, [0.05, 0.95])] * 2000).passed is False


class FixedWidth(BaseIntervalRegressor):
    def __init__(self, std=1.0, confidence_level=0.9, bounds=None, random_state=None):
        self.std = std
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state

    def _fit(self, sample, rng):
        self.line_ = LinearRegression().fit(sample.X, sample.y)

    def _distribution(self, X):
        return Distribution.normal(self.line_.predict(X), self.std)


def test_added_noise_doubles_the_width_of_a_sound_model(rng):
    model = ConformalRegressor(LinearRegression())
    check = d.added_noise_test(model, *linear(rng, 2000), random_state=0)
    assert check.passed
    assert check.statistic == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("std", [1.0, 10.0])
def test_added_noise_fails_a_fixed_width_even_if_it_covers(std, rng):
    check = d.added_noise_test(FixedWidth(std), *linear(rng, 1000), random_state=0)
    assert check.passed is False


def test_added_noise_refuses_a_frozen_model(rng):
    X, y = linear(rng, 100)
    with pytest.raises(ValueError, match="frozen"):
        d.added_noise_test(FrozenEstimator(FixedWidth().fit(X, y)), X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.bias_test([1, 2], [1, 2, 3]), "inconsistent"),
        (lambda: d.bias_test([[1, 2]], [[1, 2]]), "one output at a time"),
        (lambda: d.slope_test([1, np.nan], [1, 2]), "y_true contains NaN"),
        (lambda: d.coverage_test([1], [[2, 0]]), "lower bound above"),
        (lambda: d.coverage_test([1], [[[0, 0], [2, 2]]]), "several levels"),
        (lambda: d.coverage_test([1], [[0, 2]], 95), "Did you mean 0.95"),
        (lambda: d.input_dependence_test([1], [1], [[1], [2]]), "X has 2 rows"),
        (lambda: d.pit_test([1, 2], stats.norm([0, 0, 0])), "distribution has"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
