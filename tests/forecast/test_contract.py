"""Forecasters behave like every other skpi estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skpi import NeuralForecaster, TrendForecaster, predict_interval
from skpi.metrics import interval_scorer
from tests.forecast.series import OBSERVED, linear, quick, seasonal, stacked, widths

X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=156)})
Y = seasonal(156, period=7)
FUTURE = X[150:]


@pytest.fixture(scope="module", params=["direct", "recursive", "trend"])
def fitted(request):
    forecaster = NeuralForecaster(horizon=6, strategy=request.param)
    if request.param == "trend":
        forecaster = TrendForecaster(6, use_laplace=True)
    return forecaster.set_params(time_col="day", random_state=0).fit(X[:150], Y[:150])


def test_predict_and_forecast_agree(fitted):
    frame, (yhat, interval) = fitted.forecast(), fitted.predict(FUTURE, True)
    assert frame.columns[:6].tolist() == [
        *["day", "yhat", "yhat_lower", "yhat_upper"],
        *OBSERVED,
    ]
    assert_array_equal(fitted.predict(FUTURE), yhat)
    assert_array_equal(frame["yhat"], yhat)
    assert_array_equal(frame[OBSERVED], interval)
    band = fitted.predict(FUTURE, True, kind="confidence")[1]
    assert_array_equal(frame[["yhat_lower", "yhat_upper"]], band)
    order = ["observed_lower", "yhat_lower", "yhat", "yhat_upper", "observed_upper"]
    assert (np.diff(frame[order]) >= 0).all()


def test_levels_nest_and_match_the_distribution_and_the_paths(fitted):
    interval = fitted.predict(FUTURE, True, [0.95, 0.5, 0.8])[1]
    assert interval.shape == (6, 2, 3)
    assert (np.diff(np.diff(interval, axis=1)[:, 0, [1, 2, 0]]) > 0).all()
    distribution = fitted.predict_distribution(FUTURE)
    assert_allclose(distribution.cdf(interval[:, 1, 2]), 0.9)
    assert_allclose(fitted.predict(FUTURE, return_std=True)[1], distribution.std())
    paths = fitted.sample_paths(FUTURE, 4000)
    inside = (interval[:, 0, 2] <= paths) & (paths <= interval[:, 1, 2])
    assert_allclose(inside.mean(axis=0), 0.8, atol=0.04)
    assert fitted.sample_paths(n_paths=1, horizon=2).shape == (1, 2)


def test_clone_and_pickle_repeat_the_forecast(fitted):
    frame = fitted.forecast()
    assert_frame_equal(pickle.loads(pickle.dumps(fitted)).forecast(), frame)
    with pytest.raises(NotFittedError):
        clone(fitted).forecast()
    assert_frame_equal(clone(fitted).fit(X[:150], Y[:150]).forecast(), frame)


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_bounds_limit_intervals_and_paths(kind):
    forecaster = quick(kind, bounds=(52, 60)).fit(None, Y.clip(52, 60))
    for values in (forecaster.forecast()[OBSERVED], forecaster.sample_paths()):
        assert (np.min(values), np.max(values)) == (52, 60)


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_weightless_values_are_not_learned_from(kind):
    y, weight = seasonal(400), np.ones(400)
    noisy = y.copy()
    noisy[300:340] += 6 * np.random.default_rng(0).normal(size=40)
    weight[300:340] = 0
    frames = [
        quick(kind).fit(None, noisy, sample_weight=w).forecast()
        for w in (None, weight, weight + 1e-9)
    ]
    assert widths(frames[1]).mean() < 0.9 * widths(frames[0]).mean()
    assert_allclose(frames[2][OBSERVED], frames[1][OBSERVED], rtol=1e-3)


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_search_over_time_picks_what_learns_the_season(kind):
    search = GridSearchCV(
        quick(kind, time_col="day", season_length=None),
        {"season_length": [None, 7]}
        if kind == "trend"
        else {"estimator__alpha": [1e9, 1]},
        cv=TimeSeriesSplit(2, test_size=6),
        scoring=interval_scorer("interval_score"),
        error_score="raise",
    ).fit(X[:150], Y[:150])
    assert search.best_index_ == 1
    assert predict_interval(search, FUTURE)[1].shape == (6, 2)


def test_a_single_point_model_has_no_band():
    forecaster = NeuralForecaster(Ridge(), 3, n_estimators=1).fit(None, Y)
    frame = forecaster.forecast()
    assert_array_equal(frame["yhat_lower"], frame["yhat"])
    with pytest.raises(ValueError, match="needs model uncertainty"):
        forecaster.predict([156], True, kind="confidence")


def test_only_recursion_goes_beyond_the_horizon():
    assert len(linear(strategy="recursive").fit(None, Y).forecast(horizon=30)) == 30
    with pytest.raises(ValueError, match="beyond horizon=6"):
        linear().fit(None, Y).forecast(horizon=30)


@pytest.mark.parametrize("kind", ["direct", "recursive"])
def test_paths_of_different_series_are_independent(kind):
    forecaster = quick(kind, 1, time_col="t", series_col="id")
    forecaster.fit(*stacked({"a": Y, "b": Y}))
    assert abs(np.corrcoef(forecaster.sample_paths().T)[0, 1]) < 0.1
    assert forecaster.forecast_total()["id"].tolist() == ["a", "b"]


def test_arrays_with_columns_by_position():
    table = np.column_stack([np.tile(np.arange(156), 2), np.repeat([1, 2], 156)])
    forecaster = linear(time_col=0, series_col=1).fit(table, np.r_[Y, Y + 100])
    yhat = forecaster.predict(np.array([[156, 2], [156, 1]]))
    assert yhat[0] - yhat[1] == pytest.approx(100, abs=2)
