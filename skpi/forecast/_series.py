"""One series on its grid of steps, and questions about it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Series:
    """Values at consecutive steps, of which the first and the last are observed.

    Attributes
    ----------
    label : hashable
    start : int
        The tick of position zero.
    stride : int
        The ticks in a step.
    y : ndarray of shape (n,)
        NaN marks a gap.
    weight : ndarray of shape (n,)
        Zero in gaps.
    covariates : ndarray of shape (n + n_future, n_covariates)
        Gaps repeat the row before them.
    closed : ndarray of shape (n_closed,)
        The ticks, past and future, of gaps whose value is zero: see `Closures`.
    """

    label: Any
    start: int
    stride: int
    y: np.ndarray
    weight: np.ndarray
    covariates: np.ndarray
    closed: np.ndarray

    @classmethod
    def empty(cls, label: Any, start: int, stride: int, n_covariates: int) -> Self:
        nothing = np.empty(0)
        covariates, closed = np.empty((0, n_covariates)), np.empty(0, dtype=np.int64)
        return cls(label, start, stride, nothing, nothing, covariates, closed)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def counted(self) -> np.ndarray:
        """Which positions have a value of more than negligible weight."""
        return self.weight > 1e-7 * self.weight.mean()

    @property
    def n_values(self) -> int:
        return int(self.counted.sum())

    def ticks(self, positions: Any) -> np.ndarray:
        return self.start + self.stride * np.asarray(positions, dtype=np.int64)

    def head(self, n_steps: int) -> Self:
        """Return what was known after `n_steps`, up to the last value then observed."""
        end = np.flatnonzero(~np.isnan(self.y[:n_steps]))[-1] + 1
        return self.between(0, end, end)

    def between(self, first: int, end: int, covariates_end: int) -> Self:
        return type(self)(
            self.label,
            int(self.ticks(first)),
            self.stride,
            self.y[first:end],
            self.weight[first:end],
            self.covariates[first:covariates_end],
            self.closed,
        )

    def closed_at(self, ticks: np.ndarray) -> Self:
        return (
            replace(self, closed=np.union1d(self.closed, ticks)) if len(ticks) else self
        )

    def expecting(self, positions: np.ndarray, covariates: np.ndarray) -> Self:
        """Return the series with the covariates of some future positions."""
        rows = np.full((positions.max() + 1 - len(self), covariates.shape[1]), np.nan)
        rows[positions - len(self)] = covariates
        rows = np.concatenate([self.covariates, rows])
        if np.isnan(rows[len(self) :]).any():
            rows = pd.DataFrame(rows).ffill().to_numpy()
        return replace(self, covariates=rows)

    def followed_by(
        self,
        positions: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        covariates: np.ndarray,
    ) -> Self:
        """Return the series with later observations."""
        gap = np.full(positions.max() + 1 - len(self), np.nan)
        values, weights = np.r_[self.y, gap], np.r_[self.weight, np.zeros(len(gap))]
        values[positions], weights[positions] = y, weight
        return replace(self.expecting(positions, covariates), y=values, weight=weights)


class Query(NamedTuple):
    """Forecasts wanted of one series, by the last known position and the step."""

    series: Series
    origins: np.ndarray
    steps: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        return self.origins + self.steps

    @property
    def closed(self) -> np.ndarray:
        return np.isin(self.series.ticks(self.targets), self.series.closed)

    def recent(self, memory: int) -> "Query":
        """Drop values after the last origin, and those long before the first."""
        observed = np.flatnonzero(~np.isnan(self.series.y[: self.origins.min() + 1]))
        first = observed[max(len(observed) - memory, 0)]
        series = self.series.between(
            first, self.origins.max() + 1, self.targets.max() + 1
        )
        return Query(series, self.origins - first, self.steps)
