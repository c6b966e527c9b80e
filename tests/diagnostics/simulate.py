"""Measure the false alarms, the power and the cost of `diagnose`.

Usage: python -m tests.diagnostics.simulate [N_RUNS]

Scenarios that train a network, or that have 100,000 rows, get a fifth of the runs.
"""

import sys
import time
import warnings

import numpy as np
from torch import nn

from skpi import ConformalRegressor, IntervalRegressor, NeuralRegressor
from skpi.diagnostics import diagnose
from tests.diagnostics.scenarios import ASPECT_OF_FAULT, SOUND
from tests.nets import small_net, wavy


def fitted(model, rng, n_train, n_rows, noise):
    seed = int(rng.integers(2**31))
    model.set_params(random_state=seed).fit(*wavy(n_train, rng, noise))
    return model, *wavy(n_rows, rng, noise)


def plain_net(rng, n_rows=1000):
    return fitted(NeuralRegressor(small_net()), rng, 1000, n_rows, 0.3)


def calibrated_net(rng, n_rows=1000):
    return fitted(ConformalRegressor(small_net()), rng, 1000, n_rows, 0.3)


def overfitted_net(rng):
    module = nn.Sequential(
        nn.Linear(3, 96), nn.ReLU(), nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 1)
    )
    net = small_net(module, lr=0.01, max_epochs=300, callbacks=[], train_split=None)
    return fitted(ConformalRegressor(net), rng, 300, 1000, 0.5)


def count(scenario, n_runs, aspect=None, **params):
    rngs = map(np.random.default_rng, range(1000, 1000 + n_runs))
    causes = [diagnose(*scenario(rng, **params)).cause for rng in rngs]
    aspects = [cause.aspect for cause in causes if cause]
    named = f", {aspects.count(aspect)} as {aspect}" if aspect else ""
    rows = params.get("n_rows", 1000)
    print(f"{scenario.__name__}, {rows:,} rows: {len(aspects)} of {n_runs}{named}")


def cost():
    model, X, y = fitted(
        IntervalRegressor(), np.random.default_rng(0), 1000, 10**5, 0.3
    )
    start = time.process_time()
    model.predict(X, return_interval=True)
    predicted = time.process_time()
    diagnose(model, X, y)
    print(
        f"IntervalRegressor, 100,000 rows: predict {predicted - start:.2f} s, "
        f"diagnose {time.process_time() - predicted:.2f} s"
    )


def main(n_runs=200):
    warnings.filterwarnings("ignore", "On held-out rows")
    print("Alarms on sound models")
    for scenario in [*SOUND, plain_net, calibrated_net]:
        count(scenario, n_runs if scenario in SOUND else n_runs // 5)
        count(scenario, n_runs // 5, n_rows=100_000)
    print("\nAlarms on planted faults")
    for scenario, aspect in ASPECT_OF_FAULT.items():
        count(scenario, n_runs, aspect)
    count(overfitted_net, n_runs // 5, "quality")
    print()
    cost()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
