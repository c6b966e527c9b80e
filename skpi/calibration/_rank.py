"""The conformal quantile, in exact arithmetic."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=256)
def _exact(level: float) -> Fraction:
    """Read 0.9 as 9/10, and not as the float that lies just above it."""
    return Fraction(float(level)).limit_denominator(10**9)


@lru_cache(maxsize=256)
def conformal_rank(n_scores: int, level: float) -> int:
    """Return the rank, from one, of the score that covers at `level`."""
    return math.ceil((n_scores + 1) * _exact(level))


@lru_cache(maxsize=256)
def rows_needed(level: float) -> int:
    """Return the fewest scores whose largest covers at `level`."""
    return math.ceil(_exact(level) / max(1 - _exact(level), Fraction(1, 10**15)))


def effective_rows(weight: np.ndarray) -> float:
    """Return how many equally weighted rows would tell as much."""
    if not len(weight):
        return 0
    shares = weight / weight.sum()
    return round(1 / (shares @ shares), 6)


def check_enough_rows(n_rows: float, level: float, where: str = "") -> None:
    if n_rows < (needed := rows_needed(level)):
        raise ValueError(
            f"confidence_level={level:g} needs at least {needed} calibration rows"
            f"{where}, but there are {n_rows:.6g}"
            f"{'' if n_rows % 1 == 0 else ' after weighting'}. Give more rows, hold "
            "out more of them with `cv`, or lower the level."
        )


class SortedScores:
    """Scores of shape (n,) or (n, m), ready to give the margin at any level."""

    def __init__(self, scores: np.ndarray, weight: np.ndarray) -> None:
        self.n_rows = effective_rows(weight)
        self.cumulative = None
        if np.ptp(weight) == 0:
            self.scores = np.sort(scores, axis=0)
        else:
            order = np.argsort(scores, axis=0)
            self.scores = np.take_along_axis(scores, order, axis=0)
            self.cumulative = (weight / weight.sum())[order].cumsum(axis=0)
        if (self.scores[1:] == self.scores[:-1]).any():
            # Many outcomes will lie right on a bound; rounding must not put them out.
            self.scores = self.scores + 1e-12 * np.abs(self.scores)

    def margin(self, level: float) -> np.ndarray:
        """Return the conformal quantile; the largest score if rows are too few."""
        n = len(self.scores)
        if self.cumulative is None:
            return self.scores[np.clip(conformal_rank(n, level), 1, n) - 1]
        # The next row is taken to weigh as much as a row drawn by weight.
        below = (self.cumulative < level * (1 + 1 / self.n_rows) - 1e-12).sum(axis=0)
        return np.take_along_axis(self.scores, np.minimum(below, n - 1)[None], 0)[0]


def independent_rows(errors: np.ndarray, groups: np.ndarray) -> float:
    """Return how many independent rows would tell as much as these grouped ones."""
    errors = errors.reshape(len(errors), -1)
    limit = np.quantile(np.abs(errors), 0.95, axis=0)
    errors = np.clip(errors, -limit, limit) / np.maximum(limit, 1e-150)
    # The variance of a sum, over what it would be without the groups.
    sums = np.array([np.bincount(groups, column) for column in errors.T])
    inflation = (sums**2).sum() / max((errors**2).sum(), 1e-300)
    return len(errors) / max(inflation, 1.0)
