import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from skpi import DropoutRegressor, NeuralRegressor
from skpi.metrics import picp
from skpi.strategies._masks import MaskedModule
from tests.estimators import bounds
from tests.nets import small_net, wavy, wavy_mean

X_NEW, Y_NEW = wavy(1500, seed=1)


def dropout_net(**params):
    return small_net(**{"module__dropout": 0.1, **params})


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = nn.Linear(3, 24), nn.Linear(24, 1)

    def forward(self, x):
        return self.out(
            nn.functional.dropout(self.hidden(x).tanh(), 0.1, self.training)
        )


class TimeFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.drop, self.out = nn.GRU(1, 8), nn.Dropout(0.1), nn.Linear(8, 1)

    def forward(self, x):
        return self.out(self.drop(self.gru(x.T[..., None])[0]).mean(0))


def with_batch_norm():
    layers = nn.Linear(3, 24), nn.BatchNorm1d(24), nn.Tanh(), nn.Dropout(0.1)
    return nn.Sequential(*layers, nn.Linear(24, 1))


@pytest.fixture(scope="module", params=["batch norm", "functional", "time first"])
def fitted(request):
    module = {
        "batch norm": with_batch_norm(),
        "functional": Functional,
        "time first": TimeFirst,
    }[request.param]
    net = small_net(module, max_epochs=15)
    return DropoutRegressor(net, 10, random_state=0).fit(*wavy(300))


def test_rows_ignore_order_chunks_and_repetition(fitted):
    whole = bounds(fitted, X_NEW)
    assert (np.diff(bounds(fitted, X_NEW, kind="confidence")) > 0).all()
    assert_array_equal(bounds(fitted, X_NEW), whole)
    assert_allclose(bounds(fitted, X_NEW[::-1])[::-1], whole, atol=1e-7)
    for rows in (slice(0, 1), slice(7, 10), slice(1020, 1030)):
        assert_allclose(bounds(fitted, X_NEW[rows]), whole[rows], atol=1e-7)


def test_threads_agree(fitted):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: bounds(fitted, X_NEW[:200]), range(8)))
    for result in results:
        assert_array_equal(result, bounds(fitted, X_NEW[:200]))


def test_predicting_changes_no_state(fitted):
    modules = nn.ModuleList([fitted.masked_.module, fitted.estimator_.net_.module_])
    before, generator = copy.deepcopy(modules.state_dict()), torch.get_rng_state()
    bounds(fitted, 50 + X_NEW[:100])
    torch.testing.assert_close(modules.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.mark.parametrize("kind", [nn.Dropout, nn.AlphaDropout, nn.Dropout1d])
def test_fixed_masks_match_torchs_own_dropout(kind):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = nn.Sequential(kind(0.3), nn.Flatten(), nn.Linear(12, 1)).double()
        x = torch.randn(4, 3, 4).double()
        expected = module.train()(x[:1].expand(20_000, 3, 4)).detach()
    draws = MaskedModule(module, x, 2000, seed=0)(x[:1].numpy())
    assert_allclose(draws.mean(), expected.mean(), atol=0.1 * expected.std().item())
    assert_allclose(draws.std(), expected.std(), rtol=0.08)


@pytest.mark.parametrize(
    "estimator",
    [
        dropout_net(),
        dropout_net(callbacks=None, train_split=None),
        make_pipeline(StandardScaler(), dropout_net()),
    ],
    ids=["early stopping", "no validation", "pipeline"],
)
def test_covers_new_rows(estimator):
    model = DropoutRegressor(estimator, 20, random_state=0).fit(*wavy(1000))
    assert 0.85 < picp(Y_NEW, bounds(model, X_NEW)) < 0.95


def test_heavy_dropout_is_scaled_down_to_the_errors():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(2500, 3))
    y = X[:, 0] + 0.02 * rng.normal(size=2500)
    model = DropoutRegressor(dropout_net(module__dropout=0.5), random_state=0)
    model.fit(X[:1000], y[:1000])
    assert model.shrinkage_ < 0.8
    assert 0.85 < picp(y[1000:], bounds(model, X[1000:])) < 0.95


def test_a_frozen_net_keeps_its_weights():
    X, y = (values.astype("float32") for values in wavy(400, seed=2))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = dropout_net().fit(X, y[:, None])
    model = DropoutRegressor(FrozenEstimator(net), random_state=0).fit(*wavy(500))
    plain = net.predict(X_NEW.astype("float32"))[:, 0]
    assert_allclose(model.estimator_.predict(X_NEW), plain, atol=1e-5)
    assert 0.85 < picp(Y_NEW, bounds(model, X_NEW)) < 0.95


@pytest.mark.parametrize("estimator", [None, NeuralRegressor(family="student_t")])
def test_the_built_in_net_gets_dropout(estimator):
    model = DropoutRegressor(estimator, 10, random_state=0).fit(*wavy(100))
    assert model.estimator_.net_.module__dropout > 0
    assert getattr(estimator, "net", None) is None


def test_a_module_without_dropout_is_refused_before_training(monkeypatch):
    monkeypatch.delattr(NeuralRegressor.__base__, "train_copies")
    with pytest.raises(ValueError, match="MLP has none.*nn.Dropout"):
        DropoutRegressor(small_net(module__dropout=0.0)).fit(*wavy(50))


def test_other_regressors_are_refused():
    with pytest.raises(TypeError, match="For Ridge, use BootstrapRegressor"):
        DropoutRegressor(make_pipeline(StandardScaler(), Ridge())).fit(*wavy(50))


def test_band_holds_the_true_mean_and_widens_away_from_the_data():
    model = DropoutRegressor(dropout_net(), random_state=0).fit(*wavy(1500))
    near, far = (bounds(model, X, kind="confidence") for X in (X_NEW, X_NEW + 6))
    # It follows the dropout rate, so with many rows it covers more than its level.
    assert picp(wavy_mean(X_NEW), near) > 0.8
    assert np.diff(near).mean() < 0.5 * np.diff(bounds(model, X_NEW)).mean()
    assert np.diff(far).mean() > 1.3 * np.diff(near).mean()
