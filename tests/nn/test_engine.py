import os

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from skorch import NeuralNetRegressor
from skorch.callbacks import Callback, EarlyStopping, EpochScoring, LRScheduler
from torch import nn

from skpi import EnsembleRegressor, NeuralRegressor
from skpi.distributions import FAMILIES
from skpi.nn import SOAP, Member, NetRecipe, Objective, TabularNet, TensorRows, train
from skpi.nn._batches import Epoch
from skpi.nn._skorch_loop import train_alone
from skpi.nn._stacked_loop import StackedLoop
from tests.nets import MLP, small_net, wavy

X, y = wavy(203)
DATA = TensorRows(
    torch.tensor(X, dtype=torch.float32),
    torch.tensor(y[:, None], dtype=torch.float32),
    weight=torch.linspace(0.5, 1.5, 203)[:, None],
)


def members(net, family="student_t"):
    """Three members, on rows that differ in number."""
    recipe = NetRecipe(net, Objective(FAMILIES[family], 1, np.zeros(1)), DATA)
    rows = np.arange(203)
    return [
        Member(recipe.build(k), rows[rows % 3 != k], rows[rows % 3 == k], seed=k)
        for k in range(3)
    ]


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(2, 6)
        self.first = nn.Linear(3, 6, bias=False)
        self.block = nn.Sequential(
            nn.LayerNorm(6), nn.Linear(6, 6), nn.ELU(inplace=True)
        )
        self.last = nn.Linear(6, 1)

    def forward(self, x):
        hidden = self.first(x) + self.embedding((x[:, 0] > 0).long())
        return self.last(hidden + self.block(hidden)).squeeze(1), hidden


STOPPING = EarlyStopping(patience=2, threshold=0.02, load_best=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"callbacks": [STOPPING]},
        {"module": Residual, "callbacks": [EarlyStopping(patience=2, threshold=0.02)]},
        {"optimizer": torch.optim.SGD, "optimizer__momentum": 0.9, "lr": 0.01},
        {"optimizer": torch.optim.RMSprop, "lr": 0.003, "callbacks": [STOPPING]},
        {"optimizer__param_groups": [("layers.0.*", {"lr": 0.0})]},
        {"callbacks": [LRScheduler("StepLR", step_size=3, gamma=0.3), STOPPING]},
    ],
)
def test_stacked_members_equal_members_trained_alone_by_skorch(settings):
    net = small_net(**{"max_epochs": 14, "batch_size": 32, **settings})
    stacked = members(net)
    assert StackedLoop.if_possible(members(net), DATA, Epoch(5)) is not None
    train(stacked, DATA)
    for together, member in zip(stacked, members(net), strict=True):
        alone = train_alone(member, DATA, Epoch(5))
        for key in ("train_loss", "valid_loss"):
            assert_allclose(
                together.net.history[:, key], alone.history[:, key], atol=1e-4
            )
        pairs = zip(
            together.net.module_.parameters(), alone.module_.parameters(), strict=True
        )
        for ours, theirs in pairs:
            torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_members_stop_on_their_own():
    nets = train(members(small_net(callbacks=[STOPPING], batch_size=32)), DATA)
    assert len({len(net.history) for net in nets}) > 1


def test_soap_keeps_stacked_networks_apart():
    def final_weights(n_networks):
        generator = torch.Generator().manual_seed(0)
        targets = torch.randn(3, 8, 4, generator=generator)[:n_networks]
        weight = nn.Parameter(torch.zeros_like(targets))
        optimizer = SOAP([weight], total_steps=30, stacked=True)
        for _ in range(30):
            optimizer.zero_grad()
            (weight - targets).square().sum().backward()
            optimizer.step()
        return weight[0]

    torch.testing.assert_close(final_weights(3), final_weights(1))


class MixesRows(MLP):
    def forward(self, x):
        return super().forward(x - x.mean(0))


class ReadsWeights(MLP):
    def forward(self, x):
        return super().forward(x) + (x @ self.layers[0].weight[0])[:, None]


@pytest.mark.parametrize(
    "settings",
    [
        {"module": MixesRows},
        {"module": ReadsWeights},
        {"optimizer": torch.optim.LBFGS},
        {"callbacks": [Callback()]},
        {"callbacks": [LRScheduler("ReduceLROnPlateau")]},
    ],
)
def test_what_stacking_would_change_is_trained_alone(settings):
    net = small_net(**{"max_epochs": 2, **settings})
    assert StackedLoop.if_possible(members(net), DATA, Epoch(2)) is None
    assert [len(each.history) for each in train(members(net), DATA)] == [2, 2, 2]


class StopAtThree(Callback):
    def on_epoch_end(self, net, **kwargs):
        if len(net.history) == 3:
            raise KeyboardInterrupt


@pytest.mark.parametrize("dispersion", ["constant", "network"])
def test_users_callbacks_run(dispersion):
    callbacks = [EpochScoring("r2", lower_is_better=False), StopAtThree()]
    net = small_net(callbacks=callbacks, batch_size=16)
    model = NeuralRegressor(net, dispersion=dispersion, random_state=0).fit(X, y)
    assert len(model.net_.history) == 3
    assert model.net_.history[-1, "r2"] > 0.5
    assert not net.initialized_


def test_a_net_subclass_keeps_its_loss():
    class Shrunk(NeuralNetRegressor):
        def get_loss(self, *args, **kwargs):
            penalty = sum(weight.square().sum() for weight in self.module_.parameters())
            return super().get_loss(*args, **kwargs) + 10 * penalty

    with pytest.warns(UserWarning, match="no better than a constant"):
        model = NeuralRegressor(Shrunk(MLP, max_epochs=30, verbose=0), random_state=0)
        model.fit(X, np.random.default_rng(1).permutation(y))
    assert max(weight.abs().max() for weight in model.net_.module_.parameters()) < 0.01


def test_skorch_prints_its_log_and_tqdm_its_bar(capsys):
    EnsembleRegressor(small_net(verbose=1, max_epochs=3), 2, verbose=1).fit(X, y)
    printed = capsys.readouterr()
    assert "valid_loss" in printed.out
    assert "3/3" in printed.err


def test_workers_share_the_cores(monkeypatch):
    class CountThreads(Callback):
        def on_epoch_end(self, net, **kwargs):
            net.history.record("threads", torch.get_num_threads())

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    net = small_net(callbacks=[CountThreads()], max_epochs=1)
    nets = train(members(net), DATA, n_jobs=2)
    assert max(net.history[-1, "threads"] for net in nets) <= max(
        os.cpu_count() // 2, 1
    )


def test_features_give_the_same_fit_whether_kept_or_computed_anew(monkeypatch):
    model = EnsembleRegressor(TabularNet(max_steps=25), 3, random_state=0)
    kept = model.fit(X, y).predict(X)
    monkeypatch.setattr("skpi.nn._stacked_loop._MOST_FEATURES", 0)
    assert_allclose(model.fit(X, y).predict(X), kept, atol=1e-3)


def test_soap_solves_correlated_inputs_in_a_layer_too_wide_to_rotate_whole():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(600, 300, generator=generator)
    inputs[:, :200] += 10 * torch.randn(600, 1, generator=generator)
    truth = torch.randn(20, 300, generator=generator) / 10
    weight = nn.Parameter(torch.zeros(20, 300))
    optimizer = SOAP([weight], lr=0.03, total_steps=200)
    for _ in range(200):
        optimizer.zero_grad()
        (inputs @ (weight - truth).T).square().mean().backward()
        optimizer.step()
    assert (weight - truth).std() < 0.05 * truth.std()
