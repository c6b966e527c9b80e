"""Data as people really hold it, against every estimator."""

import signal
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import get_tags
from torch import nn

from skpi.metrics import interval_score, mpiw, picp
from tests.estimators import NAMES, accepts, bounds, make
from tests.nets import MLP, small_net, wavy

X, y = wavy(300)
X_new, y_new = wavy(1000, seed=1)
WITH_NET = [
    name for name in NAMES if accepts(name, "net") or accepts(name, "estimator")
]

every_estimator = pytest.mark.parametrize("name", NAMES)
with_net = pytest.mark.parametrize("name", WITH_NET)


@cache
def clean_bounds(name):
    return bounds(make(name).fit(X, y), X_new)


@cache
def whole_number_bounds(name):
    return bounds(make(name).fit(whole(X[:120]) * 1.0, y[:120]), whole(X_new) * 1.0)


def whole(X):
    return np.c_[(4 * X[:, :2]).round(), X[:, 2] > 0].astype(int)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "sparse": sparse.csr_array,
    "nullable": lambda X: pd.DataFrame(X, index=[7] * len(X)).astype(
        {0: "Int64", 1: "double[pyarrow]", 2: "boolean"}
    ),
    "polars": lambda X: pl.DataFrame(X, schema=list("abc"), orient="row"),
}


@every_estimator
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_act_like_the_array(name, container):
    convert = CONTAINERS[container]
    target = pd.Series(y[:120], index=np.arange(120)[::-1], dtype="Float64")
    model = make(name).fit(convert(whole(X[:120])), target)
    interval = bounds(model, convert(whole(X_new)))
    assert_allclose(interval, whole_number_bounds(name), atol=1e-6)


@every_estimator
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_column_of_targets_is_a_vector(name):
    assert_array_equal(bounds(make(name).fit(X, y[:, None]), X_new), clean_bounds(name))


@every_estimator
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_bounds_follow_the_units(name, scale, shift):
    units = np.array([1e6, 1, 1e-6])
    model = make(name, bounds=None).fit(X * units, y * scale + shift)
    interval = (bounds(model, X_new * units) - shift) / scale
    assert_allclose(interval, clean_bounds(name), atol=0.02 if shift else 1e-3)


@every_estimator
def test_a_constant_column_and_sorted_rows_do_no_harm(name):
    order = np.argsort(y)
    model = make(name).fit(np.c_[X, np.full(300, 0.1)][order], y[order])
    interval = bounds(model, np.c_[X_new, np.full(1000, 0.1)])
    assert picp(y_new, interval) > 0.8
    assert interval_score(y_new, interval) < 1.3 * interval_score(
        y_new, clean_bounds(name)
    )


@every_estimator
def test_rows_without_weight_do_not_count(name):
    ruined = np.where(np.arange(300) < 60, 1e6, y)
    results = [
        bounds(
            make(name).fit(X, ruined, sample_weight=np.where(ruined > 9, w, 1)), X_new
        )
        for w in (0, 1e-9)
    ]
    assert_allclose(*results)
    assert picp(y_new, results[0]) > 0.8
    assert mpiw(y_new, results[0]) < 2


@every_estimator
def test_weights_reach_training_and_calibration(name):
    light = np.arange(600) % 2 == 0
    rows, target = wavy(600)
    target[light] += 3 + np.random.default_rng(0).normal(size=300)
    model = make(name).fit(rows, target, sample_weight=np.where(light, 0.002, 1))
    interval = bounds(model, X_new)
    assert picp(y_new, interval) > 0.8
    assert mpiw(y_new, interval) < 2


def memoriser():
    return small_net(
        module__width=128, module__dropout=0.02, callbacks=[], max_epochs=40
    )


@every_estimator
@pytest.mark.parametrize("marked_by", ["copies", "groups"])
def test_repeated_rows_do_not_leak(name, marked_by):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1150, 12))
    target = rows[:, 0] + rng.normal(size=1150)
    repeats = rng.permutation(np.tile(np.arange(150), 4))
    jitter = rng.normal(0, 1e-3, size=(600, 12)) * (marked_by == "groups")
    groups = repeats if marked_by == "groups" else None
    model = make(name, memoriser())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(rows[repeats] + jitter, target[repeats], groups=groups)
    assert picp(target[150:], bounds(model, rows[150:])) > 0.77


@every_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_small_and_degenerate_tables(name):
    constant = bounds(make(name).fit(X[:80], np.full(80, 7.5)), X_new)
    assert_allclose(constant, 7.5, atol=1e-6)
    wide = np.random.default_rng(0).normal(size=(60, 100))
    for rows, target in [(X[:30], y[:30]), (X[:80, :1], y[:80]), (wide, y[:60])]:
        interval = bounds(
            make(name, confidence_level=0.75).fit(rows, target), rows + 0.1
        )
        assert 0.1 < mpiw(target, interval) < 12


