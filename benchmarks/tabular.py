"""Compare skpi's default with its peers on nine real tables, at 90%.

Usage: python benchmarks/tabular.py DATA_FOLDER [--peers NAME ...] [--results FILE]

The score is the geometric mean, over the sets, of the interval score over that of the
best peer on the set. Time is the same mean of fit plus predict, over MAPIE's CV+ on
LightGBM. With --results, the rows of methods that are not rerun are read from that
file.
"""

import argparse
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tabular_data import SETS, splits
from tabular_peers import PEERS
from threadpoolctl import threadpool_limits

from skpi import IntervalRegressor
from skpi.metrics import interval_score, mpiw, picp

LEVEL = 0.9


def skpi(X, y, X_test, level, seed):
    model = IntervalRegressor(confidence_level=level, random_state=seed).fit(X, y)
    return model.predict(X_test, return_interval=True)[1]


def run(method, folder, sets):
    for name in sets:
        for seed, X, y, X_test, y_test in splits(folder, name):
            start = time.perf_counter()
            interval = method(X, y, X_test, LEVEL, seed)
            yield {
                "data": name,
                "method": method.__name__,
                "seed": seed,
                "seconds": time.perf_counter() - start,
                "interval_score": interval_score(y_test, interval, LEVEL),
                "picp": picp(y_test, interval),
                "mpiw": mpiw(y_test, interval),
            }


def report(results):
    means = results.groupby(["data", "method"], sort=False).mean().unstack()
    scores, seconds = means["interval_score"], means["seconds"]
    scores = scores.div(scores.drop(columns="skpi").min(axis=1), axis=0)
    times = seconds.div(seconds["mapie_cv_plus_lightgbm"], axis=0)
    summary = {
        "score": np.exp(np.log(scores).mean()),
        "time": np.exp(np.log(times).mean()),
        "least coverage": means["picp"].min(),
        "most coverage": means["picp"].max(),
    }
    by_set = {
        "score": scores["skpi"],
        "coverage": means["picp", "skpi"],
        "seconds": seconds["skpi"],
        "time": times["skpi"],
    }
    print(pd.DataFrame(summary).sort_values("score").round(3).to_string())
    print("\nskpi on each set\n" + pd.DataFrame(by_set).round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--results", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)

    methods = [skpi, *(PEERS[name] for name in args.peers)]
    _, X, y, *_ = next(splits(args.folder, "yacht"))
    with threadpool_limits(args.threads):
        for method in methods:  # pays for deferred imports
            method(X, y, X, LEVEL, 0)
        results = pd.DataFrame(
            [row for method in methods for row in run(method, args.folder, args.sets)]
        )
    if args.results:
        if args.results.exists():
            earlier = pd.read_csv(args.results)
            results = pd.concat(
                [results, earlier[~earlier.method.isin(results.method)]]
            )
        results.to_csv(args.results, index=False)
    report(results[results.data.isin(args.sets)])


if __name__ == "__main__":
    main()
