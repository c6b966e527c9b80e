import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from skpi import ConformalRegressor, cross_val_predict_interval, metrics
from skpi.diagnostics import compare
from tests.diagnostics.scenarios import linear

X, y = linear(np.random.default_rng(0), 400)


def line(**params):
    return ConformalRegressor(LinearRegression(), random_state=0, **params)


def test_figures_are_those_of_the_out_of_fold_intervals():
    row = compare({"line": line()}, X, y, cv=KFold(4), confidence_level=0.8).loc["line"]
    _, interval = cross_val_predict_interval(
        line(), X, y, cv=KFold(4), confidence_level=0.8
    )
    for name in ["pinaw", "pinafd", "mid_interval_deviation"]:
        assert row[name] == pytest.approx(getattr(metrics, name)(y, interval))
    assert row["interval_score"] == pytest.approx(
        metrics.interval_score(y, interval, 0.8)
    )
    test = stats.binomtest(round(400 * metrics.picp(y, interval)), 400)
    assert row["coverage"] == test.statistic
    assert_allclose(row[["coverage_low", "coverage_high"]], test.proportion_ci())


def test_an_unseeded_splitter_gives_all_estimators_the_same_folds():
    table = compare([line(), line()], X, y, cv=KFold(shuffle=True), random_state=None)
    assert list(table.index) == ["ConformalRegressor-1", "ConformalRegressor-2"]
    assert table["interval_score"].nunique() == 1


def test_repeated_folds_do_not_narrow_the_confidence_interval():
    once, often = (
        compare([line()], X, y, cv=RepeatedKFold(n_repeats=n)).iloc[0] for n in (1, 4)
    )
    spans = [row["coverage_high"] - row["coverage_low"] for row in (once, often)]
    assert spans[1] > 0.8 * spans[0]


def test_groups_stay_together_in_the_folds_and_in_the_estimator():
    groups = np.arange(2000) // 5
    near_copies = X[groups] + 1e-6 * np.arange(2000)[:, None]
    memory = [("memory", ConformalRegressor(KNeighborsRegressor(1), random_state=0))]
    row = compare(memory, near_copies, y[groups], groups=groups).loc["memory"]
    assert row["pinaw"] > 0.3
    assert row["coverage_low"] < 0.9 < row["coverage_high"]


def test_folds_need_not_hold_out_every_row_and_outputs_may_be_several():
    table = compare([line()], X, np.column_stack([y, -y]), cv=TimeSeriesSplit(3))
    assert table["coverage"].item() == pytest.approx(0.9, abs=0.06)


def test_levels_must_agree():
    estimators = [line(), line(confidence_level=0.8)]
    with pytest.raises(ValueError, match="different levels"):
        compare(estimators, X, y)
    assert compare(estimators, X, y, confidence_level=0.7)["pinaw"].nunique() == 1
    with pytest.raises(ValueError, match="dict or a list"):
        compare(line(), X, y)
