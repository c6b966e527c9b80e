"""Scales, trends, exact series, counts and short histories."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skpi import NeuralForecaster, NeuralRegressor, TrendForecaster, backtest
from tests.forecast.series import (
    OBSERVED,
    ar1,
    covered,
    every_kind,
    linear,
    quick,
    seasonal,
    stacked,
    widths,
)

pytestmark = pytest.mark.filterwarnings("error")


def default(kind, horizon=6, **params):
    if kind == "trend":
        return TrendForecaster(horizon, random_state=0, **params)
    return NeuralForecaster(None, horizon, strategy=kind, random_state=0, **params)


@every_kind
def test_series_of_different_scales_and_lengths_are_each_covered(kind):
    X, y = stacked({"small": seasonal(900), "large": 1000 * seasonal(500, seed=1)})
    X["t"] += 400 * (X["id"] == "large")
    forecaster = default(kind, time_col="t", series_col="id")
    rows = backtest(forecaster, X, y, n_origins=30, step=7).predictions
    # With 180 outcomes for each series, coverage varies by 0.035 from seed to seed.
    assert_allclose(covered(rows).groupby(rows["series"]).mean(), 0.9, atol=0.095)
    width = pd.Series(widths(rows)).groupby(rows["series"]).mean()
    assert_allclose(width[["small", "large"]], [3.29, 3290], rtol=0.35)


@every_kind
def test_trend_and_growing_season_extrapolate(kind):
    steps = np.arange(156)
    truth = 100 * np.exp(0.012 * steps) * (1 + 0.25 * np.sin(np.pi * steps / 6))
    y = truth * np.exp(0.02 * np.random.default_rng(0).normal(size=156))
    yhat = default(kind, 12).fit(None, y[:144]).forecast()["yhat"]
    assert_allclose(yhat, truth[144:], rtol=0.06)
    assert yhat.max() > 1.08 * y[:144].max()


@every_kind
@pytest.mark.parametrize(("start", "slope"), [(0, 0), (5, 0), (3, 2), (100.5, -0.3)])
def test_exact_line_has_no_width(kind, start, slope):
    line = start + slope * np.arange(86)
    frame = default(kind).fit(None, line[:80]).forecast()
    assert_allclose(frame[["yhat", *OBSERVED]].T, np.tile(line[80:], (3, 1)), atol=0.02)


@every_kind
def test_counts_stay_whole_and_not_negative(kind):
    rng = np.random.default_rng(0)
    rates = np.tile([0.1, 0.3, 0.3, 0.5, 1, 4, 2], 61)
    forecaster = default(kind, 7).fit(None, rng.poisson(rates[:-7]))
    frame, paths = forecaster.forecast(), forecaster.sample_paths()
    for values in (frame[OBSERVED].to_numpy(), paths):
        assert values.min() == 0
        assert (values % 1 == 0).all()
    assert_allclose(frame["yhat"], rates[-7:], rtol=0.3, atol=0.4)
    fresh = rng.poisson(rates[-7:], size=(2000, 7))
    lower, upper = frame[OBSERVED].to_numpy().T
    assert 0.9 <= np.mean((lower <= fresh) & (fresh <= upper)) < 0.995


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_a_negative_value_frees_only_its_own_series(kind):
    sales = np.random.default_rng(0).poisson(0.7, (2, 150))
    sales[1, 20] = -1
    forecaster = quick(kind, time_col="t", series_col="id", confidence_level=0.999)
    forecaster.fit(*stacked({"a": sales[0], "b": sales[1]}))
    assert forecaster.sample_paths()[:, :6].min().round(9) == 0
    lowest = forecaster.forecast().groupby("id")["observed_lower"].min()
    assert lowest["a"].round(9) == 0 > lowest["b"]


def test_values_that_pile_up_on_the_bounds():
    y = np.clip(1 + ar1(1500, 0.7), 0, 2.5)
    forecaster = default("direct", 4, bounds=(0, 2.5), confidence_level=0.5)
    rows = backtest(forecaster, None, y, n_origins=60).predictions
    assert rows[OBSERVED].min(axis=None) == 0
    assert rows[OBSERVED].max(axis=None) == 2.5
    inside = rows[(rows["observed_lower"] > 0) & (rows["observed_upper"] < 2.5)]
    assert covered(inside).mean() == pytest.approx(0.5, abs=0.12)


@every_kind
def test_known_covariates_are_used(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"offer": rng.choice(["none", "big"], 806, p=[0.7, 0.3])})
    X.loc[800:, "offer"] = ["big", "none", "none", "big", "big", "none"]
    truth = 20 + 10 * (X["offer"] == "big").to_numpy()
    y = truth + rng.normal(size=806)
    frame = default(kind).fit(X[:800], y[:800]).forecast(X[800:])
    assert_allclose(frame["yhat"], truth[800:], atol=1.5)
    assert widths(frame).mean() < 5


@every_kind
def test_auto_shrinks_to_a_short_series(kind):
    y = pd.Series(seasonal(12), pd.period_range("2020-01", periods=12, freq="M"))
    forecaster = default(kind).fit(None, y)
    assert forecaster.season_lengths_ == []
    assert (widths(forecaster.forecast()) > 1).all()
    assert np.isfinite(forecaster.sample_paths()).all()


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_a_new_series_beside_long_ones(strategy):
    X, y = stacked({"long": seasonal(200), "two": [50.5, 52], "one": [48.5]})
    forecaster = linear(strategy=strategy, time_col="t", series_col="id").fit(X, y)
    frame = forecaster.forecast()
    assert frame["yhat"].between(20, 90).all()
    assert (widths(frame) > 1).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lags": 30}, "at least 46 steps, but the longest has 40"),
        ({"season_length": 24}, "at least 46 steps, but the longest has 40"),
        ({"horizon": 40}, "at least 44 values, but the longest has 40"),
        ({"lags": [0, 1]}, "lags must be"),
        ({"season_length": "weekly"}, "season_length must be"),
        ({"time_col": ["a", "b"]}, "must name one column"),
        ({"strategy": "both"}, "strategy must be"),
        ({"estimator": NeuralRegressor(family="poisson")}, "handles counts"),
    ],
)
def test_settings_that_cannot_work_are_explained(params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        linear().set_params(**params).fit(None, seasonal(40))


@pytest.mark.parametrize("periods", [[], [7], [10], [52], [24, 168]])
def test_seasons_are_found_without_dates(periods):
    y = ar1(1500, 0.5)
    for period in periods:
        y += np.resize(np.random.default_rng(period).normal(size=period), 1500)
    assert linear(1).fit(None, y).season_lengths_ == periods


def test_scaling_y_scales_the_forecast():
    y = seasonal(150)
    frames = [
        linear().fit(None, k * y).forecast()[OBSERVED] / k for k in (1, 1e9, 1e-9)
    ]
    assert_allclose(frames[1], frames[0], rtol=1e-4)
    assert_allclose(frames[2], frames[0], rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_recursion_on_a_dozen_values_stays_near_them(seed):
    X, y = stacked({"a": seasonal(12, seed=seed), "b": seasonal(5)})
    forecaster = linear(1, strategy="recursive", time_col="t", series_col="id")
    frame = forecaster.fit(X, y).forecast()
    assert_allclose(frame[OBSERVED], 50, atol=25)


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_one_value_long_before_the_others(strategy):
    y = pd.Series(50 + ar1(31, 0), np.r_[0, 370:400])
    frame = linear(2, strategy=strategy).fit(None, y).forecast()
    assert_allclose(frame["yhat"], 50, atol=2)
