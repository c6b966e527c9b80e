"""Families of continuous outcomes."""

import math
from typing import Any

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor

from ._family import LOG, LOGIT, Family

_LEAST_LOG_SCALE = -9.0  # of standardised y; exact targets would otherwise overflow


def _mean_absolute(loc: Tensor, scale: Tensor) -> Tensor:
    """Return E|Z| for a normal Z, of which the CRPS of normal mixtures is made."""
    z = loc / (math.sqrt(2) * scale)
    return loc * torch.erf(z) + math.sqrt(2 / math.pi) * scale * torch.exp(-z * z)


class _LocationScale(Family):
    def activate(self, outputs: Tensor) -> Tensor:
        log_scale = outputs[..., 1:2].clamp(min=_LEAST_LOG_SCALE)
        return torch.cat([outputs[..., :1], log_scale, outputs[..., 2:]], dim=-1)


class Normal(_LocationScale):
    """Parameters: the mean and the log standard deviation."""

    name = "normal"
    n_params = 2

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        loc, log_scale = params.unbind(-1)
        scale = log_scale.exp()
        # Weighting by the detached scale (beta-NLL) keeps the mean from being
        # starved where the noise is large.
        return (log_scale + 0.5 * ((y - loc) / scale) ** 2) * scale.detach()

    def stopping_loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        scale = params[..., 1].exp()
        return _mean_absolute(y - params[..., 0], scale) - scale / math.sqrt(math.pi)

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        return stats.norm, params[..., 0], np.exp(params[..., 1])

    # The commonest calls skip the overhead of scipy.stats.
    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        return np.exp(2 * params[..., 1])

    def cdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        return special.ndtr((y - params[..., 0]) * np.exp(-params[..., 1]))

    def ppf(self, q: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        return params[..., 0] + np.exp(params[..., 1]) * special.ndtri(q)


class StudentT(_LocationScale):
    """Parameters: the mean, the log scale, and log((df - 2) / 4)."""

    name = "student_t"
    n_params = 3

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        loc, log_scale, tail = params.unbind(-1)
        df = 2 + 4 * tail.clamp(max=5).exp()
        z = (y - loc) / log_scale.exp()
        constant = torch.lgamma(df / 2) - torch.lgamma((df + 1) / 2) + df.log() / 2
        return log_scale + (df + 1) / 2 * torch.log1p(z * z / df) + constant

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        df = 2 + 4 * np.exp(np.clip(params[..., 2], -6, 30))
        return stats.t, df, params[..., 0], np.exp(params[..., 1])


class Mixture(Family):
    """Three normals.

    Parameters: the mean, then for the components their log scales, their offsets from
    the mean, and their log probabilities.
    """

    name = "mixture"
    n_params = 10

    def activate(self, outputs: Tensor) -> Tensor:
        mean, log_scales, offsets, logits = outputs.split([1, 3, 3, 3], dim=-1)
        log_shares = logits.log_softmax(-1)
        # Components that started alike would stay alike.
        offsets = offsets + offsets.new_tensor([-0.7, 0.0, 0.7])
        offsets = offsets - (log_shares.exp() * offsets).sum(-1, keepdim=True)
        log_scales = (log_scales - 0.7).clamp(min=_LEAST_LOG_SCALE)
        return torch.cat([mean, log_scales, offsets, log_shares], dim=-1)

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        mean, log_scales, offsets, log_shares = params.split([1, 3, 3, 3], dim=-1)
        z = (y[..., None] - mean - offsets) / log_scales.exp()
        return -(log_shares - log_scales - z * z / 2).logsumexp(-1)

    def stopping_loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        # The CRPS: likelihood would reward a collapse onto repeated values.
        mean, log_scales, offsets, log_shares = params.split([1, 3, 3, 3], dim=-1)
        scales, shares = log_scales.exp(), log_shares.exp()
        error = shares * _mean_absolute(y[..., None] - mean - offsets, scales)
        spread = _mean_absolute(
            offsets[..., None] - offsets[..., None, :],
            scales[..., None].hypot(scales[..., None, :]),
        )
        pairs = shares[..., None] * shares[..., None, :]
        return error.sum(-1) - (pairs * spread).sum((-1, -2)) / 2

    @staticmethod
    def _components(params: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the shares, means and scales."""
        means = params[..., :1] + params[..., 4:7]
        return np.exp(params[..., 7:]), means, np.exp(params[..., 1:4])

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        shares, _, scales = self._components(params)
        return (shares * (scales**2 + params[..., 4:7] ** 2)).sum(-1)

    def cdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        shares, means, scales = self._components(params)
        return (shares * special.ndtr((y[..., None] - means) / scales)).sum(-1)

    def logpdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        _, means, scales = self._components(params)
        densities = stats.norm.logpdf(y[..., None], means, scales)
        return special.logsumexp(densities + params[..., 7:], axis=-1)

    def ppf(self, q: np.ndarray, params: np.ndarray, size: Any) -> None:
        return None

    def sample(
        self, params: np.ndarray, size: Any, rng: np.random.Generator
    ) -> np.ndarray:
        shares, means, scales = self._components(params)
        chosen = (params[..., 7:] + rng.gumbel(size=shares.shape)).argmax(-1)
        return np.take_along_axis(rng.normal(means, scales), chosen[..., None], -1)[
            ..., 0
        ]

    def widen(self, params: np.ndarray, log_factor: Any) -> np.ndarray:
        params = params.copy()
        params[..., 1:4] += np.asarray(log_factor)[..., None]
        return params

    def rescale(self, params: np.ndarray, shift: Any, scale: Any) -> np.ndarray:
        params = super().rescale(params, shift, scale)
        params[..., 4:7] *= np.asarray(scale)[..., None]
        return params


def concentration(log_spread: np.ndarray) -> np.ndarray:
    """Return 1 / spread**2: the shape of a gamma, or the a + b of a beta."""
    return np.exp(-2 * np.clip(log_spread, -9, 5))


def torch_concentration(log_spread: Tensor) -> Tensor:
    # Beyond these limits the differences of float32 log-gammas are noise.
    return (-2 * log_spread.clamp(-5, 5)).exp()


def torch_betaln(a: Tensor, b: Tensor) -> Tensor:
    return torch.lgamma(a) + torch.lgamma(b) - torch.lgamma(a + b)


class Gamma(Family):
    """Parameters: the log mean and the log coefficient of variation."""

    name = "gamma"
    n_params = 2
    link = LOG
    support = (0.0, np.inf)
    size_name = "exposure"

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        shape = torch_concentration(params[..., 1])
        log_ratio = (y / size).log() - params[..., 0]
        return torch.lgamma(shape) - shape * (shape.log() + log_ratio - log_ratio.exp())

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        shape = concentration(params[..., 1])
        return stats.gamma, shape, 0.0, self.mean(params, size) / shape

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        return self.mean(params, size) ** 2 / concentration(params[..., 1])


class Beta(Family):
    """Parameters: the logit of the mean, and -log(a + b) / 2."""

    name = "beta"
    n_params = 2
    link = LOGIT
    support = (0.0, 1.0)

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        total = torch_concentration(params[..., 1])
        a, b = total * params[..., 0].sigmoid(), total * (-params[..., 0]).sigmoid()
        # A target within float32 rounding of 0 or 1 must not become infinite.
        y = y.clamp(1e-30, 1 - 1e-7)
        return torch_betaln(a, b) - a * y.log() - b * torch.log1p(-y)

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        mean, total = self.mean(params, 1.0), concentration(params[..., 1])
        return stats.beta, total * mean, total * (1 - mean)

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        mean = self.mean(params, 1.0)
        return mean * (1 - mean) / (1 + concentration(params[..., 1]))
