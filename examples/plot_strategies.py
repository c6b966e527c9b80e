"""
Every strategy on one network
=============================

Hand the same skorch net to each strategy. The noise grows with x, and the plots reach
past the training rows on both sides.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from torch import nn

import skpi
from skpi.metrics import interval_score, picp

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, size=(3000, 1))
y = np.sin(1.5 * X[:, 0]) + rng.normal(scale=0.05 + 0.08 * (X[:, 0] + 3))
X_train, y_train, X_test, y_test = X[:600], y[:600], X[600:], y[600:]

module = nn.Sequential(
    nn.Linear(1, 48),
    nn.SiLU(),
    nn.Linear(48, 48),
    nn.SiLU(),
    nn.Dropout(0.05),
    nn.Linear(48, 1),
)
net = NeuralNetRegressor(
    module,
    optimizer=torch.optim.Adam,
    lr=0.01,
    max_epochs=100,
    callbacks=[EarlyStopping(patience=20, load_best=True)],
    verbose=0,
)

stack = skpi.MeanVarianceRegressor(skpi.BootstrapRegressor(net))
with_band = {
    "Delta": skpi.DeltaRegressor(net),
    "Laplace": skpi.LaplaceRegressor(net),
    "Dropout": skpi.DropoutRegressor(net),
    "Ensemble": skpi.EnsembleRegressor(net),
    "Bootstrap": skpi.BootstrapRegressor(net),
    "Conformal(MeanVariance(Bootstrap))": skpi.ConformalRegressor(stack, cv="oob"),
}
without_band = {
    "MeanVariance": skpi.MeanVarianceRegressor(net),
    "QuantileNet": skpi.QuantileNetRegressor(net),
    "LUBE": skpi.LUBERegressor(net),
    "Residual": skpi.ResidualRegressor(net),
    "Conformal": skpi.ConformalRegressor(net),
    "JackknifePlus": skpi.JackknifePlusRegressor(net),
}
models = with_band | without_band
for model in models.values():
    model.set_params(random_state=0).fit(X_train, y_train)

# %%
# The light area is the 90% interval for an observation. The dark one is the band for
# the expected value, which widens where there are no rows.

grid = np.linspace(-4, 4, 200)[:, None]
_, axes = plt.subplots(
    4, 3, figsize=(11, 10), sharex=True, sharey=True, layout="constrained"
)
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    y_pred, interval = model.predict(grid, return_interval=True)
    ax.plot(X_train, y_train, ".", color="0.5", markersize=2)
    ax.fill_between(grid[:, 0], *interval.T, color="C0", alpha=0.25, linewidth=0)
    if name in with_band:
        _, band = model.predict(grid, return_interval=True, kind="confidence")
        ax.fill_between(grid[:, 0], *band.T, color="C0", alpha=0.55, linewidth=0)
    ax.plot(grid, y_pred, color="navy", linewidth=1)
    ax.set(title=name, ylim=(-3.5, 3.5))
plt.show()

# %%
# All cover about 90% on average. Those that follow the noise also cover its noisiest
# third, and have the better, lower, interval score.

noisy = X_test[:, 0] > 1
scores = {}
for name, model in models.items():
    _, interval = model.predict(X_test, return_interval=True)
    scores[name] = {
        "coverage": picp(y_test, interval),
        "coverage where x > 1": picp(y_test[noisy], interval[noisy]),
        "interval score": interval_score(y_test, interval),
    }
pd.DataFrame(scores).T.round(2)
