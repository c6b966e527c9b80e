"""Coverage and interval score of every strategy around one ordinary network.

    python benchmarks/strategies.py DATA_FOLDER [--max-rows 2000] [--only Bootstrap]

The net has two hidden layers of 64 and trains with Adam, once with early stopping and
once for a fixed number of epochs on all rows. Every strategy has its default settings.
"Score" is the geometric mean over the sets of the interval score at 90%, in standard
deviations of y.
"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd
import torch
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from tabular_data import SETS, splits
from torch import nn

import skpi
from skpi.metrics import interval_score, picp


class Perceptron(nn.Sequential):
    def __init__(self, n_features_in, n_outputs=1, dropout=0.0):
        super().__init__()
        for n_in in (n_features_in, 64):
            self.extend([nn.Linear(n_in, 64), nn.ReLU()])
            if dropout:
                self.append(nn.Dropout(dropout))
        self.append(nn.Linear(64, n_outputs))


def ordinary_net(stops_early):
    net = NeuralNetRegressor(
        Perceptron, optimizer=torch.optim.Adam, lr=3e-3, batch_size=128, verbose=0
    )
    if not stops_early:
        return net.set_params(max_epochs=100, train_split=None)
    stopping = EarlyStopping(patience=10, load_best=True)
    return net.set_params(max_epochs=200, callbacks=[stopping])


def mean_variance_bootstrap(net):
    return skpi.MeanVarianceRegressor(skpi.BootstrapRegressor(net))


STRATEGIES = {
    "Neural": lambda net: skpi.NeuralRegressor(net),
    "QuantileNet": lambda net: skpi.QuantileNetRegressor(net),
    "LUBE": lambda net: skpi.LUBERegressor(net),
    "RVFL": lambda net: skpi.RVFLRegressor(),
    "Delta": lambda net: skpi.DeltaRegressor(net),
    "Laplace": lambda net: skpi.LaplaceRegressor(net),
    "Dropout": lambda net: skpi.DropoutRegressor(net.set_params(module__dropout=0.1)),
    "Ensemble": lambda net: skpi.EnsembleRegressor(net),
    "Bootstrap": lambda net: skpi.BootstrapRegressor(net),
    "Bootstrap(residual)": lambda net: skpi.BootstrapRegressor(net, 20, "residual"),
    "Bootstrap(block)": lambda net: skpi.BootstrapRegressor(net, 20, "block"),
    "MeanVariance": lambda net: skpi.MeanVarianceRegressor(net),
    "MeanVariance(Bootstrap)": mean_variance_bootstrap,
    "Residual": lambda net: skpi.ResidualRegressor(net),
    "Conformal": lambda net: skpi.ConformalRegressor(net),
    "Conformal(MeanVariance(Bootstrap))": lambda net: skpi.ConformalRegressor(
        mean_variance_bootstrap(net)
    ),
    "Conformal(MeanVariance(Bootstrap),oob)": lambda net: skpi.ConformalRegressor(
        mean_variance_bootstrap(net), cv="oob"
    ),
    "JackknifePlus": lambda net: skpi.JackknifePlusRegressor(net),
}


def measure(model, X, y, X_test, y_test):
    start = time.process_time()
    interval = model.fit(X, y).predict(X_test, return_interval=True)[1]
    return {
        "seconds": time.process_time() - start,
        "coverage": picp(y_test, interval),
        "score": interval_score(y_test, interval, confidence_level=0.9) / y.std(),
    }


def run(folder, strategies, sets, max_rows, n_splits):
    for name in sets:
        for seed, *data in itertools.islice(splits(folder, name), n_splits):
            # The rows of a split are already shuffled.
            data = [values[:max_rows] for values in data]
            for strategy, stops in itertools.product(strategies, [True, False]):
                model = STRATEGIES[strategy](ordinary_net(stops))
                figures = measure(model.set_params(random_state=seed), *data)
                yield {"strategy": strategy, "stops": stops, "set": name, **figures}


def summarise(results):
    by_set = results.groupby(["strategy", "stops", "set"], sort=False).mean()
    return by_set.groupby(["strategy", "stops"], sort=False).agg(
        coverage=("coverage", "mean"),
        lowest=("coverage", "min"),
        highest=("coverage", "max"),
        score=("score", lambda scores: np.exp(np.log(scores).mean())),
        seconds=("seconds", "mean"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds tabular/<set>.csv.gz")
    parser.add_argument("--max-rows", type=int, default=2000, help="to train, to test")
    parser.add_argument("--splits", type=int, default=1, help="of a small set, up to 5")
    parser.add_argument("--only", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--csv", help="where to write each single result")
    args = parser.parse_args()

    torch.set_num_threads(1)
    rows = run(args.folder, args.only, args.sets, args.max_rows, args.splits)
    results = pd.DataFrame(rows)
    if args.csv:
        results.to_csv(args.csv, index=False)
    print(summarise(results).round(3).to_string())


if __name__ == "__main__":
    main()
