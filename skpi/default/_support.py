"""Doubt about rows that lie where there was no training data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skpi.distributions import Distribution, Quantiles

# With this share of the slope as a standard deviation, a 90% interval reaches a little
# further than the function would drift at that slope.
_SHARE_OF_SLOPE = 0.7
_LEAST_GAP = 0.15  # in standard deviations of the column
_PROBES = 4000


class Support:
    """Where each column has data, and how fast the prediction changes along it.

    Networks that were trained alike also guess alike beyond the data or in a gap, so
    their disagreement is too small there. This adds what the function could do unseen:
    its usual slope, times the distance from the nearest training value.
    """

    def __init__(
        self,
        X: np.ndarray,
        predict: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self.low, self.high, self.std = X.min(axis=0), X.max(axis=0), X.std(axis=0)
        n_probes = min(max(_PROBES // X.shape[1], 4), 64)
        rows = X[rng.integers(len(X), size=n_probes)]
        here = predict(rows)
        self.gaps, self.slopes = {}, np.zeros((X.shape[1], *here.shape[1:]))
        for columns in np.array_split(np.arange(X.shape[1]), 1 + X.shape[1] // 100):
            moved = np.repeat(rows[None], len(columns), axis=0)
            for probes, j in zip(moved, columns, strict=True):
                values = np.sort(X[:, j])
                probes[:, j] = _neighbours(values, rows[:, j], self.std[j] / 10)
                if len(edges := _gap_edges(values, _LEAST_GAP * self.std[j])):
                    self.gaps[j] = edges
            there = predict(moved.reshape(-1, X.shape[1])).reshape(-1, *here.shape)
            rise = np.linalg.norm(there - here, axis=1)
            run = np.linalg.norm(moved - rows, axis=(1, 2))
            self.slopes[columns] = (rise.T / np.where(run > 0, run, 1)).T

    def widen(
        self, predicted: Distribution, X: np.ndarray, guessed: np.ndarray
    ) -> Distribution:
        """Add the doubt to quantiles. `guessed` says how far X is made up."""
        distance = np.maximum(np.maximum(self.low - X, X - self.high), 0)
        for j, edges in self.gaps.items():
            after = np.searchsorted(edges, X[:, j])
            inside = np.flatnonzero(after % 2)
            x, after = X[inside, j], after[inside]
            distance[inside, j] = np.minimum(x - edges[after - 1], edges[after] - x)
        distance = np.maximum(guessed * self.std, _SHARE_OF_SLOPE * distance)
        if not distance.any():
            return predicted
        doubt = np.sqrt(distance**2 @ self.slopes**2)
        assert isinstance(predicted.family, Quantiles)
        params = predicted.params + doubt[..., None, None] * predicted.family.knots
        if known := predicted.uncertainty:
            known = known._replace(scale=np.hypot(known.scale, doubt))
        return replace(predicted, params=params, uncertainty=known)


def _neighbours(values: np.ndarray, x: np.ndarray, step: float) -> np.ndarray:
    """Return, of the sorted `values`, one at least `step` from each x."""
    above = np.searchsorted(values, x + step)
    below = np.maximum(np.searchsorted(values, x - step, side="right") - 1, 0)
    return values[np.where(above < len(values), above, below)]


def _gap_edges(values: np.ndarray, least: float) -> np.ndarray:
    """Return the starts and ends, in turn, of the gaps in sorted values."""
    if not ((values > values[0]) & (values < values[-1])).any():
        return values[:0]  # an indicator
    starts = np.flatnonzero(np.diff(values) > least)
    # Rows are far apart in any tail; a gap is wide for the rows around it.
    before = values[starts] - values[np.maximum(starts - 5, 0)]
    after = values[np.minimum(starts + 6, len(values) - 1)] - values[starts + 1]
    starts = starts[values[starts + 1] - values[starts] > before + after]
    return np.column_stack([values[starts], values[starts + 1]]).ravel()
