"""A distribution given by some of its quantiles."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor
from torch.nn.functional import softplus

from ._family import Family

_TINY = 1e-300


class Quantiles(Family):
    """The family whose parameters are its quantiles at fixed probabilities.

    Between and beyond those, the quantile is linear in the normal score of the
    probability. So normal distributions are exact, and every level has an answer.

    Parameters
    ----------
    knots : array-like of shape (n_params,)
        The normal scores of the probabilities: increasing, and including zero.
    like : Family, default=None
        A family whose support to share: outcomes are rounded if it counts.
    whole : bool, default=False
        Whether `cdf`, `logpdf` and `sample` round outcomes, although quantiles lie
        between them, as those of `numpy.quantile` do.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.distributions import Quantiles
    >>> Quantiles([-1, 0, 1]).from_normal(np.array(2.0), np.array([[7.0, 10, 11]]))
    array([12.])
    """

    name = "quantiles"

    def __init__(
        self, knots: Any, like: Family | None = None, whole: bool = False
    ) -> None:
        if like is not None:
            self.support, self.discrete = like.support, like.discrete
            self.size_name = like.size_name
        self.whole = whole
        self.knots = np.asarray(knots, dtype=float)
        self.n_params = len(self.knots)
        self.middle = int(np.searchsorted(self.knots, 0))
        self.probabilities = special.ndtr(self.knots)

    @cached_property
    def _steps(self) -> np.ndarray:
        """Row i says how far the slope of segment i moves each quantile."""
        steps = np.clip(self.knots, self.knots[:-1, None], self.knots[1:, None])
        return (steps - steps[:, [self.middle]]).astype(np.float32)

    @cached_property
    def _mixing(self) -> np.ndarray:
        """Row i says how far output i moves each slope, before the softplus."""
        mixing = 0.3 * np.eye(self.n_params, self.n_params - 1, -1, dtype=np.float32)
        # The first slope also sets the overall spread, which all quantiles then teach.
        mixing[1] += 1
        return mixing

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The partial moments of a standard normal over each segment."""
        edges = np.r_[-40, self.knots[1:-1], 40]
        density = stats.norm.pdf(edges)
        mass = np.diff(special.ndtr(edges))
        return mass, -np.diff(density), mass - np.diff(edges * density)

    @cached_property
    def _mean_weights(self) -> np.ndarray:
        intercepts, slopes = self._lines(np.eye(self.n_params))
        return intercepts @ self._moments[0] + slopes @ self._moments[1]

    def _lines(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.diff(params) / np.diff(self.knots)
        return params[..., :-1] - slopes * self.knots[:-1], slopes

    def _centred(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        median = params[..., self.middle]
        return median, params - median[..., None]

    def activate(self, outputs: Tensor) -> Tensor:
        """Build quantiles that cannot cross: a median and positive slopes."""
        mixing, steps = (
            torch.from_numpy(a).to(outputs) for a in (self._mixing, self._steps)
        )
        rows = outputs.flatten(0, -2)
        slopes = softplus(rows.mm(mixing).sub_(0.5))
        return torch.addmm(rows[:, :1], slopes, steps).view_as(outputs)

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        """Return the pinball loss, weighted towards rows with narrow intervals."""
        fixed, inner = params.detach(), self.n_params // 6
        width = fixed[..., -1 - inner] - fixed[..., inner]
        return self.stopping_loss(params, y, size) * width.add_(1e-3).rsqrt_()

    def stopping_loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        """Return the pinball loss, averaged over the quantiles."""
        errors = params - y.unsqueeze(-1)
        tilt = torch.from_numpy((0.5 - self.probabilities) / self.n_params).to(y)
        slopes = tilt.add(errors.detach().sign(), alpha=0.5 / self.n_params)
        return (errors * slopes).sum(-1)

    def from_normal(self, z: np.ndarray, params: np.ndarray) -> np.ndarray:
        """Return the quantile whose probability has the normal score `z`."""
        segment = np.searchsorted(self.knots[1:-1], z, side="right")
        start, slope = self._segment(segment, params)
        y = start + np.where(slope > 0, z - self.knots[segment], 0) * slope
        # At a knot the answer is exact, so that an outcome on a bound is covered.
        y = np.where(z == self.knots[-1], params[..., -1], y)
        return y.round() + 0.0 if self.discrete else y

    def to_normal(self, y: np.ndarray, params: np.ndarray) -> np.ndarray:
        """Return the normal score of the probability of `y`."""
        if self.discrete:
            y = np.floor(y) + 0.5
        segment = (params[..., 1:-1] <= y[..., None]).sum(-1)
        start, slope = self._segment(segment, params)
        with np.errstate(over="ignore"):
            return self.knots[segment] + (y - start) / np.maximum(slope, _TINY)

    def _segment(
        self, segment: np.ndarray, params: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        offsets = self.n_params * np.arange(params.size // self.n_params)
        index = offsets.reshape(params.shape[:-1]) + segment
        flat = params.reshape(-1)
        start = flat[index]
        slope = (flat[index + 1] - start) / np.diff(self.knots)[segment]
        return start, slope

    def mean(self, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the expected value."""
        mean = np.einsum("...q,q->...", params, self._mean_weights)
        # The weights sum to one only nearly, and a constant must come out exactly.
        return np.where(params[..., 0] == params[..., -1], params[..., 0], mean)

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the variance."""
        a, b = self._lines(params - self.mean(params, size)[..., None])
        mass, first, second = self._moments
        return (a * a) @ mass + 2 * (a * b) @ first + (b * b) @ second

    def cdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the probability of an outcome up to `y`."""
        edge = np.floor(y) + 0.5 if self.whole else y
        return special.ndtr(self.to_normal(edge, params))

    def logpdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the log density."""
        if self.whole or self.discrete:
            mass = self.cdf(y, params, size) - self.cdf(y - 1, params, size)
            return np.log(np.maximum(mass, _TINY))
        z = np.clip(self.to_normal(y, params), -1e100, 1e100)
        _, slope = self._segment(np.searchsorted(self.knots[1:-1], z), params)
        return stats.norm.logpdf(z) - np.log(np.maximum(slope, _TINY))

    def ppf(self, q: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        """Return quantiles."""
        return self.from_normal(special.ndtri(q), params)

    def sample(
        self, params: np.ndarray, size: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw one outcome for each set of parameters."""
        y = self.from_normal(rng.standard_normal(params.shape[:-1]), params)
        return y.round() + 0.0 if self.whole else y

    def widen(self, params: np.ndarray, log_factor: Any) -> np.ndarray:
        """Stretch the quantiles away from the median."""
        median, offsets = self._centred(params)
        offsets *= np.exp(log_factor)[..., None]
        return np.add(offsets, median[..., None], out=offsets)

    def rescale(self, params: np.ndarray, shift: Any, scale: Any) -> np.ndarray:
        """Return the quantiles of ``shift + scale * y``."""
        scaled = np.asarray(scale)[..., None] * params
        return np.add(scaled, np.asarray(shift)[..., None], out=scaled)

    def add_noise(self, params: np.ndarray, std: np.ndarray) -> np.ndarray:
        """Approximate the quantiles after independent normal noise is added."""
        median, offsets = self._centred(params)
        extra = std[..., None] * self.knots
        return median[..., None] + np.sign(self.knots) * np.sqrt(offsets**2 + extra**2)

    def __repr__(self) -> str:
        return f"Quantiles({self.knots.round(3).tolist()})"
