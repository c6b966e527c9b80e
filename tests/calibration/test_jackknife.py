import logging
import tracemalloc

import numpy as np
import pytest
from mapie.conformity_scores import AbsoluteConformityScore
from mapie.regression import (
    CrossConformalRegressor,
    JackknifeAfterBootstrapRegressor,
    SplitConformalRegressor,
)
from mapie.subsample import Subsample
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import BayesianRidge, LinearRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import ExtraTreeRegressor

from skpi import BootstrapRegressor, JackknifePlusRegressor
from skpi.metrics import picp
from tests.estimators import bounds, make
from tests.nets import small_net, wavy

X_NEW, Y_NEW = wavy(1000, seed=1)
LEVELS = [0.9, 0.5]


def assert_equals_mapie(ours, mapie, X, y):
    expected_point, expected = mapie.fit_conformalize(X, y).predict_interval(X_NEW[:50])
    y_pred, interval = ours.fit(X, y).predict(X_NEW[:50], return_interval=True)
    assert_allclose(interval, expected)
    assert_allclose(y_pred, expected_point)
    assert_allclose(ours.predict(X_NEW[:50]), expected_point)


@pytest.mark.parametrize(
    ("estimator", "score"),
    [
        (Ridge(), "absolute"),
        (Ridge(), "gamma"),
        (Ridge(), AbsoluteConformityScore(sym=False)),
        (BayesianRidge(), "std_normalized"),
        (ExtraTreeRegressor(random_state=3), "absolute"),
    ],
)
def test_cv_plus_equals_mapie(estimator, score):
    (X, y), cv = wavy(103), KFold(5, shuffle=True, random_state=0)
    settings = {"cv": cv, "conformity_score": score, "confidence_level": LEVELS}
    ours = JackknifePlusRegressor(estimator, **settings)
    mapie = CrossConformalRegressor(estimator, random_state=0, **settings)
    assert_equals_mapie(ours, mapie, X, y + 10)
    assert_allclose(ours.conformity_scores_, mapie.conformity_scores)


@pytest.mark.parametrize("cv", ["loo", -1, LeaveOneOut()])
def test_jackknife_plus_equals_mapie(cv):
    ours = JackknifePlusRegressor(Ridge(), cv, confidence_level=LEVELS)
    mapie = CrossConformalRegressor(Ridge(), LEVELS, cv=LeaveOneOut(), random_state=0)
    assert_equals_mapie(ours, mapie, *wavy(30))


def test_jackknife_plus_after_bootstrap_equals_mapie():
    cv = Subsample(25, random_state=0)
    ours = JackknifePlusRegressor(Ridge(), cv, confidence_level=LEVELS)
    mapie = JackknifeAfterBootstrapRegressor(
        Ridge(), LEVELS, resampling=cv, random_state=0
    )
    assert_equals_mapie(ours, mapie, *wavy(60))


@pytest.mark.parametrize("cv", [5, KFold(shuffle=True), "bootstrap", Subsample(3)])
@pytest.mark.parametrize("n_copies", [1, 5])
def test_covers_around_a_model_without_training_error(cv, n_copies):
    X, y = (np.repeat(values, n_copies, axis=0) for values in wavy(300))
    model = JackknifePlusRegressor(KNeighborsRegressor(1), cv, random_state=0)
    assert 0.86 < picp(Y_NEW[:400], bounds(model.fit(X, y), X_NEW[:400])) < 0.97


def test_networks_never_see_their_held_out_rows():
    (X, y), cv = wavy(300), KFold(3)
    changed = np.r_[y[:100][::-1], y[100:]]  # the same scale, other targets in fold one
    a, b = (
        JackknifePlusRegressor(small_net(), cv, random_state=0).fit(X, targets)
        for targets in (y, changed)
    )
    first = [model.estimators_[0].predict(X_NEW) for model in (a, b)]
    assert_allclose(*first, atol=1e-4)
    assert 0.86 < picp(Y_NEW, bounds(a, X_NEW)) < 0.96


