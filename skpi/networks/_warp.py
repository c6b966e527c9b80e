"""Straightening a long right tail."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LEAST_RATIO = 2.0  # of the upper half's width to the lower half's


@dataclass(frozen=True)
class Warp:
    """A logarithm between `low` and `high` that goes on as a straight line outside.

    Each column has its own. One that is not skewed has ``low == high``, and is only
    shifted and scaled.
    """

    low: np.ndarray
    high: np.ndarray
    unit: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Self | None:
        """Return the warp that makes columns about symmetric; None if they all are."""
        shares = [0.002, 0.05, 0.2, 0.5, 0.95, 0.998]
        low, left, fifth, middle, right, high = np.quantile(values, shares, axis=0)
        below, above = middle - left, right - middle
        skewed = (above > _LEAST_RATIO * below) & (above > 0)
        if not skewed.any():
            return None
        # log(value - origin) puts the middle halfway between left and right.
        origin = left - below**2 / np.where(skewed, above - below, 1)
        # Stretching the low end has a limit, and soon so if it is a heap of zeros.
        unit = np.maximum(low - origin, (right - low) / np.where(fifth == low, 2, 30))
        high, unit = np.where(skewed, [high, unit], [low, np.ones_like(low)])
        return cls(low, high, unit)

    def apply(self, values: np.ndarray) -> np.ndarray:
        inside = np.clip(values, self.low, self.high)
        bend = inside - self.low
        return np.log1p(bend / self.unit) + (values - inside) / (self.unit + bend)

    def invert(self, warped: np.ndarray) -> np.ndarray:
        inside = np.clip(warped, 0, np.log1p((self.high - self.low) / self.unit))
        bend = self.unit * np.expm1(inside)
        return self.low + bend + (warped - inside) * (self.unit + bend)
