"""The trend, the seasons and the covariates of one series, fitted together."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from skpi.distributions import FAMILIES, Distribution
from skpi.inputs import Sample, Split, next_seed
from skpi.networks import NeuralRegressor
from skpi.strategies import fit_members, fit_one
from skpi.strategies.linearized import LaplaceRegressor

from ._clock import Clock
from ._series import Series
from ._smoothing import running_sum
from ._trend_net import mode_net

_N_LENDERS = 5


@dataclass(frozen=True)
class CurveSettings:
    """The parameters of `TrendForecaster` that shape a curve, with "auto" settled.

    Attributes
    ----------
    sized : bool
        Whether the last covariate is the exposure or the trials.
    level_rate : float
        How fast the level follows values that arrive after the fit.
    """

    family: str
    sized: bool
    seasons: list[float]
    fourier_order: int
    n_changepoints: int
    changepoint_range: float
    changepoint_scale: float
    use_laplace: bool
    level_rate: float
    clock: Clock


class Curve:
    """The posterior mode for one series.

    Attributes
    ----------
    changepoints : ndarray
        The positions at which the rate may change.
    changes : ndarray
        By how much it does, on the link scale and for one step.
    persistence : float
        The correlation of neighbouring residuals.
    n_borrowing : int
        The number of values of another series that uses this curve; else zero.
    """

    def __init__(
        self, settings: CurveSettings, series: Series, rng: np.random.Generator
    ) -> None:
        self.settings, self.length = settings, len(series)
        self.family, self.start = FAMILIES[settings.family], series.start
        self.level, self.n_borrowing = _level(series.y), 0
        rows = np.flatnonzero(~np.isnan(series.y))
        n_changes = min(settings.n_changepoints, len(rows) // 4)
        shares = np.linspace(0, settings.changepoint_range, n_changes + 1)[1:]
        self.changepoints = np.unique(rows[(shares * (len(rows) - 2)).astype(int)])
        self.harmonics = _harmonics(settings, len(series), len(rows))
        self.usual_covariates = series.covariates[rows].mean(axis=0)

        X = self._features(series, rows)
        sample = Sample(X, series.y[rows], series.weight[rows])
        self.network = self._find_mode(sample, rng)
        if settings.use_laplace:
            self.network.net_.module_.standardise_prior()
            laplace = LaplaceRegressor(
                FrozenEstimator(self.network),
                weights="all",
                prior_precision=1.0,
                noise="training",
            )
            self.laplace = fit_one(laplace, sample, next_seed(rng))
        # Each coefficient hides some noise, and adds as much error of its own.
        share = min((X.shape[1] - len(self.changepoints)) / len(rows), 0.6)
        self.log_optimism = np.log((1 + share) / (1 - share)) / 2

        nets = self.network.trained_
        slopes = self.network.net_.module_.coefficients().detach().numpy()[:, 0]
        slopes = slopes * nets.scaler.factor * nets.scale / self.length
        self.changes = slopes[: len(self.changepoints)]
        self.persistence = _persistence(self.noise(series, rows), sample.y, rows)

    @classmethod
    def borrow(cls, curves: Iterable[Self], series: Series) -> Self:
        """Return another series' curve, for values too few to have their own.

        Of those near in level it is the one that fits best, widened by its misfit.
        """
        level, rows = _level(series.y), np.flatnonzero(~np.isnan(series.y))
        nearest = sorted(curves, key=lambda each: abs(each.level - level))[:_N_LENDERS]
        y, options = series.y[rows], []
        for curve in map(copy.copy, nearest):
            curve.n_borrowing = len(rows)
            noise = curve.noise(series, rows)
            noise.params[:, 0, 0] += curve.level_shifts(series, rows[-1:])
            squares = np.minimum(
                (y - noise.mean()) ** 2 / (noise.std() ** 2 + 1e-200), 16
            )
            # A few values cannot prove a fit, so four of twice the variance join them.
            variance = (squares.sum() + 8) / (len(rows) + 3)
            curve.log_optimism += np.log(max(variance, 1)) / 2
            options.append((noise.logpdf(y).sum(), curve))
        return max(options, key=lambda option: option[0])[1]

    def _find_mode(self, sample: Sample, rng: np.random.Generator) -> NeuralRegressor:
        settings, rows = self.settings, np.arange(len(sample))
        inputs = sample.X[:, :-1] if settings.sized else sample.X
        guess = np.zeros(len(rows))
        if settings.family == "negative_binomial":
            # From a flat start, its spread grows to explain all, and the search stalls.
            sizes = sample.X[:, -1] if settings.sized else np.ones(len(rows))
            counts = sample.y.clip(0) + 0.3
            guess = np.log(counts / sizes.clip(1e-100) * sizes.sum() / counts.sum())
        net = mode_net(
            inputs, len(self.changepoints), settings.changepoint_scale, guess
        )
        size: dict[Any, Any] = {self.family.size_name: -1} if settings.sized else {}
        network = NeuralRegressor(net, family=settings.family, **size)
        with warnings.catch_warnings():
            # A constant is the right curve for many series.
            warnings.filterwarnings("ignore", ".*than a constant", ConvergenceWarning)
            # A linear model's own residuals give a steadier noise than a held-out few.
            return fit_members(network, sample, [Split(rows, rows)], rng).estimators[0]

    def noise(self, series: Series, positions: np.ndarray) -> Distribution:
        """Return the distribution of the outcomes around the curve."""
        X = self._features(series, positions)
        return self.network.predict_distribution(X).widen(self.log_optimism)

    def trend(self, series: Series, positions: np.ndarray) -> np.ndarray:
        """Return the linked curve without its seasons, at the usual covariates."""
        X = self._features(series, positions)
        first, end = len(self.changepoints) + 1, X.shape[1] - self.settings.sized
        usual = self.usual_covariates
        X[:, first:end] = np.r_[np.zeros(X.shape[1] - first - len(usual)), usual][
            : end - first
        ]
        return self.network.predict_distribution(X).params[:, 0, 0]

    def standard_error(self, series: Series, positions: np.ndarray) -> np.ndarray:
        """Return that of the linked curve, by the Laplace approximation."""
        X = self._features(series, positions)
        return self._inflation * self.laplace.predict_distribution(X).uncertainty.scale

    def line_error(self, steps: np.ndarray) -> np.ndarray:
        """Return the error of a line through the last segment, in units of noise."""
        span = max(self.length - self.changepoints.max(initial=0), self.length / 4)
        leverage = (1 + 12 * (0.5 + steps / span) ** 2) / span
        if self.n_borrowing:
            leverage += 1 / min(self.n_borrowing, 2 / self.settings.level_rate)
        # The trend has soaked up the slow part of persistent noise, which will go on.
        wander = (
            2 * self.persistence * (1 - self.persistence) * steps * (1 + steps / span)
        )
        return np.sqrt(self._inflation**2 * leverage + wander)

    @property
    def _inflation(self) -> float:
        """Correlated residuals say less than as many independent ones."""
        return float(np.sqrt((1 + self.persistence) / (1 - self.persistence)))

    def level_shifts(self, series: Series, origins: np.ndarray) -> np.ndarray:
        """Return how far the values up to each origin lie from the linked curve."""
        rate, end = self.settings.level_rate, origins.max() + 1
        positions = np.arange(max(origins.min() - round(15 / rate), 0), end)
        noise, y = self.noise(series, positions), series.y[positions]
        expected = noise.mean()
        size = np.ones(len(y)) if noise.size is None else noise.size
        # Values that the curve was fitted to count only as far as residuals persist.
        # Staying below one keeps a run of zeros off the end of the link.
        belief = np.where(positions < self.length, self.persistence, 0.999)
        if self.n_borrowing:
            belief[:] = 1 - 0.5 / (self.n_borrowing + 1)
        belief *= series.counted[positions]
        seen = expected + belief * np.nan_to_num(y - expected)
        sums = running_sum(np.column_stack([seen, expected, size]), rate)
        sums = sums[origins - positions[0]]
        linked = self.family.link.apply(sums[:, :2] / sums[:, 2:])
        return np.nan_to_num(linked[:, 0] - linked[:, 1])

    def futures(self, n_steps: int, n_samples: int, seed: int) -> np.ndarray:
        """Return linked departures from the trend, of shape (n_steps, n_samples).

        Changes of rate go on coming as often, and as large, as they did in the history.
        """
        if not len(self.changes):
            return np.zeros((n_steps, n_samples))
        timing, sizing = np.random.default_rng(seed).spawn(2)
        density = len(self.changes) / (self.settings.changepoint_range * self.length)
        happens = timing.random((n_steps, n_samples)) < density
        sizes = sizing.laplace(0, np.abs(self.changes).mean(), (n_steps, n_samples))
        return (happens * sizes).cumsum(axis=0).cumsum(axis=0)

    def _features(self, series: Series, positions: np.ndarray) -> np.ndarray:
        """Return the ramps, the time, the waves and the covariates."""
        clock, ticks = self.settings.clock, series.ticks(positions)
        own = (ticks - self.start) // series.stride
        ramps = np.maximum(own[:, None] - np.r_[self.changepoints, 0], 0)
        cycles = clock.cycles()
        # Within a day, seasons follow the local clock through its changes.
        steps = clock.days(ticks) * cycles[1] if 1 in cycles else own
        phases = 2 * np.pi * steps[:, None] * self.harmonics
        waves = [np.cos(phases), np.sin(phases[:, self.harmonics < 0.5 - 1e-9])]
        return np.hstack([ramps / self.length, *waves, series.covariates[positions]])


def _level(y: np.ndarray) -> float:
    """Return the recent mean, on a scale that compares large ones by their ratio."""
    return float(np.arcsinh(y[~np.isnan(y)][-30:].mean()))


def _persistence(fitted: Distribution, y: np.ndarray, positions: np.ndarray) -> float:
    residuals = np.zeros(positions[-1] + 1)
    residuals[positions] = np.clip((y - fitted.mean()) / (fitted.std() + 1e-100), -4, 4)
    correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-100)
    return float(np.clip(correlation, 0, 0.995))


def _harmonics(settings: CurveSettings, length: int, n_values: int) -> np.ndarray:
    """Return the distinct frequencies, in cycles a step, of the seasons that fit."""
    order = min(settings.fourier_order, max(n_values // 6, 1))
    frequencies = [
        k / season
        for season in settings.seasons
        if season <= length
        for k in range(1, min(order, int(season / 2)) + 1)
    ]
    return np.array(list({round(each, 9): each for each in frequencies}.values()))
