"""Targets and bounds, checked and brought to one shape."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skpi.inputs import check_levels, check_weights


def check_targets(y_true: Any) -> np.ndarray:
    y = np.asarray(y_true, dtype=float)
    if y.ndim not in (1, 2) or y.size == 0:
        raise ValueError(f"y_true must have shape (n,) or (n, m), got {y.shape}.")
    if not np.isfinite(y).all():
        raise ValueError("y_true contains NaN or infinity.")
    return y


class Checked:
    """`y` of shape (n, m, 1), and `lower` and `upper` of shape (n, m, k)."""

    def __init__(self, y_true: Any, interval: Any, sample_weight: Any) -> None:
        if (
            isinstance(interval, tuple)
            and len({np.ndim(part) for part in interval}) > 1
        ):
            raise ValueError(
                "Pass the interval alone, not the pair (y_pred, interval)."
            )
        y, bounds = check_targets(y_true), np.asarray(interval, dtype=float)
        given = y.shape
        if y.shape[1:] == (1,) and bounds.shape[1:2] != (1,):
            y = y[:, 0]
        if bounds.shape[: y.ndim + 1] != (*y.shape, 2) or bounds.ndim > y.ndim + 2:
            raise ValueError(
                f"For y_true of shape {given}, interval must have shape "
                f"{(*y.shape, 2)}, or one more axis for several levels; got "
                f"{bounds.shape}."
            )
        self.has_levels = bounds.ndim == y.ndim + 2
        self.y = y.reshape(len(y), -1, 1)
        bounds = bounds.reshape(*self.y.shape[:2], 2, -1)
        self.lower, self.upper = bounds[:, :, 0], bounds[:, :, 1]
        if not (ordered := self.lower <= self.upper).all():
            row = np.argwhere(~ordered)[0, 0]
            fault = (
                "NaN"
                if np.isnan(bounds[row]).any()
                else "a lower bound above its upper"
            )
            raise ValueError(f"interval has {fault} in row {row}.")
        self.weight = check_weights(sample_weight, len(y))
        if self.weight is not None and not (counted := self.weight > 0).all():
            self.y, self.weight = self.y[counted], self.weight[counted]
            self.lower, self.upper = self.lower[counted], self.upper[counted]

    def covered(self) -> np.ndarray:
        return (self.lower <= self.y) & (self.y <= self.upper)

    def width(self) -> np.ndarray:
        return self.upper - self.lower

    def miss(self) -> np.ndarray:
        """Return how far each target lies outside its interval."""
        distance = np.maximum(self.lower - self.y, self.y - self.upper)
        return np.maximum(distance, 0, out=distance)

    def interval_scores(self, confidence_level: Any) -> np.ndarray:
        return self.width() + 2 / (1 - self.levels(confidence_level)) * self.miss()

    def levels(self, confidence_level: Any) -> np.ndarray:
        levels = check_levels(confidence_level).ravel()
        if len(levels) != self.lower.shape[-1]:
            raise ValueError(
                f"interval holds {self.lower.shape[-1]} level(s), but "
                f"confidence_level has {len(levels)}. Pass the levels that it was "
                "predicted with."
            )
        return levels

    def target_range(self) -> np.ndarray:
        span = np.ptp(self.y, axis=0)
        if not span.all():
            warnings.warn(
                "y_true is constant, so a metric that divides by its range is NaN.",
                UndefinedMetricWarning,
                stacklevel=3,
            )
        return np.where(span > 0, span, np.nan)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average over the rows, to shape (m, k)."""
        if self.weight is not None:
            return np.tensordot(self.weight / self.weight.sum(), values, axes=1)
        if values.dtype == bool and values[0].size == 1:
            return np.full((1, 1), np.count_nonzero(values) / len(values))
        return values.mean(axis=0)

    def result(self, values: np.ndarray) -> Any:
        """Average over the outputs, to a float or to one value for each level."""
        return values.mean(axis=0) if self.has_levels else float(values.mean())
