import joblib
import numpy as np
import pytest
import sklearn
import torch
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

from skpi import (
    ConformalRegressor,
    EnsembleRegressor,
    cross_val_predict_interval,
    predict_interval,
)
from skpi.metrics import interval_scorer, picp
from skpi.wrappers._target import untransform
from tests.estimators import bounds
from tests.nets import small_net, wavy

X, y = wavy(500)
MODEL = ConformalRegressor(Ridge(), random_state=0)


def test_any_nesting_is_unwrapped():
    inner = make_pipeline(StandardScaler(), MODEL)
    logged = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)
    search = GridSearchCV(logged, {"check_inverse": [True]}, scoring=interval_scorer())
    nested = make_pipeline(FrozenEstimator(search.fit(X, np.exp(y))))
    y_pred, interval = predict_interval(nested, X, [0.9, 0.5])
    expected = (
        sklearn.clone(inner)
        .fit(X, y)
        .predict(X, return_interval=True, confidence_level=[0.9, 0.5])
    )
    assert_allclose(y_pred, np.exp(expected[0]))
    assert_allclose(interval, np.exp(expected[1]))
    with pytest.raises(TypeError, match="Put it in skpi.ConformalRegressor"):
        predict_interval(Ridge().fit(X, y), X)


@pytest.mark.parametrize(
    "transform",
    [
        {"func": np.negative, "inverse_func": np.negative},
        {"func": np.sqrt, "inverse_func": np.square},
        {"func": np.reciprocal, "inverse_func": np.reciprocal},
        {"transformer": PowerTransformer()},
    ],
)
def test_transforms_that_decrease_or_run_out_still_cover(transform):
    target = np.random.default_rng(0).exponential(size=500) ** 2 + 1e-3
    model = TransformedTargetRegressor(
        ConformalRegressor(Ridge(1e5), 0.5, random_state=0), **transform
    )
    y_pred, interval = predict_interval(model.fit(X[:250], target[:250]), X[250:], 0.95)
    assert picp(target[250:], interval) > 0.9
    assert ((interval[:, 0] <= y_pred) & (y_pred <= interval[:, 1])).all()


def test_infinite_bounds_pass_through_a_transform():
    scaler = StandardScaler().fit([[0.0], [4.0]])
    interval = untransform(scaler, np.zeros(1), np.array([[-np.inf, 1.0]]))[1]
    assert_array_equal(interval, [[-np.inf, 4]])


def test_out_of_fold_intervals_come_back_in_row_order():
    folds = KFold(4, shuffle=True, random_state=0)
    _, interval = cross_val_predict_interval(MODEL, X, y, cv=folds, n_jobs=2)
    for train, test in folds.split(X):
        expected = bounds(sklearn.clone(MODEL).fit(X[train], y[train]), X[test])
        assert_allclose(interval[test], expected)
    with pytest.raises(ValueError, match="each row exactly once"):
        cross_val_predict_interval(MODEL, X, y, cv=ShuffleSplit(2))


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_folds_and_the_estimator(routing):
    groups = np.tile(np.arange(500), 2)
    rows = X[groups] + np.random.default_rng(0).normal(0, 1e-6, (1000, 3))
    model = make_pipeline(
        StandardScaler(), ConformalRegressor(KNeighborsRegressor(1), random_state=0)
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        y_pred, interval = cross_val_predict_interval(
            model, rows, y[groups], groups=groups
        )
    assert np.std(y_pred - y[groups]) > 0.3
    assert picp(y[groups], interval) > 0.85


def test_a_dask_cluster_gives_the_same_results():
    net = small_net(module__dropout=0.1, optimizer=torch.optim.Rprop, max_epochs=5)
    ensemble = EnsembleRegressor(net, 4, n_jobs=2, random_state=0)
    search = GridSearchCV(
        ensemble, {"n_estimators": [2, 3]}, scoring=interval_scorer(), cv=2, n_jobs=2
    )

    def results():
        return bounds(ensemble.fit(X, y), X), search.fit(X, y).cv_results_[
            "mean_test_score"
        ]

    with joblib.parallel_config("sequential"):
        expected = results()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        for ours, theirs in zip(results(), expected, strict=True):
            assert_allclose(ours, theirs)
