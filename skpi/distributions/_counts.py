"""Families of counts."""

from typing import Any

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor
from torch.nn.functional import softplus

from ._continuous import concentration, torch_betaln, torch_concentration
from ._family import LOG, LOGIT, Family


class _Counts(Family):
    support = (0.0, np.inf)
    discrete = True


class Poisson(_Counts):
    """Parameter: the log rate per unit of exposure."""

    name = "poisson"
    n_params = 1
    link = LOG
    size_name = "exposure"

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        # Half the deviance, which stays small when the counts are large.
        log_rate = params[..., 0]
        return size * log_rate.exp() - y + torch.xlogy(y, y / size) - y * log_rate

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        return stats.poisson, self.mean(params, size)

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        return self.mean(params, size)


class NegativeBinomial(_Counts):
    """Parameters: the log rate and log(s), for a variance of mean + (s * mean)**2."""

    name = "negative_binomial"
    n_params = 2
    link = LOG
    size_name = "exposure"

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        shape = torch_concentration(params[..., 1])
        logit = params[..., 0] + (size / shape).log()
        return (
            shape * softplus(logit)
            + y * softplus(-logit)
            + torch_betaln(shape, y + 1)
            + (shape + y).log()
        )

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        shape = concentration(params[..., 1])
        return stats.nbinom, shape, shape / (shape + self.mean(params, size))

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        mean = self.mean(params, size)
        return mean + mean**2 / concentration(params[..., 1])


class Binomial(_Counts):
    """Parameter: the logit of the chance of a success in one trial."""

    name = "binomial"
    n_params = 1
    link = LOGIT
    size_name = "trials"

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        logit = params[..., 0]
        return y * softplus(-logit) + (size - y) * softplus(logit)

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        return stats.binom, np.asarray(size, dtype=int), self.mean(params, 1.0)

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        chance = self.mean(params, 1.0)
        return size * chance * (1 - chance)


class BetaBinomial(_Counts):
    """Parameters: the logit of the mean chance, and -log(a + b) / 2."""

    name = "beta_binomial"
    n_params = 2
    link = LOGIT
    size_name = "trials"

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        total = torch_concentration(params[..., 1])
        a, b = total * params[..., 0].sigmoid(), total * (-params[..., 0]).sigmoid()
        return torch_betaln(a, b) - torch_betaln(a + y, b + size - y)

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        chance, total = self.mean(params, 1.0), concentration(params[..., 1])
        trials = np.asarray(size, dtype=int)
        return stats.betabinom, trials, total * chance, total * (1 - chance)

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        chance, total = self.mean(params, 1.0), concentration(params[..., 1])
        return size * chance * (1 - chance) * (total + size) / (total + 1)

    def cdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        # scipy sums the probabilities row by row in Python; this sums all rows at once.
        _, trials, a, b = self._scipy(params, size)
        log_mass = special.betaln(a, b + trials) - special.betaln(a, b)
        total = np.zeros(np.broadcast_shapes(y.shape, log_mass.shape))
        for count in range(int(np.clip(y.max(), -1, trials.max())) + 1):
            total += np.exp(log_mass) * (count <= y)
            left = np.maximum(trials - count, 1)
            ratio = left * (a + count) / ((count + 1) * (b + (left - 1)))
            log_mass = np.where(count < trials, log_mass + np.log(ratio), -np.inf)
        return np.where(y >= trials, 1.0, np.minimum(total, 1.0))
