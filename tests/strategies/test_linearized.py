import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import Callback
from torch import nn

from skpi import (
    DeltaRegressor,
    EnsembleRegressor,
    LaplaceRegressor,
    NeuralRegressor,
    QuantileNetRegressor,
)
from skpi.metrics import picp
from tests.glm import glm, glm_rows, linear_net
from tests.nets import small_net, wavy, wavy_mean

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")
both = pytest.mark.parametrize("strategy", [DeltaRegressor, LaplaceRegressor])


class Trend(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.zeros(()))
        self.rates = nn.Parameter(torch.zeros(3))

    def forward(self, x):
        return self.level + (x - x.new_tensor([-2, 0, 1])).relu() @ self.rates


class NeverTrains(Callback):
    def on_train_begin(self, net, **kwargs):
        raise AssertionError("Training began.")


def overfitting_net(**params):
    module = nn.Sequential(nn.Linear(3, 100), nn.ReLU(), nn.Linear(100, 1))
    params = {"max_epochs": 600, "batch_size": -1, "callbacks": None, **params}
    return small_net(module, **params)


def coverage(model, X, y, kind="prediction"):
    return picp(y, model.predict(X, return_interval=True, kind=kind)[1])


def band(model, X):
    return model.predict(X, return_interval=True, kind="confidence")[1]


@both
@pytest.mark.parametrize("params", [{}, {"train_split": None}])
def test_an_overfitted_net_covers(strategy, params):
    model = strategy(overfitting_net(**params), random_state=0).fit(*wavy(250))
    assert 0.84 < coverage(model, *wavy(1000, seed=1)) < 0.97


@both
def test_a_frozen_net_covers_given_its_training_rows(strategy):
    X, y = wavy(150)
    torch.manual_seed(0)
    net = overfitting_net(train_split=None).fit(X.astype("f4"), y.astype("f4")[:, None])
    model = strategy(FrozenEstimator(net), random_state=0).fit(X, y)
    X_new, y_new = wavy(1000, seed=1)
    own = net.predict(X_new.astype("f4"))[:, 0]
    assert coverage(model.estimator_, X_new, y_new) < 0.7
    assert 0.85 < coverage(model, X_new, y_new) < 0.99
    assert_allclose(model.predict(X_new), own, atol=1e-4)


@both
def test_the_band_covers_shrinks_widens_and_lies_inside_the_interval(strategy):
    X = wavy(300, seed=99)[0]
    net = small_net(max_epochs=150, batch_size=-1, callbacks=None, train_split=None)
    few = [strategy(net, random_state=k).fit(*wavy(200, k)) for k in range(5)]
    many = strategy(net, random_state=0).fit(*wavy(1600))
    covered = [coverage(model, X, wavy_mean(X), "confidence") for model in few]
    assert 0.8 < np.mean(covered) < 0.98
    assert np.diff(band(many, X)).mean() < 0.6 * np.diff(band(few[0], X)).mean()
    assert np.diff(band(many, 3 * X)).mean() > 3 * np.diff(band(many, X)).mean()
    inner, outer = band(many, 3 * X), many.predict(3 * X, return_interval=True)[1]
    assert ((outer[:, 0] < inner[:, 0]) & (inner[:, 1] < outer[:, 1])).all()


def test_the_band_allows_for_unfinished_training():
    X, _ = wavy(500)
    y = X[:, 0] + np.random.default_rng(1).normal(0, 0.3, 500)
    net = linear_net(3, optimizer__max_iter=1, max_epochs=1)
    network = NeuralRegressor(net, random_state=0)
    default = LaplaceRegressor(network, random_state=0).fit(X, y)
    textbook = LaplaceRegressor(network, noise="training").fit(X, y)
    assert coverage(textbook, X, X[:, 0], "confidence") < 0.6
    assert coverage(default, X, X[:, 0], "confidence") > 0.9


def test_groups_are_left_out_together():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(1060, 30)), rng.normal(size=1060)
    y, groups = X[:, 0] + noise, np.arange(300) // 5
    near_copies = X[groups] + rng.normal(0, 0.01, (300, 30))
    torch.manual_seed(0)
    net = linear_net(30).fit(near_copies.astype("f4"), y[groups, None].astype("f4"))
    model = DeltaRegressor(FrozenEstimator(net), random_state=0)
    assert coverage(model.fit(near_copies, y[groups]), X[60:], y[60:]) < 0.75
    assert (
        coverage(model.fit(near_copies, y[groups], None, groups), X[60:], y[60:]) > 0.83
    )


