"""The scale on which a series is modelled, and the values that it can take."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from skpi.inputs import check_bounds


class Power(NamedTuple):
    """The identity, the square root or the logarithm: a Box-Cox transform.

    Below `floor` it goes on as a straight line, so that every number has an image.
    """

    exponent: float = 1.0
    floor: float = 1.0

    @classmethod
    def choose(cls, y: np.ndarray, season: int) -> Self:
        """Return the scale on which the changes of `y` vary least with its level."""
        positive = y[y > 0]
        if len(positive) < 8 or np.nanmin(y) < 0:
            return cls()
        floor = max(positive.min() / 2, positive.mean() / 50)
        # Zeros would look certain on a scale that is steep near them.
        if np.mean(y < floor) > 0.05:
            return cls()
        options = [cls(), cls(0.5, floor), cls(0.0, floor)]
        fits = [option._log_likelihood(y, season) for option in options]
        # Positive series mostly swing with their level, so a curve wins close calls.
        fits[0] -= 1
        return options[int(np.argmax(fits))]

    def apply(self, y: np.ndarray) -> np.ndarray:
        if self.exponent == 1:
            return y
        ratio = np.maximum(y / self.floor, 1)
        curved = 2 * np.sqrt(ratio) - 2 if self.exponent else np.log(ratio)
        return curved + np.minimum(y / self.floor - 1, 0)

    def invert(self, x: np.ndarray) -> np.ndarray:
        if self.exponent == 1:
            return x
        above = np.clip(x, 0, None if self.exponent else 100)
        ratio = (above / 2 + 1) ** 2 if self.exponent else np.exp(above)
        return self.floor * (ratio + np.minimum(x, 0))

    def slope(self, y: np.ndarray) -> np.ndarray:
        """Return the derivative of `apply`."""
        return np.maximum(y / self.floor, 1) ** (self.exponent - 1) / self.floor

    def _log_likelihood(self, y: np.ndarray, season: int) -> float:
        changes = np.diff(self.apply(y))
        options = [changes]
        if len(y) > 2 * season > 2:
            options.append(changes[season:] - changes[:-season])
        return max(self.fit_of(errors, y) for errors in options)

    def fit_of(self, errors: np.ndarray, y: np.ndarray) -> float:
        """Return the log likelihood of errors in the last changes on this scale."""
        if (seen := ~np.isnan(errors)).sum() < 4:
            return -np.inf
        size = np.abs(errors[seen] - np.median(errors[seen])).mean()
        # The level on both sides of a change, so that noise favours no scale.
        levels = ((y[1:] + y[:-1]) / 2)[-len(errors) :][seen]
        return len(y) * (np.log(self.slope(levels)).mean() - np.log(size + 1e-300))


def swings_multiply(y: np.ndarray, season: int) -> bool:
    """Tell whether a fixed season and steady noise clearly suit log(y) better."""
    if np.nanmin(y) <= 0:
        return False
    fits = []
    for power in (Power(), Power(0.0, np.nanmin(y))):
        changes = pd.Series(np.diff(power.apply(y)))
        usual = changes.groupby(changes.index % season).transform("mean")
        fits.append(power.fit_of((changes - usual).to_numpy(), y))
    return fits[1] > fits[0] + 5


class Support(NamedTuple):
    """The values that the series can take.

    With `keeps_sign`, a series that has never been negative will not be.
    """

    low: float
    high: float
    whole: bool
    keeps_sign: bool

    @classmethod
    def of(cls, series: list[np.ndarray], bounds: Any) -> Self:
        whole = not any((y % 1 > 0).any() for y in series)
        # A line or a constant is no count, and must not get the blur of one.
        noisy = any((np.abs(np.diff(y, 2)) > 0).any() for y in series)
        limits = check_bounds(bounds, np.array([np.nanmin(y) for y in series]))
        return cls(*limits, whole and noisy, isinstance(bounds, str))

    def floor(self, y: np.ndarray) -> float:
        """Return the least future value of the series with this history."""
        if self.keeps_sign and self.low < 0 and np.nanmin(y) >= 0:
            return 0.0
        return self.low

    def blur(
        self, y: np.ndarray, spread: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return continuous values that rounding and clipping would turn into `y`.

        Quantiles cannot be learned or judged on ties. Whole numbers are spread over
        their unit, and values on a bound are pushed beyond it by about `spread`.
        """
        shares = rng.random(y.shape)
        if self.whole:
            return y + shares - 0.5
        return y + shares * spread * ((y == self.high) * 1.0 - (y == self.low))
