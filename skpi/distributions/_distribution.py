"""The one distribution type."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from skpi.inputs import check_levels, make_rng

from ._continuous import Normal, StudentT
from ._family import Family, Link
from ._inversion import invert_cdf
from ._quantiles import Quantiles

# Past this normal score float64 probabilities give out, so tails go on linearly.
_TRUSTED_SCORE = 5.0


class Uncertainty(NamedTuple):
    """How well the expected value is known: a t distribution on the link scale.

    Attributes
    ----------
    loc, scale : ndarray of shape (n,) or (n, m)
        On the link scale, per unit of exposure or per trial.
    df : float
        Degrees of freedom; infinite for a normal distribution.
    link : Link or None
        None is the link of the distribution's family.
    """

    loc: np.ndarray
    scale: np.ndarray
    df: float = np.inf
    link: Link | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The distribution of each row's outcome: a mixture over draws of parameters.

    Methods follow `scipy.stats`: their argument broadcasts against `shape`, which is
    (n,) or, for several outputs, (n, m).

    Parameters
    ----------
    family : Family
    params : ndarray of shape (*shape, n_draws, family.n_params)
    size : ndarray of shape `shape`, default=None
        The exposure or the number of trials.
    weights : ndarray of shape (*shape, n_draws), default=None
        The share of each draw; equal if None.
    uncertainty : Uncertainty, default=None
        The model's uncertainty about the expected value, if it has any.
    point : ndarray of shape `shape`, default=None
        The point prediction, where it is not the mean of the mixture.
    bounds : tuple of float, default=(-inf, inf)
        Outcomes beyond them are moved onto them.

    Examples
    --------
    >>> from skpi.distributions import Distribution
    >>> distribution = Distribution.normal([0.0, 10.0], [1.0, 2.0])
    >>> distribution.interval(0.95).round(2)
    array([[-1.96,  1.96],
           [ 6.08, 13.92]])
    >>> distribution.cdf([0.0, 10.0])
    array([0.5, 0.5])
    """

    family: Family
    params: np.ndarray
    size: np.ndarray | None = None
    weights: np.ndarray | None = None
    uncertainty: Uncertainty | None = None
    point: np.ndarray | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def normal(cls, loc: Any, scale: Any, df: float = np.inf, **fields: Any) -> Self:
        """Return normal distributions, or Student's t if `df` is finite."""
        columns = [loc, np.log(np.maximum(scale, 1e-150))]
        if np.isfinite(df):
            columns.append(np.log(max(df - 2, 0.01) / 4))
        params = np.stack(np.broadcast_arrays(*columns), axis=-1)[..., None, :]
        return cls(StudentT() if np.isfinite(df) else Normal(), params, **fields)

    @classmethod
    def from_intervals(
        cls,
        interval: np.ndarray,
        levels: np.ndarray,
        like: "Distribution | None" = None,
    ) -> Self:
        """Return the distributions with these central intervals, once they are nested.

        `interval` has shape (*shape, 2, k) for k levels. The point prediction, the
        model uncertainty, the support and the bounds are taken from `like`.
        """
        levels, first = np.unique(levels, return_index=True)
        interval = _nest(interval[..., first], levels)
        lower, upper = interval[..., 0, :], interval[..., 1, :]
        median = (lower[..., :1] + upper[..., :1]) / 2
        params = np.concatenate([lower[..., ::-1], median, upper], axis=-1)[
            ..., None, :
        ]
        knots = special.ndtri(np.r_[1 - levels[::-1], 1, 1 + levels] / 2)
        if like is None:
            return cls(Quantiles(knots), params)
        known = like.uncertainty and like.uncertainty._replace(link=like._link)
        family = Quantiles(knots, like.family)
        return cls(family, params, like.size, None, known, like.mean(), like.bounds)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the point prediction."""
        return self.params.shape[:-2]

    @property
    def n_draws(self) -> int:
        """The number of parameter draws that are mixed."""
        return self.params.shape[-2]

    @property
    def limits(self) -> tuple[float, Any]:
        """The least and the greatest outcome, given the family and the bounds."""
        low, high = self.family.support
        if self.family.size_name == "trials":
            high = 1.0 if self.size is None else self.size  # type: ignore[assignment]
        return max(low, self.bounds[0]), np.minimum(high, self.bounds[1])

    def mean(self) -> np.ndarray:
        """Return the point prediction: the expected value, kept within the bounds."""
        mean = self._mixture_mean() if self.point is None else self.point
        return np.clip(mean, *self.bounds)

    def std(self) -> np.ndarray:
        """Return the standard deviation of an outcome, before any bounds."""
        means = self.family.mean(self.params, self._size)
        between = (means - self._average(means)[..., None]) ** 2
        within = self.family.variance(self.params, self._size)
        return np.sqrt(self._average(within + between))

    def cdf(self, y: Any) -> np.ndarray:
        """Return the probability of an outcome up to and including `y`."""
        y = self._aligned(y)
        inside = self._mixture_cdf(y)
        return np.where(y < self.bounds[0], 0, np.where(y >= self.bounds[1], 1, inside))

    def logpdf(self, y: Any) -> np.ndarray:
        """Return the log density at `y`, or for counts the log probability."""
        y = self._aligned(y)
        each = self.family.logpdf(y[..., None], self.params, self._size)
        shares = 1 / self.n_draws if self.weights is None else self.weights
        mixed = special.logsumexp(each, axis=-1, b=shares)
        return np.where((y < self.bounds[0]) | (y > self.bounds[1]), -np.inf, mixed)

    def ppf(self, q: Any) -> np.ndarray:
        """Return the least outcome whose `cdf` reaches `q`."""
        q = self._aligned(q)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError("q must lie between 0 and 1.")
        return np.clip(self._mixture_ppf(q), *self.limits)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Return random outcomes, of shape (n_samples, *shape)."""
        rng = make_rng(random_state)
        shape = (n_samples, *self.shape)
        if self.weights is None:
            chosen = rng.integers(self.n_draws, size=shape)
        else:
            edges = self.weights.cumsum(-1)[..., :-1]
            chosen = (edges < rng.random((*shape, 1))).sum(-1)
        params = self.params[(*np.indices(self.shape, sparse=True), chosen)]
        size = 1.0 if self.size is None else self.size
        return np.clip(self.family.sample(params, size, rng), *self.limits, dtype=float)

    def interval(self, confidence_level: Any = 0.9) -> np.ndarray:
        """Return central intervals for an outcome.

        The shape is (*shape, 2), or (*shape, 2, k) for a list of k levels.
        """
        levels = check_levels(confidence_level)
        return _nest(self._interval(levels.ravel()), levels)

    def band(self, confidence_level: Any = 0.9) -> np.ndarray:
        """Return intervals for the expected value, shaped as by `interval`."""
        levels = check_levels(confidence_level)
        band = self._link.invert(self.linked._interval(levels.ravel()))
        if self.size is not None:
            band = band * self.size[..., None, None]
        if not self.family.discrete:
            # Calibration may narrow the interval; the band has to follow.
            outer, mean = self._interval(levels.ravel()), self.mean()[..., None, None]
            lower, upper = outer[..., :1, :], outer[..., 1:, :]
            band = np.clip(band, np.minimum(lower, mean), np.maximum(upper, mean))
        return _nest(np.clip(band, *self.bounds), levels)

    def band_std(self) -> np.ndarray:
        """Return the standard error of the expected value."""
        mean = self.linked.mean()
        assert self.uncertainty is not None
        # Half of the one-sigma band, which is exact for the identity link.
        lower, upper = (
            self._link.invert(mean + s * self.uncertainty.scale) for s in (-1, 1)
        )
        return (1.0 if self.size is None else self.size) * (upper - lower) / 2

    @property
    def linked(self) -> "Distribution":
        """The distribution of the expected value on the link scale."""
        if self.uncertainty is None:
            raise ValueError(
                "kind='confidence' needs model uncertainty, and this model has none. "
                "Put the network in EnsembleRegressor, BootstrapRegressor, "
                "DropoutRegressor, DeltaRegressor or LaplaceRegressor, or ask for "
                "kind='prediction'."
            )
        return Distribution.normal(*self.uncertainty[:3])

    def to_normal(self, y: np.ndarray) -> np.ndarray:
        """Return the normal score of the probability of `y`, ignoring bounds."""
        if self._is_quantile_function:
            return self._quantiles.to_normal(y, self.params[..., 0, :])
        z = special.ndtri(np.clip(self._mixture_cdf(y), 0, 1))
        trusted = np.clip(z, -_TRUSTED_SCORE, _TRUSTED_SCORE)
        if (z == trusted).all():
            return z
        beyond = (y - self.from_normal(trusted)) / self.std()
        return trusted + np.where(z == trusted, 0, beyond)

    def from_normal(self, z: np.ndarray) -> np.ndarray:
        """Return the outcome with the normal score `z`, ignoring bounds."""
        if self._is_quantile_function:
            return self._quantiles.from_normal(z, self.params[..., 0, :])
        trusted = np.clip(z, -_TRUSTED_SCORE, _TRUSTED_SCORE)
        y = self._mixture_ppf(special.ndtr(trusted))
        return y if (z == trusted).all() else y + (z - trusted) * self.std()

    def take(self, rows: np.ndarray | slice) -> "Distribution":
        """Return the distributions of some rows."""
        size, weights, point = (
            None if values is None else values[rows]
            for values in (self.size, self.weights, self.point)
        )
        if known := self.uncertainty:
            known = known._replace(loc=known.loc[rows], scale=known.scale[rows])
        return Distribution(
            self.family, self.params[rows], size, weights, known, point, self.bounds
        )

    def widen(self, log_factor: Any) -> "Distribution":
        """Return the distributions with their noise scaled by ``exp(log_factor)``."""
        params = self.family.widen(self.params, np.asarray(log_factor)[..., None])
        return replace(self, params=params)

    def rescale(self, shift: Any, scale: Any) -> "Distribution":
        """Return the distributions of ``shift + scale * y``, without bounds."""
        shift, scale = np.asarray(shift), np.asarray(scale)
        params = self.family.rescale(self.params, shift[..., None], scale[..., None])
        if known := self.uncertainty:
            known = Uncertainty(
                shift + scale * known.loc, scale * known.scale, known.df
            )
        point = None if self.point is None else shift + scale * self.point
        return Distribution(self.family, params, None, self.weights, known, point)

    def within(self, low: float, high: float) -> Self:
        """Return the distributions with these bounds too."""
        bounds = max(low, self.bounds[0]), min(high, self.bounds[1])
        return self if bounds == self.bounds else replace(self, bounds=bounds)

    def __repr__(self) -> str:
        return (
            f"Distribution(family={self.family.name!r}, shape={self.shape}, "
            f"n_draws={self.n_draws})"
        )

    @property
    def _size(self) -> Any:
        return 1.0 if self.size is None else self.size[..., None]

    @property
    def _link(self) -> Link:
        return (self.uncertainty and self.uncertainty.link) or self.family.link

    @property
    def _is_quantile_function(self) -> bool:
        return isinstance(self.family, Quantiles) and self.n_draws == 1

    @property
    def _quantiles(self) -> Quantiles:
        assert isinstance(self.family, Quantiles)
        return self.family

    def _aligned(self, values: Any) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        if (
            values.ndim == len(self.shape) == 1
            and len(values) not in (1, *self.shape)
            and self.shape != (1,)
        ):
            raise ValueError(
                f"Got {len(values)} values for {self.shape[0]} rows. To apply each "
                "value to all rows, pass a column: values[:, None]."
            )
        # A column of targets would otherwise broadcast to n x n.
        return values[:, 0] if values.shape == (*self.shape, 1) else values

    def _average(self, values: np.ndarray) -> np.ndarray:
        if self.weights is not None:
            return (values * self.weights).sum(-1)
        return values[..., 0] if self.n_draws == 1 else values.mean(-1)

    def _mixture_mean(self) -> np.ndarray:
        return self._average(self.family.mean(self.params, self._size))

    def _mixture_cdf(self, y: np.ndarray) -> np.ndarray:
        return self._average(self.family.cdf(y[..., None], self.params, self._size))

    def _mixture_ppf(self, q: np.ndarray) -> np.ndarray:
        if self.n_draws == 1:
            direct = self.family.ppf(q[..., None], self.params, self._size)
            if direct is not None:
                return direct[..., 0]
        q, mean, std, *index = np.broadcast_arrays(
            q, self._mixture_mean(), self.std(), *np.indices(self.shape, sparse=True)
        )
        index = [axis.ravel() for axis in index]

        def cdf(y: np.ndarray, positions: np.ndarray) -> np.ndarray:
            rows: Any = tuple(axis[positions] for axis in index)
            return self.take(rows)._mixture_cdf(y)

        family = self.family
        found = invert_cdf(
            cdf, q.ravel(), mean.ravel(), std.ravel(), family.support, family.discrete
        )
        return found.reshape(q.shape)

    def _interval(self, levels: np.ndarray) -> np.ndarray:
        """Return bounds of shape (*shape, 2, k) for k levels."""
        q = np.stack([1 - levels, 1 + levels]) / 2
        ends = self._mixture_ppf(q.reshape(q.shape + (1,) * len(self.shape)))
        return np.moveaxis(np.clip(ends, *self.limits), (0, 1), (-2, -1))


def _nest(interval: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Order the ends, nest the levels, and drop the last axis of a single level."""
    lower, upper = interval[..., 0, :], interval[..., 1, :]
    if (crossed := lower > upper).any():
        middle = (lower + upper) / 2
        lower, upper = np.where(crossed, middle, [lower, upper])
    if levels.size > 1:
        rising = np.argsort(levels)
        back = np.argsort(rising)
        lower = np.minimum.accumulate(lower[..., rising], axis=-1)[..., back]
        upper = np.maximum.accumulate(upper[..., rising], axis=-1)[..., back]
    nested = np.stack([lower, upper], axis=-2)
    return nested if levels.ndim else nested[..., 0]