@every_estimator
def test_outliers_do_not_inflate_the_widths(name):
    rows, target = wavy(1000, seed=2)
    target[::100] += 12 * np.resize([1, -1], 10)
    interval = bounds(make(name).fit(rows, target), X_new)
    assert picp(y_new, interval) > 0.83
    assert mpiw(y_new, interval) < 1.6


@every_estimator
def test_auto_bounds_keep_counts_from_going_negative(name):
    counts = np.random.default_rng(0).poisson(np.exp(np.r_[X, X_new][:, 0] - 1))
    interval = bounds(make(name, bounds="auto").fit(X, counts[:300]), X_new)
    assert interval.min() == 0
    assert picp(counts[300:], interval) > 0.82


@every_estimator
def test_text_and_gaps_are_handled_or_the_column_is_named(name):
    frame = pd.DataFrame(X, columns=list("abc"))
    for faulty in (frame.assign(b=list("xy") * 150), frame.assign(b=frame.b.shift())):
        if get_tags(make(name)).input_tags.allow_nan:
            assert np.isfinite(bounds(make(name).fit(faulty, y), faulty)).all()
        else:
            with pytest.raises(ValueError, match="Column 'b'"):
                make(name).fit(faulty, y)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 6, batch_first=True)
        self.dropout = nn.Dropout(0.05)
        self.last = nn.Linear(6, 1)

    def forward(self, x):
        return self.last(self.dropout(self.lstm(x)[0][:, -1])).squeeze(-1)


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, 6)
        self.head = nn.Sequential(nn.Dropout(0.05), nn.Linear(6, 1))

    def forward(self, ids):
        return self.head(self.embedding(ids).sum(1))


@with_net
@pytest.mark.parametrize("module", [Recurrent, Embedded])
def test_sequences_and_ids(name, module):
    rng = np.random.default_rng(0)
    if module is Recurrent:
        rows = rng.normal(size=(500, 3, 2))
        target = rows[:, -1, 0] + 0.2 * rng.normal(size=500)
    else:
        rows = rng.integers(10, size=(500, 2))
        target = np.sin(rows).sum(axis=1) + 0.2 * rng.normal(size=500)
    model = make(name, small_net(module, max_epochs=15, lr=0.1)).fit(
        rows[:250], target[:250]
    )
    assert model.score(rows[250:], target[250:]) > 0.6
    assert picp(target[250:], bounds(model, rows[250:])) > 0.77


@with_net
def test_a_module_instance_is_copied_and_gets_fresh_weights(name):
    torch.manual_seed(0)
    instances = [MLP(dropout=0.05), MLP(dropout=0.05)]
    before = [weight.clone() for weight in instances[0].parameters()]
    first, second = (
        bounds(make(name, small_net(module, max_epochs=8)).fit(X, y), X_new)
        for module in instances
    )
    assert_array_equal(first, second)
    assert all(map(torch.equal, before, instances[0].parameters()))


@with_net
def test_batch_norm_survives_a_last_row_and_prediction(name):
    module = nn.Sequential(
        nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.05), nn.Linear(8, 1)
    )
    net = small_net(module, batch_size=40, max_epochs=5)
    model = make(name, net).fit(X[:102], y[:102])  # 81 of them train
    expected = bounds(model, X_new[:1])
    bounds(model, 100 * X_new)
    assert_array_equal(bounds(model, X_new[:1]), expected)


@with_net
def test_divergence_is_an_error(name):
    module = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.05), nn.Linear(8, 1))
    net = small_net(module, optimizer=torch.optim.SGD, lr=1e4)
    with pytest.raises(FloatingPointError, match="diverged"):
        make(name, net).fit(X, y)


@with_net
def test_learning_nothing_is_a_warning(name):
    with pytest.warns(ConvergenceWarning, match="no better than a constant"):
        make(name).fit(X, np.random.default_rng(1).normal(size=300))


class Interrupted(MLP):
    def forward(self, x):
        if self.training and torch.is_grad_enabled():
            signal.raise_signal(signal.SIGINT)
        return super().forward(x)


@with_net
@pytest.mark.parametrize("optimizer", [torch.optim.Adam, torch.optim.Rprop])
def test_ctrl_c_reaches_the_caller(name, optimizer):
    model = make(
        name, small_net(Interrupted, module__dropout=0.05, optimizer=optimizer)
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        signal.signal(signal.SIGINT, previous)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("name", [name for name in NAMES if accepts(name, "n_jobs")])
def test_n_jobs_does_not_change_the_result(name):
    net = small_net(module__dropout=0.05, optimizer=torch.optim.Rprop, max_epochs=5)
    options = {"cv": 3} if name in ("ConformalRegressor", "ResidualRegressor") else {}
    one, two = (
        bounds(make(name, net, n_jobs=n_jobs, **options).fit(X, y), X_new)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one, two)
