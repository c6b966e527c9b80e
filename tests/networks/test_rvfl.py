import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import scale

from skpi import RVFLRegressor
from skpi.inputs import Split
from skpi.metrics import picp
from skpi.networks import _rvfl
from skpi.networks._ridge import PENALTIES, moments_of, predict_unseen
from tests.estimators import bounds
from tests.nets import wavy, wavy_mean

X_NEW, Y_NEW = wavy(2000, seed=1)


def test_without_hidden_units_it_is_ridge_chosen_by_leave_one_out():
    X, y = wavy(60, noise=2)
    X = scale(X)
    model, expected = RVFLRegressor(0).fit(X, y), RidgeCV(PENALTIES).fit(X, y)
    assert model.alpha_ == expected.alpha_
    assert_allclose(model.predict(X_NEW), expected.predict(X_NEW))
    inverse = np.linalg.inv(X.T @ X + model.alpha_ * np.eye(3))
    variance = 1 / 60 + np.einsum("ij,jk,ik->i", X_NEW, inverse, X_NEW)
    std = model.predict(X_NEW, return_std=True, kind="confidence")[1]
    assert_allclose(std, model.noise_ * np.sqrt(variance))


@pytest.mark.parametrize("fold_size", [1, 5])
def test_held_out_predictions_equal_refitting(fold_size):
    (X, y), weight = wavy(20), np.linspace(0.5, 2, 20)
    parts = np.arange(20).reshape(-1, fold_size)
    folds = [Split(np.setdiff1d(parts, rows), rows) for rows in parts]
    moments = moments_of(X, y[:, None], weight)
    given = folds if fold_size > 1 else None
    mean = predict_unseen(moments, X, y[:, None], weight, given)[0][:, 17, 0]
    for train, rows in folds:
        ridge = Ridge(PENALTIES[17]).fit(X[train], y[train], weight[train])
        assert_allclose(mean[rows], ridge.predict(X[rows]))


def test_interval_and_band_cover():
    models = [
        RVFLRegressor(60, random_state=s).fit(*wavy(300, s)) for s in range(2, 10)
    ]
    coverage = [picp(Y_NEW, bounds(model, X_NEW)) for model in models]
    bands = [bounds(model, X_NEW, kind="confidence") for model in models]
    assert 0.88 < np.mean(coverage) < 0.93
    assert 0.82 < np.mean([picp(wavy_mean(X_NEW), band) for band in bands]) < 0.97


def test_band_shrinks_with_rows_and_widens_away_from_them():
    few, many = (RVFLRegressor(60, random_state=0).fit(*wavy(n)) for n in (200, 3000))

    def width(model, X):
        return np.diff(bounds(model, X, kind="confidence")).mean()

    assert width(many, X_NEW) < 0.5 * width(few, X_NEW)
    assert width(many, X_NEW + 6) > 3 * width(many, X_NEW)


def test_finds_the_steepness_of_a_fast_wave():
    rng = np.random.default_rng(0)
    X = rng.uniform(-5, 5, size=(1000, 1))
    y = np.cos(8 * X[:, 0]) + 0.05 * rng.normal(size=1000)
    model = RVFLRegressor(150, random_state=0).fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.98


def test_each_output_has_its_own_penalty_and_noise():
    X, y = wavy(500, noise=0.05)
    Y = np.column_stack([y, 100 * np.random.default_rng(1).normal(size=500)])
    model = RVFLRegressor(60, random_state=0).fit(X, Y)
    assert bounds(model, X[:4], kind="confidence").shape == (4, 2, 2)
    assert_allclose(model.noise_, [0.05, 100], rtol=0.25)
    assert model.alpha_[1] > 1000 * model.alpha_[0]


def test_repeated_rows_do_not_vouch_for_each_other():
    X, y = (np.repeat(values, 5, axis=0) for values in wavy(100))
    model = RVFLRegressor(150, random_state=0).fit(X, y)
    assert picp(Y_NEW, bounds(model, X_NEW)) > 0.84


@pytest.mark.parametrize("groups", [None, np.arange(3000) // 3])
def test_chooses_on_some_rows_and_fits_on_all(groups, monkeypatch):
    monkeypatch.setattr(_rvfl, "_MOST_ROWS_TO_CHOOSE", 600)
    model = RVFLRegressor(60, random_state=0).fit(*wavy(3000), groups=groups)
    assert_allclose(model.read_out_.total, 3000)
    assert 0.86 < picp(Y_NEW, bounds(model, X_NEW)) < 0.94
