"""Time the default's intervals and the metrics against MAPIE's.

Usage: python benchmarks/prediction_speed.py [--threads 1]
"""

import argparse
import resource
import timeit
import warnings

import numpy as np
import torch
from mapie.metrics import regression as mapie
from mapie.regression import SplitConformalRegressor
from sklearn.datasets import make_friedman1
from tabular_peers import StockSkorch

from skpi import IntervalRegressor, metrics


def compare(work, ours, theirs, number):
    ours, theirs = (
        min(timeit.repeat(call, number=number, repeat=5)) / number
        for call in (ours, theirs)
    )
    print(
        f"{work:26} skpi {1e3 * ours:8.2f} ms, MAPIE {1e3 * theirs:8.2f} ms, "
        f"{theirs / ours:.1f} times as fast"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    torch.set_num_threads(parser.parse_args().threads)
    warnings.simplefilter("ignore")
    X, y = make_friedman1(100_000, n_features=8, noise=1, random_state=0)
    ours = IntervalRegressor(random_state=0).fit(X[:2000], y[:2000])
    million = np.tile(X, (10, 1))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours.predict(million, return_interval=True)
    rise = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(
        f"A million rows raise the peak memory by {rise / 1024:.0f} MB, output included"
    )

    theirs = SplitConformalRegressor(StockSkorch(max_epochs=5).fit(X[:1500], y[:1500]))
    theirs.conformalize(X[1500:2000], y[1500:2000])
    for rows, number in [(X, 1), (X[:1], 100)]:
        compare(
            f"intervals, {len(rows):,} rows",
            lambda rows=rows: ours.predict(rows, return_interval=True),
            lambda rows=rows: theirs.predict_interval(rows),
            number,
        )

    interval = np.stack([y - 1, y + 1], axis=1)[..., None] + 2 * X[:, :1, None]
    for name, peer in [
        ("picp", lambda: mapie.regression_coverage_score(y, interval)),
        ("mpiw", lambda: mapie.regression_mean_width_score(interval)),
        ("interval_score", lambda: mapie.regression_mwi_score(y, interval, 0.9)),
    ]:
        metric = getattr(metrics, name)
        compare(name, lambda metric=metric: metric(y, interval), peer, 20)


if __name__ == "__main__":
    main()
