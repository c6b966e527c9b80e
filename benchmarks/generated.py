"""Compare the default with tree peers on generated tables whose truth is known.

Usage: python benchmarks/generated.py [--rows 100 200 500 2000] [--seeds 2]

The first table has interval scores at 90% over that of the true quantiles; peers get
one-hot categories. The second has the default's coverage: at several levels, and at 90%
in each third of its predicted width.
"""

import argparse
import logging
import warnings
from itertools import product

import numpy as np
import pandas as pd
import torch
from generated_data import PROBLEMS, draw
from tabular_peers import PEERS

from skpi import IntervalRegressor
from skpi.metrics import interval_score, picp

LEVELS = [0.9, 0.5, 0.8, 0.95, 0.99]
TREES = ["mapie_cv_plus_lightgbm", "mapie_cqr_lightgbm", "crepes_forest"]


def run(name, n_rows, seed):
    rng = np.random.default_rng(seed)
    X, y, _ = draw(name, n_rows, rng)
    X_test, y_test, quantile = draw(name, 3000, rng)
    model = IntervalRegressor(random_state=seed).fit(X, y)
    ours = model.predict(X_test, return_interval=True, confidence_level=LEVELS)[1]
    intervals = {"skpi": ours[..., 0]}
    train, test = np.split(
        pd.get_dummies(pd.concat([X, X_test])).to_numpy(float), [n_rows]
    )
    intervals |= {peer: PEERS[peer](train, y, test, 0.9, seed) for peer in TREES}
    oracle = interval_score(y_test, np.column_stack([quantile(0.05), quantile(0.95)]))
    scores = {k: interval_score(y_test, each) / oracle for k, each in intervals.items()}

    coverage = dict(sorted(zip(LEVELS, picp(y_test, ours), strict=True)))
    thirds = np.array_split(np.argsort(ours[:, 1, 0] - ours[:, 0, 0]), 3)
    for label, rows in zip(["narrow", "middle", "wide"], thirds, strict=True):
        coverage[label] = picp(y_test[rows], ours[rows, :, 0])
    return scores, coverage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 200, 500, 2000])
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    cases = list(product(PROBLEMS, args.rows, range(args.seeds)))
    index = pd.MultiIndex.from_tuples(cases, names=["problem", "rows", "seed"])
    for results in zip(*(run(*case) for case in cases), strict=True):
        table = pd.DataFrame(results, index)
        print(table.groupby(["rows", "problem"]).mean().round(3).to_string())
        print(table.groupby("rows").mean().round(3).to_string(), "\n")


if __name__ == "__main__":
    main()
