import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline

import skpi
from skpi import plot
from skpi.metrics import picp, pinaw

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
y = (X["a"] + X["b"] + rng.normal(size=400)).rename("price")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    ensemble = skpi.EnsembleRegressor(LinearRegression(), 5)
    return make_pipeline(skpi.ConformalRegressor(ensemble, random_state=0)).fit(X, y)


@pytest.fixture(scope="module")
def forecaster():
    times = pd.date_range("2024-03-01", periods=120, freq="D", tz="Europe/Berlin")
    frame = pd.DataFrame({"day": times.repeat(2), "shop": ["a", "b"] * 120})
    values = np.random.default_rng(0).normal([0, 100], 1, size=(120, 2)).ravel()
    return skpi.NeuralForecaster(
        Ridge(), horizon=4, time_col="day", series_col="shop"
    ).fit(frame, values)


def drawn(display, label):
    """Return the artist whose label starts so, once the figure has been rendered."""
    display.figure_.canvas.draw()
    artists = [*display.ax_.collections, *display.ax_.lines, *display.ax_.containers]
    (artist,) = (each for each in artists if each.get_label().startswith(label))
    return artist


def test_the_marked_rows_are_the_misses(model):
    display = plot.IntervalDisplay.from_estimator(model, X, y, feature="b")
    lower, upper = skpi.predict_interval(model, X)[1].T
    missed = np.column_stack([X["b"], y])[(y < lower) | (y > upper)]
    assert_allclose(
        drawn(display, "missed").get_offsets(), missed[missed[:, 0].argsort()]
    )
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("b", "price")
    assert isinstance(drawn(display, "90% interval"), LineCollection)


def test_rows_are_sorted_by_prediction_and_the_band_lies_inside(model):
    display = plot.IntervalDisplay.from_estimator(model, X, band=True)
    assert_allclose(drawn(display, "prediction").get_ydata(), np.sort(model.predict(X)))
    outer, inner = drawn(display, "90% interval"), drawn(display, "90% band")
    assert isinstance(outer, PolyCollection)
    heights = [np.ptp(each.get_paths()[0].vertices[:, 1]) for each in (inner, outer)]
    assert heights[0] < heights[1]


def test_the_legend_counts_rows_that_are_not_drawn(model):
    display = plot.IntervalDisplay.from_estimator(model, X, y, subsample=50)
    assert len(drawn(display, "prediction").get_ydata()) == 50
    assert drawn(display, f"covered ({picp(y, display.interval):.1%})")


@pytest.mark.parametrize(
    "x", [pd.period_range("2020", periods=3, freq="M"), ["b", "a", "b"], [1, np.nan, 0]]
)
def test_intervals_take_any_kind_of_axis(x):
    interval = [[0, 2], [0, np.inf], [0, 2]]
    display = plot.IntervalDisplay.from_predictions([1, 1, 3], [1] * 3, interval, x=x)
    assert drawn(display, "missed").get_offsets()[:, 1].tolist() == [3]


def test_curves_share_their_axes_and_one_reference(model):
    first = plot.CalibrationCurveDisplay.from_estimator(model, X, y, name="all")
    tied = skpi.JackknifePlusRegressor(Ridge(), confidence_level=[0.9, 0.5]).fit(X, y)
    second = plot.CalibrationCurveDisplay.from_estimator(tied, X, y, ax=first.ax_)
    levels, coverage = drawn(first, "all").get_data()
    assert_allclose(coverage, picp(y, skpi.predict_interval(model, X, levels)[1]))
    assert_allclose(drawn(second, "observed").get_xdata(), [0.5, 0.9])
    assert drawn(second, "95% range")


def test_the_pit_is_u_shaped_for_narrow_distributions(model):
    narrow = plot.PITDisplay.from_predictions(y, stats.norm(model.predict(X), 0.4))
    sound = plot.PITDisplay.from_estimator(model, X, y, n_bins=4)
    heights = [bar.get_height() for bar in narrow.ax_.containers[0]]
    assert min(heights[0], heights[-1]) > 2 * max(heights[1:-1])
    assert_allclose([bar.get_height() for bar in sound.ax_.containers[0]], 1, atol=0.3)


