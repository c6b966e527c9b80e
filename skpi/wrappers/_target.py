"""Carrying intervals back through a transform of the target."""

import warnings
from typing import Any

import numpy as np


def untransform(
    transformer: Any, y_pred: np.ndarray, interval: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Invert a monotone transform, which may decrease or have a limited range."""
    centre = y_pred.reshape(len(y_pred), -1)

    def apply(method: Any, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(method(values), dtype=float).reshape(values.shape)

    point = apply(transformer.inverse_transform, centre)
    if not np.isfinite(point).all():
        raise ValueError(f"{transformer!r} cannot invert some of the predictions.")
    anchor = apply(transformer.transform, point)
    step = 1e-6 * (np.abs(anchor) + anchor.std(axis=0)) + 1e-300
    rises = np.nanmean(apply(transformer.inverse_transform, anchor + step) >= point, 0)
    direction = np.where(rises >= 0.5, 1, -1)

    def invert(bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = apply(transformer.inverse_transform, bound)
        valid = np.isfinite(values)
        values = np.where(valid, values, point)
        again = apply(transformer.transform, values)
        valid &= np.abs(again - bound) <= 1e-3 * np.abs(bound - anchor) + step
        side = direction * np.sign(bound - anchor)
        return values, valid & (side * (values - point) >= 0)

    def carry(bound: np.ndarray) -> np.ndarray:
        infinite = np.isinf(bound)
        inside, outside = anchor, np.where(infinite, anchor, bound)
        values, valid = invert(outside)
        if not valid.all():
            # A bound that no target maps to, such as a negative square root, stops
            # at the edge of the transform's range.
            for _ in range(30):
                middle = (inside + outside) / 2
                reached = invert(middle)[1]
                inside = np.where(reached, middle, inside)
                outside = np.where(reached, outside, middle)
            values = np.where(valid, values, invert(inside)[0])
        return np.where(infinite, direction * bound, values)

    ends = interval.reshape(*centre.shape, -1)
    carried = np.stack([carry(end) for end in np.moveaxis(ends, -1, 0)], axis=-1)
    ordered = np.sort(carried.reshape(interval.shape), axis=y_pred.ndim)
    return point.reshape(y_pred.shape), ordered
