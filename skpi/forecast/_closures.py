"""Zeros that say nothing about demand: a store is shut, or has not opened yet."""

from typing import NamedTuple, Self

import numpy as np

from ._series import Series

_BY_CHANCE = 1e-4


class Closures(NamedTuple):
    """Pairs of a covariate's column and a value at which the target was always zero.

    No scale or link can express such a zero, and it says nothing about the level. So
    these rows are gaps to the models, and their forecast is zero.
    """

    pairs: tuple[tuple[int, float], ...] = ()

    @classmethod
    def find(cls, covariates: np.ndarray, y: np.ndarray, series: np.ndarray) -> Self:
        """Try each end of each column. `series` numbers the series of each row."""
        seen = ~np.isnan(y)
        covariates, zero, series = covariates[seen], y[seen] == 0, series[seen]
        if not zero.any():
            return cls()
        chance = np.bincount(series, zero)[series] / np.bincount(series)[series]
        pairs = []
        for column, values in enumerate(covariates.T):
            for end in (values.min(), values.max()):
                rows = values == end
                if zero[rows].all() and chance[rows].prod() < _BY_CHANCE:
                    pairs.append((column, float(end)))
        return cls(tuple(pairs))

    def apply(self, covariates: np.ndarray) -> np.ndarray:
        """Tell which rows are closed."""
        closed = np.zeros(len(covariates), dtype=bool)
        for column, value in self.pairs:
            closed |= covariates[:, column] == value
        return closed


def from_opening(series: Series, fewest: int) -> Series:
    """Start after a first run of zeros that later values could not have given."""
    seen = np.flatnonzero(~np.isnan(series.y))
    zero = series.y[seen] == 0
    n_zeros = int(zero.argmin())
    later = zero[n_zeros:]
    chance = ((later.sum() + 1) / (len(later) + 2)) ** n_zeros
    if len(later) < fewest or chance >= _BY_CHANCE:
        return series
    opened = series.between(seen[n_zeros], len(series), len(series))
    return opened.closed_at(series.ticks(seen[:n_zeros]))
