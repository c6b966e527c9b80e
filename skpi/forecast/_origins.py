"""Rolling origins, and the errors of the forecasts made from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from skpi.distributions import Distribution

from ._model import KNOTS, Model
from ._scale import Support
from ._series import Query, Series

_GOLDEN = (5**0.5 - 1) / 2
_WORST_SCORE = 50.0


def fewest_values(horizon: int) -> int:
    """Return how many values the longest series needs for learning every step."""
    return max(horizon + 4, 9)


def past_of(series: Series, horizon: int, season: int, n_series: int) -> Series:
    """Return the series without its last values, which are kept for calibration."""
    length, wanted = (
        len(series),
        max(10 * horizon, max(2000, 200 * horizon) // n_series),
    )
    # A horizon and a season let each step be forecast from each phase.
    held_back = min(max(horizon + season, min(length // 5, wanted)), length // 3)
    # After long gaps, a third of the time can hold nearly all of the values.
    seen = np.flatnonzero(~np.isnan(series.y))
    return series.head(max(length - held_back, seen[len(seen) // 2] + 1))


def thin(origins: np.ndarray, share: float, series: int) -> np.ndarray:
    """Keep a share of the origins, spread evenly over the phases of any season."""
    return origins[(origins * _GOLDEN + series * 2**0.5) % 1 < share]


@dataclass(frozen=True)
class Errors:
    """How surprising each outcome was, for each origin and step.

    Attributes
    ----------
    series, origins : ndarray of shape (n,)
    scores : ndarray of shape (n, horizon)
        The normal score of the outcome under its forecast; NaN if it is not known.
    weight : ndarray of shape (n, horizon)
    """

    series: np.ndarray
    origins: np.ndarray
    scores: np.ndarray
    weight: np.ndarray

    @classmethod
    def measure(
        cls,
        model: Model,
        series: list[Series],
        origins: dict[int, np.ndarray],
        horizon: int,
        rng: np.random.Generator,
    ) -> Self:
        """Forecast from the origins of some series, given by their numbers."""
        queries, weights, outcomes = [], [], []
        for number, starts in origins.items():
            each, targets = series[number], starts[:, None] + np.arange(1, horizon + 1)
            weight = np.r_[each.weight * each.counted, np.zeros(horizon)][targets]
            weights.append(weight)
            rows, steps = np.nonzero(weight)
            if len(rows):
                queries.append(Query(each, starts[rows], steps + 1))
                outcomes.append(each.y[queries[-1].targets])
        weight = np.concatenate([np.empty((0, horizon)), *weights])
        scores = np.full(weight.shape, np.nan)
        if queries:
            predicted = model.predict(queries, rough=True)
            y = np.concatenate(outcomes)
            scores[weight > 0] = _normal_scores(predicted, y, model.support, rng)
        numbers = np.repeat(list(origins), [len(each) for each in origins.values()])
        starts = np.concatenate([np.empty(0, dtype=int), *origins.values()])
        return cls(numbers.astype(int), starts, scores, weight)

    def followed_by(self, newer: Self, lengths: np.ndarray, n_kept: int) -> Self:
        """Add or complete some origins, and keep the latest `n_kept`."""
        parts = zip(vars(newer).values(), vars(self).values(), strict=True)
        series, origins, scores, weight = (np.concatenate(pair) for pair in parts)
        kept = np.unique(origins * len(lengths) + series, return_index=True)[1]
        ages = lengths[series[kept]] - origins[kept]
        kept = kept[np.argsort(ages, kind="stable")[:n_kept]]
        return type(self)(series[kept], origins[kept], scores[kept], weight[kept])

    def n_outcomes(self, weight: np.ndarray) -> float:
        """Count the distinct values that were forecast, less so if weights differ."""
        rows, steps = np.nonzero(~np.isnan(self.scores))
        targets = (self.origins[rows] + steps) * (self.series.max() + 1) + self.series[
            rows
        ]
        weight = weight[rows, steps][np.unique(targets, return_index=True)[1]]
        return weight.sum() ** 2 / (weight @ weight)


def _normal_scores(
    predicted: Distribution, y: np.ndarray, support: Support, rng: np.random.Generator
) -> np.ndarray:
    scores = predicted.to_normal(support.blur(y, np.zeros(len(y)), rng))
    if not support.whole:
        # An outcome on a bound stands for any that would have fallen beyond it.
        for sign, bound in [(1, support.low), (-1, support.high)]:
            beyond = special.ndtr(sign * scores[y == bound]) * rng.random(
                (y == bound).sum()
            )
            scores[y == bound] = sign * special.ndtri(beyond)
    # An exact forecast of an exact series says nothing about the others.
    ends = predicted.from_normal(KNOTS[[1, -2], None])
    exact = np.abs(ends - y).max(axis=0) <= 1e-7 * np.abs(y) + 1e-90
    return np.where(exact, np.nan, scores.clip(-_WORST_SCORE, _WORST_SCORE))
