"""A classical forecast for the networks to correct, and its likely error.

It averages exponential smoothers, each weighted by how well it has forecast this series
so far at this distance. That is what a short series gets where a network can learn
little; and dividing by its past errors puts all series and steps on one scale.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ._smoothing import delay, running_sum, smooth, typical_change

_LEVEL_RATES = (1.0, 0.4, 0.12, 0.03, 0.005)
_PROFILE_RATES = (1.0, 0.35, 0.1)
_SHIFT_RATES = (1.0, 0.3, 0.07)


class Blend(NamedTuple):
    """Forecasts for n pairs of an origin and a step, from k smoothers."""

    forecast: np.ndarray  # (n,)
    error: np.ndarray  # (n,): the mean absolute error to expect
    forecasts: np.ndarray  # (n, k)
    errors: np.ndarray  # (n, k)
    weights: np.ndarray  # (n, k)
    covariates: np.ndarray  # (n, n_covariates): the values that the forecast implies


class Baseline:
    """The state of each smoother after each value of a series.

    A smoother forecasts its profile at the same phase of its period, plus a shift. It
    is run on the time and the covariates too: how far it lags behind the time says how
    much trend to add.
    """

    def __init__(
        self,
        x: np.ndarray,
        covariates: np.ndarray,
        seasons: Sequence[int],
        horizon: int,
    ) -> None:
        self.x = x
        self.rate = 1 / (16 * max(horizon, min(seasons, default=1), 6))
        columns = np.column_stack([x, np.arange(len(x)), covariates[: len(x)]])
        columns[np.isnan(x)] = np.nan

        none = np.zeros_like(columns)
        smoothers = []
        for rate in _LEVEL_RATES:
            level = smooth(columns, rate)
            smoothers += [(level, none, 1, False), (level, none, 1, True)]
        for period, rate in product(seasons, _PROFILE_RATES):
            profile = smooth(columns, rate, period)
            surprise = columns - delay(profile, period)
            smoothers.append((profile, none, period, False))
            for shift_rate in _SHIFT_RATES:
                smoothers.append((profile, smooth(surprise, shift_rate), period, True))
        profiles, shifts, periods, trended = zip(*smoothers, strict=True)
        self.profiles, self.shifts = np.stack(profiles, 1), np.stack(shifts, 1)
        self.periods, self.trended = np.array(periods), np.array(trended)

        self.slope = np.zeros(len(x))
        for period in (1, *seasons[:1]):
            change = columns[:, :2] - delay(smooth(columns[:, :2], 1, period), period)
            slope = smooth(change[:, 0] / change[:, 1], self.rate)
            self.slope = np.where(np.isnan(slope), self.slope, slope)
        self.probes = np.unique(np.geomspace(1, horizon, 4).round().astype(int))
        self._judge()

    def blend(self, origins: np.ndarray, steps: np.ndarray) -> Blend:
        forecasts, covariates = self._forecasts(origins, steps)
        place = np.interp(np.log(steps), np.log(self.probes), range(len(self.probes)))
        below, share = place.astype(int), place[:, None] % 1
        above = np.minimum(below + 1, len(self.probes) - 1)
        log_errors = (1 - share) * self.log_errors[below, origins]
        log_errors += share * self.log_errors[above, origins]
        # Past the horizon errors grow as they did up to it, or else as a walk's do.
        reach, growth = self.probes[-1], 0.5
        if reach > 1:
            rise = self.log_errors[-1, origins] - self.log_errors[0, origins]
            growth = np.clip(rise / np.log(reach), 0.1, 1)
        log_errors += growth * np.log(np.maximum(steps / reach, 1))[:, None]
        weights = self._weights(log_errors, forecasts, origins, steps)
        forecast = np.einsum("nk,nk->n", weights, np.nan_to_num(forecasts))
        errors = np.exp(log_errors)
        return Blend(
            forecast,
            np.einsum("nk,nk->n", weights, errors),
            np.where(np.isnan(forecasts), forecast[:, None], forecasts),
            errors,
            weights,
            np.einsum("nk,nkc->nc", weights, np.nan_to_num(covariates)),
        )

    def _forecasts(
        self, origins: np.ndarray, steps: np.ndarray, n_columns: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each smoother's forecast of the series, and of the covariates."""
        same_phase = origins[:, None] - (-steps[:, None] % self.periods)
        smoothers = np.arange(len(self.periods))
        ahead = self.profiles[same_phase.clip(0), smoothers, :n_columns]
        ahead += self.shifts[origins, :, :n_columns]
        ahead[same_phase < 0] = np.nan
        behind = self.trended * ((origins + steps)[:, None] - ahead[..., 1])
        return ahead[..., 0] + self.slope[origins, None] * behind, ahead[..., 2:]

    def _judge(self) -> None:
        """Set each smoother's running error at a few steps, and the one-step errors."""
        x, origins = self.x, np.arange(len(self.x))
        # Rounding is all the error that an exact series has.
        least = 1e-12 * np.fmax.accumulate(np.abs(x))[:, None] + 1e-100
        log_errors = [np.log(typical_change(x, self.rate)[:, None] + least)]
        for shorter, step in zip([1, *self.probes], self.probes, strict=False):
            forecasts = self._forecasts(origins, np.array([step]), 2)[0]
            misses = np.abs(x[:, None] - delay(forecasts, step))
            seen = ~np.isnan(misses)
            count = running_sum(seen, self.rate)
            mean = running_sum(np.where(seen, misses, 0), self.rate) / (count + 1e-300)
            # Until there are errors at this step, they grow as a random walk's would.
            prior = log_errors[-1] + np.log(step / shorter) / 2
            trust = count / (count + 2 + step / 2)
            log_errors.append(prior + trust * (np.log(mean + least) - prior))
            if step == 1:
                weights = self._weights(log_errors[-1], forecasts, origins, step)
                blended = np.einsum("nk,nk->n", weights, np.nan_to_num(forecasts))
                self.residuals = x - delay(blended, 1)
        self.log_errors = np.stack(log_errors[1:])

    def _weights(
        self,
        log_errors: np.ndarray,
        forecasts: np.ndarray,
        origins: np.ndarray,
        steps: Any,
    ) -> np.ndarray:
        """Favour the smoothers that erred least, and more so with more evidence."""
        n_errors = np.minimum(origins, 2 / self.rate) / np.sqrt(steps)
        sharpness = np.clip(1.5 * np.sqrt(n_errors), 6, 40)[:, None]
        merit = np.where(np.isnan(forecasts), -np.inf, -sharpness * log_errors)
        weights = np.exp(merit - merit.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)
