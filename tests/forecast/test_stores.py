"""Daily sales of stores that differ in size, open late and close on some days."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.stats import norm

from skpi import NeuralForecaster, backtest
from tests.forecast.series import (
    OBSERVED,
    ar1,
    every_kind,
    linear,
    quick,
    seasonal,
    stacked,
    widths,
)

pytestmark = pytest.mark.filterwarnings("error")


def test_two_columns_name_a_series_as_their_join_would():
    X, y = stacked({key: seasonal(60, seed=int(key[1])) for key in ["a1", "a2", "b3"]})
    split = X[["t"]].assign(
        store=X["id"].str[0], item=X["id"].str[1].astype(int) % 2 * -1
    )
    joined = linear(time_col="t", series_col="id")
    paired = linear(time_col="t", series_col=["store", "item"])
    frame = paired.fit(split, y).forecast()
    assert frame.columns[:3].tolist() == ["t", "store", "item"]
    assert_frame_equal(frame[OBSERVED], joined.fit(X, y).forecast()[OBSERVED])
    assert_allclose(paired.predict(frame[["t", "store", "item"]]), frame["yhat"])
    totals = paired.forecast_total()
    assert totals[["store", "item"]].values.tolist() == [["a", -1], ["a", 0], ["b", -1]]
    assert_frame_equal(
        backtest(paired, split.set_index(["store", "item"]), y, n_origins=2).by_step(),
        backtest(joined, X, y, n_origins=2).by_step(),
    )


@every_kind
def test_closed_days_are_zero_and_leave_the_open_days_alone(kind):
    X = pd.DataFrame({"open": np.random.default_rng(0).random(206) > 0.05})
    X.loc[197:, "open"] = [True, False, False, True, False, True, True, True, False]
    y = np.where(X["open"], seasonal(206), 0)
    forecaster = quick(kind).fit(X[:200], y[:200])
    frame, is_open = forecaster.forecast(X[200:]), X["open"][200:].to_numpy()
    assert frame["time"].tolist() == list(range(200, 206))
    assert_array_equal(
        frame.loc[~is_open].filter(regex="^(yhat|observed)(_.....)?$"), 0
    )
    assert_array_equal(forecaster.sample_paths(X[200:])[:, ~is_open], 0)
    assert_allclose(
        frame["yhat"][is_open], seasonal(206, noise=0)[200:][is_open], atol=2
    )
    assert_allclose(widths(frame)[is_open], 3.29, rtol=0.5)
    assert_array_equal(forecaster.history_["y"], y[:200])


def test_a_few_zeros_of_a_slow_seller_are_no_closure():
    y = np.random.default_rng(0).poisson(0.5, 200)
    X = pd.DataFrame({"rain": np.isin(range(200), np.flatnonzero(y == 0)[:5])})
    frame = linear().fit(X, y).forecast(pd.DataFrame({"rain": [True]}))
    assert frame["observed_upper"].item() >= 1


def test_a_series_that_ends_early_reaches_as_far_as_the_others():
    X, y = stacked({"early": ar1(2000, 1), "late": ar1(2012, 1, seed=1)})
    forecaster = linear(4, time_col="t", series_col="id").fit(X, y)
    future = pd.DataFrame({"t": range(2012, 2016), "id": "early"})
    walk = 2 * norm.ppf(0.95) * np.sqrt(range(13, 17))
    assert_allclose(widths(forecaster.forecast(future)), walk, rtol=0.25)
    assert np.corrcoef(forecaster.sample_paths(future).T)[2, 3] > 0.7
    with pytest.raises(ValueError, match="Step 5 is beyond horizon=4"):
        forecaster.forecast(future.assign(t=future["t"] + 1))


def test_slow_sellers_are_forecast_at_their_rate():
    sales = np.random.default_rng(0).poisson(0.12, (12, 300))
    forecaster = NeuralForecaster(
        horizon=3, time_col="t", series_col="id", random_state=0
    )
    forecaster.fit(*stacked(dict(enumerate(sales))))
    assert forecaster.forecast()["yhat"].mean() == pytest.approx(0.12, rel=0.2)
    assert forecaster.sample_paths().mean() == pytest.approx(0.12, rel=0.2)


@every_kind
def test_zeros_before_the_opening_change_nothing(kind):
    sales = np.random.default_rng(0).poisson(40, 80)
    padded = quick(kind).fit(None, np.r_[np.zeros(100), sales])
    alone = quick(kind).fit(None, pd.Series(sales, range(100, 180)))
    assert_frame_equal(padded.forecast(), alone.forecast())
    assert len(padded.history_) == 180


@pytest.mark.parametrize("in_fit", [True, False])
def test_a_new_store_borrows_the_week_of_a_similar_one(in_fit):
    rng = np.random.default_rng(0)
    week = np.resize([1, 1, 1, 1, 1, 2, 3], 147)
    rates = {"tiny": 0.1 * week[::-1], "large": 400 * week, "new": 300 * week}
    X, y = stacked({name: rng.poisson(each[:140]) for name, each in rates.items()})
    old, new = X["id"] != "new", (X["id"] == "new") & (X["t"] >= 136)
    forecaster = quick("trend", 7, time_col="t", series_col="id")
    forecaster.fit(X[old | new & in_fit], y[old | new & in_fit])
    if not in_fit:
        forecaster.update(X[new], y[new])
    frame = forecaster.forecast().query("id == 'new'")
    assert_allclose(frame["yhat"], rates["new"][140:], rtol=0.12)
    lower, upper = frame[OBSERVED].to_numpy().T
    fresh = rng.poisson(rates["new"][140:], (500, 7))
    assert np.mean((lower <= fresh) & (fresh <= upper)) > 0.85
    assert (widths(frame) < 0.8 * frame["yhat"]).all()


def test_each_store_has_its_own_response_to_an_offer():
    rng = np.random.default_rng(0)
    X, noise = stacked({name: rng.normal(size=402) for name in ("up", "down")})
    X["offer"] = (rng.random(len(X)) < 0.2) | (X["t"] == 401)
    truth = 50 + np.where(X["id"] == "up", 4, -4) * X["offer"]
    past = X["t"] < 400
    forecaster = linear(2, time_col="t", series_col="id")
    yhat = forecaster.fit(X[past], (truth + noise)[past]).predict(X[~past])
    assert_allclose(yhat, truth[~past], atol=1)


def test_trend_of_a_store_that_stopped_selling():
    sales = np.r_[np.random.default_rng(0).poisson(500, 100), np.zeros(150)]
    frame = quick("trend", 14, season_length=7).fit(None, sales).forecast()
    assert frame["observed_upper"].max() <= 1


def test_rare_large_events_make_no_season_and_keep_their_size():
    X = pd.DataFrame({"fair": np.isin(range(400), [20, 55, 170, 200, 260, 333, 380])})
    sales = X["fair"] * np.random.default_rng(0).poisson(100, 400)
    forecaster = quick("trend", 2).fit(X, sales)
    assert forecaster.season_lengths_ == []
    yhat = forecaster.predict(pd.DataFrame({"fair": [False, True]}))
    assert_allclose(yhat, [0, 100], rtol=0.3, atol=0.1)
