"""Generalised linear models: simulated rows, a net to fit them, and references."""

from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
import torch
from scipy import optimize, special, stats
from skorch import NeuralNetRegressor
from statsmodels.othermod.betareg import BetaModel
from statsmodels.tools.numdiff import approx_hess
from torch import nn

from skpi import NeuralRegressor

SIZE_NAMES = {
    "poisson": "exposure",
    "negative_binomial": "exposure",
    "gamma": "exposure",
    "beta": None,
    "binomial": "trials",
    "beta_binomial": "trials",
}


class Reference(NamedTuple):
    """The fitted linear predictor of each row, and its standard error."""

    linked: np.ndarray
    error: np.ndarray


def linear_net(n_features=2, bias=True, **params):
    """A linear module that trains to convergence on all rows."""
    defaults = {
        "optimizer": torch.optim.LBFGS,
        "optimizer__line_search_fn": "strong_wolfe",
        "lr": 1.0,
        "max_epochs": 3,
        "batch_size": -1,
        "train_split": None,
        "verbose": 0,
    }
    module = nn.Linear(n_features, 1, bias)
    return NeuralNetRegressor(module, **{**defaults, **params})


def glm(family, net=None, **params):
    size = {SIZE_NAMES[family]: 2} if SIZE_NAMES[family] else {}
    return NeuralRegressor(net or linear_net(), family=family, **size, **params)


def linear_rows(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal([1, -20], [1, 5], size=(n_rows, 2))
    return X, 3 + X @ [2, 0.3] + rng.normal(size=n_rows)


def glm_rows(family, n_rows, seed=0):
    """Two features, then the exposure or the trials if the family has them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    linked = 0.3 + X @ [0.6, -0.4]
    exposure, trials = rng.uniform(2, 20, n_rows), rng.integers(10, 60, n_rows)
    mean, chance = exposure * np.exp(linked), special.expit(linked)
    share = rng.beta(12 * chance, 12 * (1 - chance))
    y = {
        "poisson": rng.poisson(mean),
        "negative_binomial": rng.negative_binomial(4, 4 / (4 + mean)),
        "gamma": rng.gamma(5, mean / 5),
        "beta": share,
        "binomial": rng.binomial(trials, chance),
        "beta_binomial": rng.binomial(trials, share),
    }[family]
    size = {"exposure": [exposure], "trials": [trials], None: []}[SIZE_NAMES[family]]
    return np.column_stack([X, *size]), y


def reference_fit(family, X, y):
    design, size = sm.add_constant(X[:, :2]), X[:, -1]
    if family == "beta_binomial":
        coefficients, covariance = _fit_beta_binomial(design, y, size)
    else:
        fit = _statsmodels_fit(family, design, y, size)
        coefficients, covariance = fit.params, fit.cov_params()
    variance = ((design @ covariance[:3, :3]) * design).sum(axis=1)
    return Reference(design @ coefficients[:3], np.sqrt(variance))


def _statsmodels_fit(family, design, y, size):
    if family == "beta":
        return BetaModel(y, design).fit(disp=0)
    if family == "binomial":
        return sm.GLM(np.c_[y, size - y], design, sm.families.Binomial()).fit()
    if family == "negative_binomial":
        alpha = sm.NegativeBinomial(y, design, exposure=size).fit(disp=0).params[-1]
        law = sm.families.NegativeBinomial(alpha=alpha)
    elif family == "gamma":
        law = sm.families.Gamma(sm.families.links.Log())
    else:
        law = sm.families.Poisson()
    return sm.GLM(y, design, law, exposure=size).fit()


def _fit_beta_binomial(design, y, trials):
    def loss(params):
        chance, total = special.expit(design @ params[:3]), np.exp(params[3])
        a, b = total * chance, total * (1 - chance)
        return -stats.betabinom.logpmf(y, trials.astype(int), a, b).sum()

    best = optimize.minimize(loss, [0, 0, 0, 2]).x
    return best, np.linalg.inv(approx_hess(best, loss))
