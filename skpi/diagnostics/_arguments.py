"""Checks of the arrays that the tests take."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from skpi.inputs import check_levels
from skpi.metrics import picp


def check_columns(**columns: Any) -> list[np.ndarray]:
    """Return finite float arrays of one shape (n,)."""
    checked = []
    for name, column in columns.items():
        values = np.asarray(column, dtype=float)
        if values.ndim not in (1, 2) or values.size != len(values) or not values.size:
            raise ValueError(
                f"{name} must have shape (n,), got {values.shape}. Take one output at "
                "a time."
            )
        if not np.isfinite(values).all():
            raise ValueError(f"{name} contains NaN or infinity.")
        checked.append(values.ravel())
    check_consistent_length(*checked)
    return checked


def check_interval(y: np.ndarray, interval: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the upper bounds."""
    if np.ndim(picp(y, interval)):
        raise ValueError("interval holds several levels. Take one at a time.")
    lower, upper = np.asarray(interval, dtype=float).T
    return lower, upper


def check_level(confidence_level: Any) -> float:
    levels = check_levels(confidence_level)
    if levels.size > 1:
        raise ValueError(f"Give one confidence_level, not {levels.tolist()}.")
    return levels.item()


def check_labels(labels: Any, y: np.ndarray) -> np.ndarray | None:
    """Number the labels of the rows from zero, in their sorted order."""
    if labels is None:
        return None
    labels = np.asarray(labels).ravel()
    check_consistent_length(labels, y)
    return pd.factorize(labels, sort=True, use_na_sentinel=False)[0]
