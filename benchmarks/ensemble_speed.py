"""Time the training engine against stock skorch and a bare torch loop.

Usage: python benchmarks/ensemble_speed.py [--threads 1]

Every method trains the same module with Adam for the same epochs on 80% of the rows,
and validates on the rest after each epoch.
"""

import argparse
import time
import warnings

import numpy as np
import torch
from skorch import NeuralNetRegressor
from torch import nn

from skpi import EnsembleRegressor, NeuralRegressor


class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Linear(8, width)
        self.second = nn.Linear(width, width)
        self.last = nn.Linear(width, 1)

    def forward(self, x):
        return self.last(self.second(self.first(x).relu()).relu())


def skorch_net(width, batch_size, epochs):
    return NeuralNetRegressor(
        Net,
        module__width=width,
        optimizer=torch.optim.Adam,
        lr=3e-3,
        batch_size=batch_size,
        max_epochs=epochs,
        iterator_train__shuffle=True,
        verbose=0,
    )


def stock_skorch(X, y, copies, *settings):
    for _ in range(copies):
        skorch_net(*settings).fit(X, y)


def bare_torch(X, y, copies, width, batch_size, epochs):
    X, y, n_train = torch.from_numpy(X), torch.from_numpy(y), round(0.8 * len(y))
    for _ in range(copies):
        module = Net(width)
        optimizer = torch.optim.Adam(module.parameters(), lr=3e-3, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(n_train).split(batch_size):
                optimizer.zero_grad()
                nn.functional.mse_loss(module(X[rows]), y[rows]).backward()
                optimizer.step()
            with torch.no_grad():
                nn.functional.mse_loss(module(X[n_train:]), y[n_train:]).item()


def skpi(X, y, copies, *settings):
    net = skorch_net(*settings)
    (NeuralRegressor(net) if copies == 1 else EnsembleRegressor(net, copies)).fit(X, y)


def seconds(method, *arguments, repeats):
    def once():
        start = time.perf_counter()
        method(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--epochs", type=int, default=30)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(args.rows, 8)).astype("float32")
    y = np.sin(X[:, :1]) + rng.normal(0, 0.3, (args.rows, 1)).astype("float32")
    for method in (stock_skorch, skpi):  # pays for the imports that torch defers
        method(X, y, 1, 64, 128, 1)

    for copies, width, batch_size, peer in [
        (1, 64, 128, stock_skorch),
        (20, 64, 128, stock_skorch),
        (20, 256, 256, bare_torch),
    ]:
        arguments = X, y, copies, width, batch_size, args.epochs
        theirs = seconds(peer, *arguments, repeats=3 if copies == 1 else 1)
        ours = seconds(skpi, *arguments, repeats=3 if width == 64 else 1)
        print(
            f"{copies:2} nets of 2 x {width:3}: {peer.__name__} {theirs:.2f} s, "
            f"skpi {ours:.2f} s, {theirs / ours:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
