"""Time every public part at growing sizes, with its peak memory.

Usage: python benchmarks/scale.py [--rows 300 10000 100000] [--only NAME ...]

Each case runs in a process of its own, on one thread. Strategies get a 2 x 64 net
trained for ten epochs; all else has its default settings. "use" is predicting intervals
for as many rows as were fitted (for forecasters, 24 steps of each series of 1,000
values), and "one" is doing so for one row. Memory is the rise in the peak resident size
over imports and data. Needs a POSIX system.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import time
import warnings
from inspect import signature

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from skorch import NeuralNetRegressor
from torch import nn

import skpi
from skpi import metrics
from skpi.diagnostics import diagnose

REGRESSORS = [name for name in skpi.__all__ if name.endswith("Regressor")]
FORECASTERS = [name for name in skpi.__all__ if name.endswith("Forecaster")]
METRICS = [
    "picp",
    "mpiw",
    "pinaw",
    "pinafd",
    "mid_interval_deviation",
    "cwc",
    "interval_score",
]


def regressor(name):
    kind = getattr(skpi, name)
    first = next(iter(signature(kind).parameters))
    if name == "IntervalRegressor" or first not in ("net", "estimator"):
        return kind(random_state=0)
    dropout = nn.Dropout(0.05 * (name == "DropoutRegressor"))
    module = nn.Sequential(
        nn.Linear(8, 64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        dropout,
        nn.Linear(64, 1),
    )
    net = NeuralNetRegressor(module, optimizer=torch.optim.Adam, lr=3e-3, verbose=0)
    return kind(net, random_state=0)


def steps(name, n_rows):
    """Return the calls to time, by their labels."""
    X, y = make_friedman1(n_rows, n_features=8, noise=1, random_state=0)
    if name in REGRESSORS:
        model = regressor(name)
        return {
            "fit": lambda: model.fit(X, y),
            "use": lambda: model.predict(X, return_interval=True),
            "one": lambda: model.predict(X[:1], return_interval=True),
        }
    if name in FORECASTERS:
        series, step = np.divmod(np.arange(n_rows), 1000)
        table = pd.DataFrame({"step": step, "series": series})
        model = getattr(skpi, name)(
            horizon=24, time_col="step", series_col="series", random_state=0
        )
        values = y + 10 * np.sin(2 * np.pi * step / 24)
        return {"fit": lambda: model.fit(table, values), "use": model.forecast}
    if name == "GridSearchCV":
        scoring, grid = metrics.interval_scorer(), {"net__lr": [1e-3, 3e-3]}
        search = GridSearchCV(regressor("NeuralRegressor"), grid, scoring=scoring)
        return {"fit": lambda: search.fit(X, y)}
    model = skpi.ConformalRegressor(Ridge(), random_state=0).fit(X, y)
    if name == "diagnose":
        return {"use": lambda: diagnose(model, X, y)}
    if name == "crps":
        distribution = model.predict_distribution(X)
        return {"use": lambda: metrics.crps(y, distribution)}
    interval = model.predict(X, return_interval=True)[1]
    return {"use": lambda: [getattr(metrics, each)(y, interval) for each in METRICS]}


def measure(name, n_rows):
    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    calls = steps(name, n_rows)
    result, before = {"name": name, "rows": n_rows}, peak()
    for label, call in calls.items():
        start = time.perf_counter()
        call()
        result[f"{label} (s)"] = time.perf_counter() - start
    return {**result, "memory (MB)": round(peak() - before)}


def main():
    names = [*REGRESSORS, *FORECASTERS, "GridSearchCV", "diagnose", "crps", "metrics"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    for statement in [
        "import skpi",
        "import skpi.metrics",
        "from skpi import IntervalRegressor",
    ]:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", statement], check=True)
        print(f"{statement}: {time.perf_counter() - start:.2f} s")

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    measure("NeuralRegressor", 100)  # pays for deferred imports, before any fork
    cases = [(name, n_rows) for name in args.only for n_rows in args.rows]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        results = pool.starmap(measure, cases, chunksize=1)
    print(pd.DataFrame(results).round(4).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
