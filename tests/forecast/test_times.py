"""Frequencies, orders, gaps and mistakes in the times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from tests.forecast.series import linear, quick, seasonal, stacked, widths

BERLIN = "Europe/Berlin"


@pytest.mark.parametrize(
    ("times", "season"),
    [
        (pd.date_range("2020-01-01", periods=66, freq="MS"), 12),
        (pd.date_range("2020-01-01", periods=66, freq="ME"), 12),
        (pd.date_range("2020-01-01", periods=66, freq="BME"), 12),
        (pd.date_range("2020-01-15", periods=66, freq=pd.DateOffset(months=1)), 12),
        (pd.date_range("2000-01-01", periods=66, freq="QE"), 4),
        (pd.date_range("1950-01-01", periods=66, freq="YS"), None),
        (pd.date_range("2020-01-01", periods=66, freq="B"), 5),
        (pd.bdate_range("2020-01-01", periods=66, freq="C", weekmask="1111110"), 6),
        (pd.date_range("2020-01-01", periods=66, freq="W-TUE"), None),
        (pd.date_range("2021-03-25 12:00", periods=66, freq="h", tz=BERLIN), 24),
        (pd.date_range("2021-10-29", periods=66, freq="h", tz=BERLIN), 24),
        (pd.date_range("2021-01-25", periods=66, freq="D", tz=BERLIN), 7),
        (pd.date_range("2020-01-01", periods=66, freq="90s"), None),
        (pd.period_range("2020-01", periods=66, freq="M"), 12),
        (pd.period_range("2020-01-01", periods=66, freq="D"), 7),
        (pd.Index(np.arange(1900, 2230, 5)), None),
    ],
    ids=lambda value: str(getattr(value, "freqstr", "")),
)
def test_frequency_is_found_and_continued(times, season):
    y = pd.Series(np.random.default_rng(0).normal(size=60), times[:60])
    forecaster = linear().fit(None, y.drop(times[[7, 20]]))
    assert forecaster.forecast()["time"].tolist() == times[60:].tolist()
    assert forecaster.season_lengths_ == ([] if season is None else [season])
    assert_allclose(forecaster.predict(times[60:]), forecaster.forecast()["yhat"])


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y"])
def test_dates_as_text(pattern):
    days = pd.date_range("2020-01-01", periods=66)
    X = pd.DataFrame({"day": days[:60].strftime(pattern)})
    frame = linear(time_col="day").fit(X, seasonal(60)).forecast()
    assert frame["day"].tolist() == days[60:].tolist()


def test_day_and_month_that_could_be_swapped_are_refused():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=60, freq="MS")})
    with pytest.raises(ValueError, match="day and the month could be swapped"):
        linear(time_col="day").fit(X.map(lambda d: f"{d:%m/%d/%Y}"), seasonal(60))


def test_a_date_column_is_found_without_time_col():
    days = pd.date_range("2020-01-01", periods=66)
    forecaster = linear().fit(pd.DataFrame({"ds": days[:60]}), seasonal(60))
    frame = forecaster.forecast()
    assert frame["time"].tolist() == days[60:].tolist()
    assert_allclose(forecaster.predict(pd.DataFrame({"ds": days[60:]})), frame["yhat"])


def test_series_may_be_on_different_weekdays():
    mondays = pd.date_range("2020-01-06", periods=41, freq="7D")
    fridays = mondays + pd.Timedelta(days=4)
    X = pd.DataFrame({"t": [*mondays[:40], *fridays[:40]], "id": np.repeat([1, 2], 40)})
    frame = linear(1, time_col="t", series_col="id").fit(X, seasonal(80)).forecast()
    assert frame["t"].tolist() == [mondays[40], fridays[40]]


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_order_of_rows_does_not_matter(kind):
    X, y = stacked({"b": seasonal(70), "a": seasonal(50, seed=1)})
    mixed = np.random.default_rng(0).permutation(len(y))
    forecaster = quick(kind, time_col="t", series_col="id")
    frame = forecaster.fit(X, y).forecast()
    assert_frame_equal(forecaster.fit(X.iloc[mixed], y[mixed]).forecast(), frame)
    rows = [9, 0, 7, 3]
    yhat, interval = forecaster.predict(frame[["t", "id"]].iloc[rows], True)
    assert_allclose(yhat, frame["yhat"][rows], rtol=1e-6)
    assert_allclose(interval[:, 1], frame["observed_upper"][rows], rtol=1e-6)


@pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])
def test_lags_do_not_slide_across_gaps(kind):
    truth = pd.Series(seasonal(306, noise=0.2))
    kept = np.random.default_rng(0).random(300) > 0.1
    kept[[290, 291, 292, 296]], kept[[0, 299]] = False, True
    frame = quick(kind).fit(None, truth[:300][kept]).forecast()
    assert_allclose(frame["yhat"], truth[300:], atol=1.5)
    assert widths(frame).max() < 5
    assert_frame_equal(quick(kind).fit(None, truth[:300].where(kept)).forecast(), frame)


def test_history_lists_the_observations():
    y = pd.Series(seasonal(40)).mask(np.arange(40) == 5)
    history = linear().fit(None, y[::-1]).history_
    assert history.columns.tolist() == ["time", "series", "y"]
    assert_array_equal(history["time"], y.dropna().index)
    assert_array_equal(history["y"], y.dropna())


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([*range(39), 17], "time 17 is repeated. Drop or average .* series_col"),
        ([*range(0, 390, 10), 393], "no regular frequency: see the step from 380"),
        ([*range(39), None], "time is missing in row 39"),
        ([*range(39), 39.5], "whole numbers, got 39.5"),
        ([*range(39), 20240101], "Check the times for a slip"),
        (["soon"] * 40, "cannot be read as dates"),
    ],
)
@pytest.mark.filterwarnings("ignore:Could not infer format")
def test_bad_times_are_named(times, message):
    with pytest.raises(ValueError, match=message):
        linear(time_col="t").fit(pd.DataFrame({"t": times}), seasonal(40))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"t": 30, "id": "a", "price": 1}, "time 30 of series 'a' is in the past"),
        ({"t": 50, "id": "z", "price": 1}, "series 'z' is unknown"),
        ({"t": 50, "id": "a"}, r"covariates \['price'\] are missing"),
        ({"t": 50, "id": "a", "price": np.nan}, "covariate 'price' is missing"),
        ({"t": 56, "id": "a", "price": 1}, "Step 7 is beyond horizon=6"),
        ({"id": "a", "price": 1}, "time_col='t' is not a column"),
        ({"t": "2020-01-01", "id": "a", "price": 1}, "in fit it was int64"),
    ],
)
def test_bad_future_rows_are_named(row, message):
    X, y = stacked({"a": seasonal(50)})
    forecaster = linear(time_col="t", series_col="id").fit(X.assign(price=X.t % 3), y)
    with pytest.raises(ValueError, match=message):
        forecaster.predict(pd.DataFrame([row]))