def test_an_under_covered_group_stands_out(model):
    by = np.where(X["a"] > 0, "shifted", "as before")
    display = plot.GroupCoverageDisplay.from_estimator(
        model, X, model.predict(X) + 9 * (X["a"] > 0), by
    )
    sound, short = (bars[0].get_ydata().tolist() for bars in display.ax_.containers)
    assert (sound, short) == ([0], [1])
    assert display.ax_.get_yticklabels()[1].get_text().startswith("shifted")
    by_column = plot.GroupCoverageDisplay.from_estimator(model, X, y, "a", n_bins=4)
    assert by_column.table["n_rows"].tolist() == [100] * 4


def test_a_comparison_puts_each_estimator_at_its_width_and_coverage(model):
    interval = skpi.predict_interval(model, X)[1]
    display = plot.ComparisonDisplay.from_predictions(y, {"line": interval})
    assert_allclose(
        drawn(display, "line")[0].get_xydata(),
        [[pinaw(y, interval), picp(y, interval)]],
    )
    both = {"line": model, "constant": skpi.ConformalRegressor(DummyRegressor())}
    display = plot.ComparisonDisplay.from_estimator(both, X, y, cv=2)
    assert (
        drawn(display, "line")[0].get_xdata() < drawn(display, "const")[0].get_xdata()
    )


def test_the_fan_shows_one_series_after_its_history(forecaster):
    outcomes = [0, 0, 0, 0, 100, 100, 100, 150]
    display = plot.ForecastDisplay.from_estimator(
        forecaster, y=outcomes, series="b", n_history=10
    )
    expected = forecaster.forecast().query("shop == 'b'")
    history, forecast = drawn(display, "history"), drawn(display, "forecast")
    assert_allclose(history.get_ydata(), np.full(10, 100), atol=4)
    assert history.get_xdata()[-1] < forecast.get_xdata()[0]
    assert_allclose(forecast.get_ydata(), expected["yhat"])
    edge = drawn(display, "90%").get_paths()[0].vertices[:, 1]
    assert edge.max() == pytest.approx(expected["observed_upper"].max())
    assert drawn(display, "missed").get_offsets()[:, 1].tolist() == [150]
    with pytest.raises(ValueError, match="one of the 2 series"):
        plot.ForecastDisplay.from_estimator(forecaster)


def test_a_trend_is_drawn_and_mixed_series_are_refused():
    rows = pd.DataFrame({"time": [2, 1], "yhat": 5, "trend": [4, 3]}).assign(
        observed_lower=0, observed_upper=9, trend_lower=2, trend_upper=5
    )
    display = plot.ForecastDisplay.from_predictions(rows)
    assert list(drawn(display, "trend").get_ydata()) == [3, 4]
    with pytest.raises(ValueError, match="one series"):
        plot.ForecastDisplay.from_predictions(pd.concat([rows, rows]))


@pytest.mark.parametrize("name", plot.__all__)
def test_without_matplotlib_the_extra_is_named_before_any_work(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"skpi\[plot\]"):
        getattr(plot, name).from_estimator(None, X, y)


def test_a_series_may_be_named_by_several_columns():
    keys = [range(40), ["a", "b"], [1, 2]]
    X = pd.MultiIndex.from_product(keys, names=["day", "shop", "item"]).to_frame(False)
    y = 100 * (X.shop == "b") + 10 * X.item + np.sin(X.day)
    model = skpi.NeuralForecaster(
        Ridge(), horizon=3, time_col="day", series_col=["shop", "item"]
    )
    display = plot.ForecastDisplay.from_estimator(model.fit(X, y), series=("b", 1))
    assert display.history["y"].between(109, 111).all()
    assert display.forecast[0.9]["yhat"].between(107, 113).tolist() == [True] * 3
