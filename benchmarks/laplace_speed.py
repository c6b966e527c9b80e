"""Time the full Laplace approximation against laplace-torch, on one thread.

    OMP_NUM_THREADS=1 python benchmarks/laplace_speed.py DATA_FOLDER

Both get the same trained network of 2,851 weights, fit on the 7,654 training rows of
the power plant set, and predict the variances of its 1,914 test rows.
"""

import argparse
import time

import numpy as np
import torch
from laplace import Laplace
from sklearn.frozen import FrozenEstimator
from skorch import NeuralNetRegressor
from tabular_data import splits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from skpi import LaplaceRegressor

NOISE, PRIOR_PRECISION = 0.25, 1.0


def standardised_rows(folder):
    _, X, y, X_test, _ = next(splits(folder, "power"))
    X, X_test = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, X_test))
    y = (y[:, None] - y.mean()) / y.std()
    return X.astype("f4"), y.astype("f4"), X_test.astype("f4")


def trained_net(X, y):
    torch.manual_seed(0)
    layers = [
        nn.Linear(4, 50),
        nn.ReLU(),
        nn.Linear(50, 50),
        nn.ReLU(),
        nn.Linear(50, 1),
    ]
    options = {"optimizer": torch.optim.Adam, "lr": 3e-3, "train_split": None}
    return NeuralNetRegressor(nn.Sequential(*layers), verbose=0, **options).fit(X, y)


def timed(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def run_skpi(net, X, y, X_test, **params):
    model = LaplaceRegressor(FrozenEstimator(net), weights="all", **params)
    model.fit(X, y[:, 0])
    return model.predict(X_test, return_std=True, kind="confidence")[1] ** 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--batch-size", type=int, default=128, help="for laplace-torch")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    X, y, X_test = standardised_rows(arguments.folder)
    net = trained_net(X, y)

    given = {"noise": NOISE, "prior_precision": PRIOR_PRECISION}
    ours, variances = timed(lambda: run_skpi(net, X, y, X_test, **given))
    tuned, _ = timed(lambda: run_skpi(net, X, y, X_test, noise=NOISE))
    default, _ = timed(lambda: run_skpi(net, X, y, X_test, random_state=0))

    rows = TensorDataset(torch.from_numpy(X), torch.from_numpy(y))
    batches = torch.from_numpy(X_test).split(arguments.batch_size)
    peer = Laplace(
        net.module_,
        "regression",
        "all",
        "full",
        sigma_noise=NOISE,
        prior_precision=PRIOR_PRECISION,
    )
    fit, _ = timed(lambda: peer.fit(DataLoader(rows, arguments.batch_size)))
    predict, theirs = timed(lambda: torch.cat([peer(x)[1] for x in batches]))
    tune, _ = timed(lambda: peer.optimize_prior_precision(pred_type="glm"))

    error = np.abs(variances / theirs.numpy().ravel() - 1)
    print(
        f"Variances differ by {np.median(error):.2%} (median), {error.max():.2%} (most)"
    )
    print(f"laplace-torch: fit {fit:.1f} s, predict {predict:.1f} s, tune {tune:.1f} s")
    for name, own, other in [
        ("given prior", ours, fit + predict),
        ("tuned prior", tuned, fit + predict + tune),
        ("tuned prior and noise", default, fit + predict + tune),
    ]:
        print(f"{name:22} {own:5.1f} s against {other:5.1f} s: {other / own:.1f}x")


if __name__ == "__main__":
    main()
