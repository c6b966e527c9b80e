"""Small nets and data that many tests share."""

import numpy as np
import torch
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from torch import nn


class MLP(nn.Module):
    def __init__(self, n_features_in=3, n_outputs=1, width=24, dropout=0.0):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(n_features_in, width),
            nn.Tanh(),
            nn.Dropout(dropout),
            nn.Linear(width, n_outputs),
        )

    def forward(self, x):
        return self.layers(x)


def small_net(module=MLP, **params):
    """A skorch net that learns `wavy` in a fraction of a second."""
    defaults = {
        "optimizer": torch.optim.Adam,
        "lr": 0.03,
        "max_epochs": 40,
        "callbacks": [EarlyStopping(patience=8, load_best=True)],
        "verbose": 0,
    }
    return NeuralNetRegressor(module, **{**defaults, **params})


def wavy(n_rows, seed=0, noise=0.3):
    """Three features, a smooth mean and normal noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, size=(n_rows, 3))
    return X, wavy_mean(X) + noise * rng.normal(size=n_rows)


def wavy_mean(X):
    return np.sin(X[:, 0]) + 0.5 * X[:, 1]