def test_a_supervised_step_does_not_leak_into_the_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1300, 3000)), rng.normal(size=1300)
    pipeline = make_pipeline(SelectKBest(f_regression, k=60), linear_net(60))
    model = LaplaceRegressor(pipeline, random_state=0).fit(X[:300], y[:300])
    assert coverage(model, X[300:], y[300:]) > 0.83


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_frozen_pipeline_is_kept_as_it_is(wrapped):
    torch.manual_seed(0)
    X, y = (values.astype("f4") for values in wavy(100))
    net = NeuralRegressor(small_net(), random_state=0) if wrapped else small_net()
    pipeline = make_pipeline(StandardScaler(), net).fit(X, y[:, None])
    before = pipeline.predict(X).ravel()
    model = LaplaceRegressor(FrozenEstimator(pipeline), random_state=0)
    model.fit(X[:80], y[:80], sample_weight=np.linspace(1, 2, 80))
    pipeline.fit(2 * X, -y[:, None])
    assert_allclose(model.predict(X), before, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "dispersion"),
    [("normal", "network"), ("student_t", "network"), ("mixture", "constant")],
)
def test_other_noises_keep_the_point_and_cover(family, dispersion):
    network = NeuralRegressor(small_net(), family=family, dispersion=dispersion)
    model = LaplaceRegressor(network, random_state=0).fit(*wavy(600))
    X, y = wavy(500, seed=1)
    assert 0.84 < coverage(model, X, y) < 0.96
    assert_array_equal(model.predict(X, True)[0], model.estimator_.predict(X))


def test_bare_parameters_and_an_ensemble_around_counts():
    time = np.linspace(0, 1, 120)[:, None]
    y = np.random.default_rng(0).poisson(np.exp(2 + np.abs(3 * time[:, 0] - 1.5)))
    network = NeuralRegressor(linear_net().set_params(module=Trend), family="poisson")
    model = LaplaceRegressor(network, weights="last_layer", random_state=0).fit(time, y)
    error = model.predict_distribution([[0.3], [1.0], [2.0]]).linked.std()
    assert model.n_weights_ == 4
    assert error[0] < error[1] < error[2]

    X, y = glm_rows("poisson", 200)
    ensemble = EnsembleRegressor(LaplaceRegressor(glm("poisson")), 2, random_state=0)
    assert 0.88 < coverage(ensemble.fit(X, y), X, y) < 0.97


@both
@pytest.mark.parametrize("n_rows", [60, 300])
def test_predictions_ignore_order_chunks_threads_and_pickling(strategy, n_rows):
    model = strategy(small_net(module__dropout=0.2), random_state=0).fit(*wavy(n_rows))
    X = wavy(1500, seed=1)[0]
    expected = band(model, X)
    with ThreadPoolExecutor(4) as threads:
        parts = list(threads.map(lambda rows: band(model, rows), np.split(X, 30)))
    assert_allclose(np.concatenate(parts), expected, atol=1e-9)
    assert_allclose(band(model, X[::-1])[::-1], expected, atol=1e-9)
    assert_array_equal(band(pickle.loads(pickle.dumps(model)), X), expected)


def test_the_memory_of_prediction_does_not_grow_with_the_rows():
    model = LaplaceRegressor(small_net(), random_state=0).fit(*wavy(300))
    X = wavy(100_000)[0]
    tracemalloc.start()
    model.predict(X, return_interval=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 8 * len(X) * model.n_weights_


def test_auto_takes_the_last_layer_if_weights_and_rows_are_both_many():
    net = small_net(module__width=800, max_epochs=1, lr=1e-3)
    model = DeltaRegressor(net, random_state=0)
    assert model.fit(*wavy(100)).n_weights_ == 4001
    assert model.fit(*wavy(5000)).n_weights_ == 801


@both
def test_a_hessian_that_cannot_fit_is_refused_before_training(strategy):
    net = small_net(module__width=100_000, callbacks=[NeverTrains()])
    with pytest.raises(ValueError, match=r"500,001 weights .* [\d,]+ GB.*last_layer"):
        strategy(make_pipeline(StandardScaler(), net), weights="all").fit(
            *wavy(400_000)
        )


@both
@pytest.mark.parametrize(
    "estimator",
    [Ridge(), make_pipeline(Ridge()), QuantileNetRegressor(), EnsembleRegressor()],
)
def test_other_estimators_are_refused_with_what_would_work(strategy, estimator):
    with pytest.raises(TypeError, match="gradients of one network.*ConformalRegressor"):
        strategy(estimator).fit(*wavy(20))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DeltaRegressor(weights="first"), "weights must be one of"),
        (DeltaRegressor(weight_decay=-1), "weight_decay must be"),
        (LaplaceRegressor(prior_precision="evidence"), "prior_precision must be"),
        (LaplaceRegressor(noise=0), "noise must be"),
        (LaplaceRegressor(glm("gamma"), noise=1.0), "needs family='normal'"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*wavy(20))