@pytest.mark.parametrize(("n_rows", "level"), [(9, 0.9), (19, 0.95), (99, 0.99)])
def test_just_enough_rows_give_the_largest_score(n_rows, level):
    X, y = np.zeros((n_rows, 1)), np.arange(1.0, n_rows + 1)
    zero = DummyRegressor(strategy="constant", constant=0)
    model = JackknifePlusRegressor(zero, confidence_level=level)
    assert_allclose(bounds(model.fit(X, y), X[:1]), [[-n_rows, n_rows]])
    with pytest.raises(ValueError, match=f"at least {n_rows} calibration rows"):
        model.fit(X[1:], y[1:])


def test_weights_count_in_calibration():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 1)), rng.normal(size=1000) * np.repeat([1, 10], 500)
    model = JackknifePlusRegressor(LinearRegression(), random_state=0)
    model.fit(X, y, sample_weight=np.repeat([1, 1e-3], 500))
    assert_allclose(bounds(model, [[0]]), [[-1.645, 1.645]], atol=0.2)


def test_keeps_the_band_of_the_models_inside():
    X, y = wavy(200)
    inner = BootstrapRegressor(Ridge(), 30, random_state=0)
    model = JackknifePlusRegressor(inner, random_state=0).fit(X, y)
    band = bounds(model, X_NEW[:50], kind="confidence")
    assert_allclose(
        band, bounds(inner.fit(X, y), X_NEW[:50], kind="confidence"), 0, 0.08
    )
    with pytest.raises(ValueError, match="needs model uncertainty"):
        bounds(JackknifePlusRegressor(Ridge()).fit(X, y), X, kind="confidence")


def test_memory_does_not_grow_with_the_rows_to_predict():
    model = JackknifePlusRegressor(Ridge(), random_state=0).fit(*wavy(10_000))

    def peak(**options):
        tracemalloc.start()
        model.predict(X_NEW, **options)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    # MAPIE alone would take 320 MB for these rows.
    assert peak(return_interval=True) < 100e6
    assert peak() < 2e6


def test_leaves_the_root_logger_as_found():
    before = logging.root.level, list(logging.root.handlers)
    bounds(JackknifePlusRegressor(Ridge()).fit(*wavy(50)), X_NEW)
    assert (logging.root.level, logging.root.handlers) == before


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cv": 0.25}, "For one split, use ConformalRegressor"),
        ({"cv": "oob"}, "cv must be one of 'loo', 'bootstrap'"),
        ({"conformity_score": "cqr"}, "conformity_score must be one of"),
        ({"conformity_score": "std_normalized"}, "predicts its own spread"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        JackknifePlusRegressor(Ridge(), **params).fit(*wavy(50))


@pytest.mark.parametrize(
    "name", ["NeuralRegressor", "RVFLRegressor", "LUBERegressor", "BootstrapRegressor"]
)
def test_skpi_estimators_work_inside_mapie(name):
    X, y = wavy(600)
    split = SplitConformalRegressor(make(name), prefit=False).fit(X[:300], y[:300])
    cross = CrossConformalRegressor(make(name), cv=3, random_state=0)
    for mapie in split.conformalize(X[300:], y[300:]), cross.fit_conformalize(X, y):
        assert 0.85 < picp(Y_NEW, mapie.predict_interval(X_NEW)[1][..., 0]) < 0.96


def test_mapie_can_bootstrap_an_skpi_estimator_and_read_its_spread():
    mapie = JackknifeAfterBootstrapRegressor(
        make("NeuralRegressor", dispersion="network"),
        conformity_score="std_normalized",
        resampling=15,
        random_state=0,
    )
    interval = mapie.fit_conformalize(*wavy(200)).predict_interval(X_NEW)[1]
    assert 0.84 < picp(Y_NEW, interval[..., 0]) < 0.96


def test_many_rows_are_calibrated_on_a_random_part():
    rng = np.random.default_rng(0)
    X = np.sort(rng.uniform(size=(30_000, 1)), axis=0)
    y = X[:, 0] * rng.normal(size=30_000)
    model = JackknifePlusRegressor(LinearRegression(), random_state=0).fit(X, y)
    assert model.n_calibration_ == 10_000
    interval = model.predict(X[:1], return_interval=True)[1]
    assert interval[0, 1] == pytest.approx(np.quantile(np.abs(y), 0.9), rel=0.05)
