"""Compare skpi with the published nets and the oracle on Kabir's ten sets, at 95%.

Usage: python benchmarks/kabir.py DATA_FOLDER [--sets K ...] [--methods NAME ...]

DATA_FOLDER, or its subfolder kabir, holds the files of dipuk0506/UQ-Data as
data1_train.csv.gz and so on. Models are fitted on the training file and scored on the
test file. The oracle is the true quantiles. The published widths are from the authors'
notebooks, which score the validation file.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping, LRScheduler
from torch import nn

from skpi import (
    ConformalRegressor,
    IntervalRegressor,
    QuantileNetRegressor,
    RVFLRegressor,
)
from skpi.datasets import kabir_quantiles
from skpi.metrics import interval_score, picp, pinaw

LEVEL = 0.95
PUBLISHED_PINAW = pd.DataFrame(
    [
        [0.060, 0.143, 0.177, 0.275, 0.897, 0.231, 0.244, 1.22, 0.304, 0.161],
        [0.066, 0.201, 0.619, 0.273, 0.932, 0.231, 0.293, 1.20, 0.253, 0.121],
    ],
    index=["published shallow net", "published RVFL"],
    columns=range(1, 11),
)


class Shallow(nn.Sequential):
    """One hidden layer, whose units start steep enough to bend all over the inputs."""

    def __init__(self, n_features_in, n_outputs, width=100):
        hidden = nn.Linear(n_features_in, width)
        super().__init__(hidden, nn.Tanh(), nn.Linear(width, n_outputs))
        with torch.no_grad():
            hidden.weight *= 4
            hidden.bias *= 4


def shallow_net():
    net = NeuralNetRegressor(
        Shallow,
        optimizer=torch.optim.Adam,
        lr=0.03,
        max_epochs=300,
        callbacks=[
            LRScheduler("CosineAnnealingLR", T_max=300),
            EarlyStopping(patience=300, load_best=True),
        ],
        verbose=0,
    )
    return ConformalRegressor(QuantileNetRegressor(net))


METHODS = {"default": IntervalRegressor, "shallow": shallow_net, "rvfl": RVFLRegressor}


def read(folder, k, subset):
    folder = folder / "kabir" if (folder / "kabir").is_dir() else folder
    values = pd.read_csv(folder / f"data{k}_{subset}.csv.gz").to_numpy()
    return values[:, :-1], values[:, -1]


def run(folder, k, methods):
    X, y = read(folder, k, "test")
    oracle = kabir_quantiles(k, X, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    train = read(folder, k, "train")
    for name in [*methods, "oracle"]:
        start, interval = time.process_time(), oracle
        if name != "oracle":
            model = METHODS[name]().set_params(confidence_level=LEVEL, random_state=0)
            interval = model.fit(*train).predict(X, return_interval=True)[1]
        yield {
            "set": k,
            "method": name,
            "score": interval_score(y, interval, LEVEL)
            / interval_score(y, oracle, LEVEL),
            "pinaw": pinaw(y, interval),
            "coverage": picp(y, interval),
            "seconds": time.process_time() - start,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    sets = list(PUBLISHED_PINAW)
    parser.add_argument("--sets", nargs="+", type=int, choices=sets, default=sets)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    args = parser.parse_args()

    rows = [row for k in args.sets for row in run(args.folder, k, args.methods)]
    table = pd.DataFrame(rows).pivot_table(index="method", columns="set", sort=False)
    scores = table["score"].drop("oracle")
    # Sets 9 and 10 test gaps and edges, where no model can know what the oracle does.
    if dense := [k for k in args.sets if k <= 8]:
        scores["geometric mean, sets up to 8"] = np.exp(
            np.log(scores[dense]).mean(axis=1)
        )
    for title, part in {
        "Interval score over the oracle's": scores,
        "PINAW": pd.concat([table["pinaw"], PUBLISHED_PINAW[args.sets]]),
        "Coverage": table["coverage"],
        "CPU seconds": table["seconds"].drop("oracle"),
    }.items():
        print(f"\n{title}\n{part.round(3).to_string()}")


if __name__ == "__main__":
    main()
