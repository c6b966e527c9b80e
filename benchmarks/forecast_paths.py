"""Time 1,000 recursive paths of 48 steps against stepping through skorch's predict.

    python benchmarks/forecast_paths.py

Both sides run a 2 x 64 net on 24 lags. The peer predicts all paths in one call for each
step and adds a normal innovation; skpi also scales the series and calibrates each step.
"""

import time

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from skorch import NeuralNetRegressor
from torch import nn

from skpi import NeuralForecaster

N_PATHS, N_STEPS, N_LAGS = 1000, 48, 24


def make_net():
    layers = [nn.Linear(N_LAGS, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()]
    return NeuralNetRegressor(
        nn.Sequential(*layers, nn.Linear(64, 1)),
        optimizer=torch.optim.Adam,
        lr=3e-3,
        max_epochs=10,
        verbose=0,
    )


def skorch_paths(net, y, noise, rng):
    windows = np.tile(y[-N_LAGS:], (N_PATHS, 1))
    paths = np.empty((N_PATHS, N_STEPS), dtype=np.float32)
    for step in range(N_STEPS):
        paths[:, step] = net.predict(windows)[:, 0] + noise * rng.normal(size=N_PATHS)
        windows = np.column_stack([windows[:, 1:], paths[:, step]])
    return paths


def best_time(function, n_repeats):
    times = []
    for _ in range(n_repeats):
        start = time.process_time()
        assert function().shape == (N_PATHS, N_STEPS)
        times.append(time.process_time() - start)
    return min(times)


def main():
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    y = np.sin(np.arange(3000) * np.pi / 12) + 0.2 * rng.normal(size=3000)
    y = y.astype(np.float32)
    windows = sliding_window_view(y, N_LAGS + 1).copy()
    net = make_net().fit(windows[:, :-1], windows[:, -1:])
    peer = best_time(lambda: skorch_paths(net, y, 0.2, rng), 5)
    print(f"skorch.predict: {1000 * peer:.0f} ms")

    for name, estimator, n_estimators in [
        ("one such net", make_net(), 1),
        ("five such nets", make_net(), 5),
        ("the built-in five", None, 5),
    ]:
        forecaster = NeuralForecaster(
            estimator,
            N_STEPS,
            lags=N_LAGS,
            strategy="recursive",
            n_estimators=n_estimators,
            random_state=0,
        ).fit(None, y)
        own = best_time(forecaster.sample_paths, 20)
        print(f"skpi, {name}: {1000 * own:.1f} ms, {peer / own:.1f} times as fast")


if __name__ == "__main__":
    main()
