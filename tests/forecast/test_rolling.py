"""Calibration origins, `update` and `backtest`."""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor

from skpi import NeuralForecaster, TrendForecaster, backtest
from skpi.forecast import _windows
from tests.forecast.series import (
    ar1,
    covered,
    every_kind,
    linear,
    quick,
    seasonal,
    stacked,
    widths,
)


@every_kind
@pytest.mark.parametrize("refit", [False, True])
def test_changing_future_values_cannot_change_a_forecast(kind, refit):
    X, y = stacked({"a": seasonal(120), "b": seasonal(120, seed=1)})
    changed = np.where(X["t"] > 108, -1000 * y, y)
    forecaster = quick(kind, time_col="t", series_col="id")
    first, second = (
        backtest(forecaster, X, values, n_origins=3, step=5, refit=refit)
        .predictions.drop(columns="y")
        .set_index("origin")
        for values in (y, changed)
    )
    assert_frame_equal(first.loc[[103, 108]], second.loc[[103, 108]], check_exact=True)
    assert (first.loc[113, "yhat"] != second.loc[113, "yhat"]).all()


@every_kind
def test_calibration_uses_only_the_past(kind):
    y = seasonal(300)
    changed = np.r_[y[:280], y[280:] + 3]
    first, second = (
        quick(kind, season_length=12).fit(None, values).calibration_.errors
        for values in (y, changed)
    )
    targets = first.origins[:, None] + np.arange(1, first.scores.shape[1] + 1)
    assert (targets < 280).sum() > 100
    assert_allclose(
        first.scores[targets < 280], second.scores[targets < 280], atol=1e-4
    )
    assert (first.scores[targets == 280] < second.scores[targets == 280]).all()


@every_kind
def test_calibration_origins_cover_every_phase_at_every_step(kind):
    errors = quick(kind, 24).fit(None, seasonal(4000, period=24)).calibration_.errors
    for scores in errors.scores.T:
        assert len(set(errors.origins[~np.isnan(scores)] % 24)) == 24


def test_calibration_repairs_each_step_of_a_wrong_model():
    # Single innovations make the paths of this smooth series far too narrow.
    forecaster = NeuralForecaster(
        DummyRegressor(), 8, strategy="recursive", innovations="family", random_state=0
    )
    result = backtest(forecaster, None, ar1(5000, 0.8).cumsum(), n_origins=120, step=9)
    assert_allclose(result.by_step()["picp"], 0.9, atol=0.08)


@every_kind
def test_update_moves_the_origin_and_adapts_without_a_refit(kind):
    forecaster = quick(kind).fit(None, ar1(400, 0))
    model, before = forecaster.model_, forecaster.forecast()
    forecaster.update(None, 4 * ar1(600, 0, seed=1))
    after = forecaster.forecast()
    assert forecaster.model_ is model
    assert after["time"].tolist() == list(range(1000, 1006))

    assert 2.8 < widths(after).mean() / widths(before).mean() < 5.5


@pytest.mark.parametrize("forecaster", [NeuralForecaster(), TrendForecaster()])
def test_update_follows_a_shift_of_the_level(forecaster):
    forecaster.set_params(horizon=3, random_state=0).fit(None, ar1(400, 0))
    frame = forecaster.update(None, 8 + ar1(40, 0, seed=1)).forecast()
    assert_allclose(frame["yhat"], 8, atol=1.5)


def test_updates_one_by_one_equal_one_update():
    y = seasonal(220)
    at_once = linear().fit(None, y[:200])
    one_by_one = copy.deepcopy(at_once)
    for value in y[200:]:
        one_by_one.update(None, [value])
    assert_frame_equal(one_by_one.forecast(), at_once.update(None, y[200:]).forecast())


def test_update_refuses_the_past_and_takes_new_series():
    X, y = stacked({"a": seasonal(80), "new": seasonal(80, seed=1)})
    forecaster = linear(time_col="t", series_col="id").fit(X[:80], y[:80])
    before = forecaster.forecast()
    with pytest.raises(ValueError, match="time 79 of series 'a' is in the past"):
        forecaster.update(X[79:], y[79:])
    assert_frame_equal(forecaster.forecast(), before)
    frame = forecaster.update(X[80:], y[80:]).forecast()
    assert_allclose(frame["yhat"][6:], seasonal(86, noise=0)[80:], atol=3)


def test_backtest_equals_a_loop_by_hand():
    y = pd.Series(seasonal(100), pd.date_range("2020-01-01", periods=100, freq="MS"))
    forecaster = linear(3)
    result = backtest(
        forecaster, None, y[::-1], n_origins=2, step=4, confidence_level=0.8
    )
    assert not hasattr(forecaster, "model_")
    frames = [forecaster.fit(None, y[:93]).forecast(confidence_level=0.8)]
    frames.append(forecaster.update(None, y[93:97]).forecast(confidence_level=0.8))
    rows, shared = (
        result.predictions,
        ["time", "yhat", "observed_lower", "observed_upper"],
    )
    assert_frame_equal(rows[shared], pd.concat(frames, ignore_index=True)[shared])
    assert_array_equal(rows["origin"], y.index[[92, 96]].repeat(3))
    assert_array_equal(rows["y"], y[rows["time"]])

    by_step = result.by_step()
    assert by_step.index.tolist() == [1, 2, 3]
    assert_allclose(by_step["picp"], covered(rows).groupby(rows["step"]).mean())
    assert_allclose(by_step["mpiw"], widths(rows).reshape(2, 3).mean(axis=0))


def test_backtest_says_when_origins_do_not_fit():
    with pytest.raises(ValueError, match="take the last 120 steps"):
        backtest(linear(), None, seasonal(100), n_origins=20)


def test_memory_does_not_grow_with_data_times_lags(monkeypatch):
    monkeypatch.setattr(_windows, "MOST_ROWS", 2000)
    y, n_lags = ar1(200_000, 0.5), 200
    tracemalloc.start()
    linear(1, lags=n_lags, strategy="recursive", n_paths=20).fit(None, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes * n_lags / 5
