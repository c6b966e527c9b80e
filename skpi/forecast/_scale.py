"""The scale on which a series is modelled, and the values that it can take."""

from typing import Any, NamedTuple, Self

import numpy as np

from skpi.inputs import check_bounds


class Power(NamedTuple):
    """The identity, the square root or the logarithm: a Box-Cox transform.

    Below `floor` it goes on as a straight line, so that every number has an image.
    """

    exponent: float = 1.0
    floor: float = 1.0

    @classmethod
    def choose(cls, y: np.ndarray, season: int, evidence: float = -1.0) -> Self:
        """Return the scale on which the changes of `y` vary least with its level.

        A curved one must gain `evidence` in log likelihood. By default it wins close
        calls, since positive series mostly swing in proportion to their level.
        """
        positive = y[y > 0]
        if len(positive) < 8 or np.nanmin(y) < 0:
            return cls()
        floor = max(positive.min() / 2, positive.mean() / 50)
        # Zeros would look certain on a scale that is steep near them.
        if np.mean(y < floor) > 0.05:
            return cls()
        options = [cls(), cls(0.5, floor), cls(0.0, floor)]
        fits = [option._log_likelihood(y, season) for option in options]
        fits[0] += evidence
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
        best = -np.inf
        for errors in options:
            seen = ~np.isnan(errors)
            if seen.sum() >= 4:
                size = np.abs(errors[seen] - np.median(errors[seen])).mean()
                # The level on both sides of a change, so that noise favours no scale.
                levels = ((y[1:] + y[:-1]) / 2)[-len(errors) :][seen]
                jacobian = np.log(self.slope(levels)).mean()
                best = max(best, len(y) * (jacobian - np.log(size + 1e-300)))
        return best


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
