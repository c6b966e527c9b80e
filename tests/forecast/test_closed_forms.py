"""Processes whose forecast distribution is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, poisson
from sklearn.linear_model import LinearRegression
from torch import nn

from skpi import EnsembleRegressor, LaplaceRegressor, NeuralForecaster
from skpi.forecast._paths import path_band
from tests.forecast.series import OBSERVED, ar1, linear, quick, stacked, widths
from tests.nets import small_net

Z = norm.ppf(0.95)


def ar1_widths(n_steps, phi=0.8):
    return 2 * Z * np.sqrt(np.cumsum(phi ** (2 * np.arange(n_steps))))


@pytest.mark.parametrize("innovations", ["family", "residuals", "blocks"])
def test_recursive_ar1(innovations):
    y = ar1(6000, 0.8)
    forecaster = NeuralForecaster(
        LinearRegression(),
        10,
        lags=1,
        strategy="recursive",
        innovations=innovations,
        n_paths=5000,
        random_state=0,
    ).fit(None, y)
    frame, paths = forecaster.forecast(), forecaster.sample_paths(n_paths=5000)
    assert_allclose(widths(frame), ar1_widths(10), rtol=0.1)
    assert_allclose(frame["yhat"], y[-1] * 0.8 ** np.arange(1, 11), atol=0.3)
    assert np.corrcoef(paths.T)[0, 1] == pytest.approx(0.625, abs=0.04)


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_default_network_on_ar1(strategy):
    forecaster = NeuralForecaster(horizon=5, strategy=strategy, random_state=0)
    forecaster.fit(None, ar1(4000, 0.8))
    assert_allclose(widths(forecaster.forecast()), ar1_widths(5), rtol=0.15)
    paths = forecaster.sample_paths(n_paths=4000)
    assert np.corrcoef(paths.T)[0, 1] == pytest.approx(0.625, abs=0.06)


@pytest.mark.parametrize(
    "estimator",
    [
        small_net(max_epochs=4),
        EnsembleRegressor(small_net(max_epochs=4), 3),
        LaplaceRegressor(small_net(max_epochs=4)),
        small_net(nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 1)), max_epochs=4),
    ],
    ids=["net", "ensemble", "laplace", "unstackable"],
)
def test_any_estimator_drives_paths_and_gives_a_band(estimator):
    forecaster = NeuralForecaster(
        estimator, 4, lags=2, strategy="recursive", random_state=0
    )
    frame = forecaster.fit(None, ar1(1500, 0.8)).forecast()
    assert_allclose(widths(frame), ar1_widths(4), rtol=0.2)
    band = frame["yhat_upper"] - frame["yhat_lower"]
    assert ((band > 0) & (band < 0.6 * widths(frame))).all()


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_random_walk_is_four_times_as_wide_at_step_16(strategy):
    forecaster = linear(16, strategy=strategy, n_paths=4000).fit(None, ar1(10_000, 1))
    width = widths(forecaster.forecast())
    assert width[15] / width[0] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_total_and_path_band_of_independent_steps(kind):
    forecaster = quick(kind, 7).fit(None, ar1(5000, 0))
    assert widths(forecaster.forecast_total()) / 2 == pytest.approx(4.35, rel=0.1)
    sidak = norm.ppf((1 + 0.9 ** (1 / 7)) / 2)
    band = forecaster.forecast(simultaneous=True)
    assert widths(band).mean() / 2 == pytest.approx(sidak, rel=0.1)


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_total_and_path_band_hold_on_fresh_random_walks(strategy):
    y = ar1(5000, 1)
    forecaster = linear(8, strategy=strategy).fit(None, y)
    futures = y[-1] + np.random.default_rng(1).normal(size=(5000, 8)).cumsum(axis=1)
    lower, upper = forecaster.forecast(simultaneous=True)[OBSERVED].to_numpy().T
    held = ((lower <= futures) & (futures <= upper)).all(axis=1)
    assert held.mean() == pytest.approx(0.9, abs=0.05)
    low, high = forecaster.forecast_total()[OBSERVED].iloc[0]
    totals = futures.sum(axis=1)
    assert np.mean((low <= totals) & (totals <= high)) == pytest.approx(0.9, abs=0.05)


def test_blocks_keep_the_dependence_that_the_model_missed():
    # One lag cannot see that the changes are themselves persistent.
    y = ar1(3000, 0.8).cumsum()

    def correlation_of_changes(innovations):
        forecaster = linear(12, lags=1, strategy="recursive", innovations=innovations)
        changes = np.diff(forecaster.fit(None, y).sample_paths(), axis=1)
        return np.corrcoef(changes[:, 7], changes[:, 8])[0, 1]

    assert correlation_of_changes("blocks") == pytest.approx(0.8, abs=0.1)
    assert correlation_of_changes("residuals") < 0.4


def test_recursive_paths_of_short_noisy_seasons_do_not_fan_out():
    rng = np.random.default_rng(0)
    profiles = np.tile(rng.normal(5, 0.5, (20, 12)), 4)
    y = np.exp(profiles + 0.2 * rng.normal(size=profiles.shape))
    forecaster = linear(18, strategy="recursive", time_col="t", series_col="id")
    frame = forecaster.fit(*stacked(dict(enumerate(y)))).forecast()
    log_width = np.diff(np.log(frame[OBSERVED])).reshape(20, 18)
    assert log_width[:, 12:].mean() == pytest.approx(2 * Z * 0.2, rel=0.5)


def test_a_band_around_counts_leaves_each_tail_its_own_share():
    paths = np.random.default_rng(0).poisson(1.2, (20_000, 14)).astype(float)
    expected = poisson(1.2).interval(0.9 ** (1 / 14))
    assert (path_band(paths, 0.9) == expected).all()
    paths = np.random.default_rng(0).poisson(0.3, (20_000, 3)).astype(float)
    assert (path_band(paths, 0.85)[:, 1] == 2).all()  # 1 would hold 89% of the paths


def test_the_logpdf_of_a_count_is_its_probability():
    forecaster = linear().fit(None, np.random.default_rng(0).poisson(2, 200))
    predicted = forecaster.predict_distribution(None)
    assert_allclose(np.exp(predicted.logpdf(2)), predicted.cdf(2) - predicted.cdf(1))
