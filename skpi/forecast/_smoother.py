"""One exponential smoother, whose state a simulated path can carry along."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from ._smoothing import delay, smooth

_LEVEL_RATES = (1.0, 0.6, 0.35, 0.15, 0.05, 0.01)
_PROFILE_RATES = (1.0, 0.5, 0.25, 0.1)
_SHIFT_RATES = (1.0, 0.5, 0.2, 0.02)


class Smoother(NamedTuple):
    """Forecasts its profile one period ago, plus a shift.

    With a `profile_rate` of zero the shift is the level. With a period of one the
    profile is the level, and the shift a trend.
    """

    period: int
    profile_rate: float
    shift_rate: float

    @classmethod
    def choose(cls, x: np.ndarray, seasons: Sequence[int]) -> Self:
        """Return the smoother that has forecast `x` best."""
        rates = [(1, 0.0, rate) for rate in _LEVEL_RATES]
        rates += product([1], _PROFILE_RATES, _SHIFT_RATES[-1:])
        periods = [period for period in seasons if 1.5 * period < len(x)]
        rates += product(periods, _PROFILE_RATES, _SHIFT_RATES)
        options = [cls(*each) for each in rates]
        errors = [np.nansum(np.abs(x[1:] - each.forecasts(x)[:-1])) for each in options]
        return options[int(np.argmin(errors))]

    def states(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for after each value, the profile of its phase and the shift."""
        profile = np.zeros(x.shape)
        if self.profile_rate:
            profile = smooth(x, self.profile_rate, self.period)
        before = delay(profile, self.period) if self.profile_rate else profile
        shift = np.nan_to_num(smooth(x - before, self.shift_rate))
        return np.where(np.isnan(profile), smooth(x, 1), profile), shift

    def forecasts(self, x: np.ndarray) -> np.ndarray:
        """Return, for after each value, the forecast of the next."""
        profile, shift = self.states(x)
        usual = delay(profile, self.period - 1)
        return np.where(np.isnan(usual), profile, usual) + shift
