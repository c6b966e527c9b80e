"""Bringing X and y to the scale on which networks train, in float64."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skpi.inputs import as_floats, column_of
from skpi.nn import Layout

_ADVICE = "Use IntervalRegressor, or put a Pipeline that {} in front of the network."


def numeric_inputs(X: Any) -> np.ndarray:
    """Return X as a dense, finite float64 array, or say which column prevents it."""
    names = getattr(X, "column_names", getattr(X, "columns", None))
    try:
        values = as_floats(X.toarray() if sparse.issparse(X) else X)
    except (TypeError, ValueError) as error:
        if names is not None or "string to float" in str(error):
            _name_non_numeric_column(X, names)
        raise
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0][:2]
        raise ValueError(
            f"Column {int(column) if names is None else names[int(column)]!r} of X has "
            f"NaN or infinity in row {row}. {_ADVICE.format('imputes')}"
        )
    return values


def _name_non_numeric_column(X: Any, names: Any) -> None:
    for position, name in enumerate(range(np.shape(X)[1]) if names is None else names):
        column = pd.Series(column_of(X, position, "column")[1])
        text = pd.to_numeric(column, errors="coerce").isna() & column.notna()
        if text.any() or column.dtype.kind in "mM":
            raise ValueError(
                f"Column {name!r} of X is not numeric: it holds "
                f"{column.iloc[text.argmax()]!r}. {_ADVICE.format('encodes it')}"
            )


@dataclass(frozen=True)
class InputScaler:
    """Standardise each channel of X, and take out the exposure or the trials.

    Attributes
    ----------
    shift, factor : ndarray of shape (n_features,), or float
    size_column : int or None
    padded_axis : int or None
        The axis of the channels, if steps that are zero in all of them must stay so.
    """

    shift: Any = 0.0
    factor: Any = 1.0
    size_column: int | None = None
    padded_axis: int | None = None

    @classmethod
    def fit(cls, X: np.ndarray, size_column: int | None, layout: Layout) -> Self:
        """Learn the scale. Columns that could be ids keep theirs."""
        X = cls(size_column=size_column).transform(X)[0]
        steps = np.moveaxis(X, layout.channel_axis, -1)
        columns = steps.reshape(-1, steps.shape[-1])
        # Steps that are all zero may be padding, which the module has to recognise.
        real = columns.any(axis=1)
        padded = X.ndim > 2 and real.any() and not real.all()
        usual = columns[real] if padded else columns
        shift, std = usual.mean(axis=0), usual.std(axis=0)
        if padded:
            # Where zero is a plausible value, it must not be confused with the mean.
            centred = (np.abs(shift) > 3 * std) & (std > 0)
            shift, std = np.where(
                centred, [shift, std], [0 * std, np.hypot(shift, std)]
            )
        # Nothing can be learned about a constant, so later values of it are ignored.
        varies = np.ptp(columns, axis=0) > 1e-14 * np.abs(shift)
        factor = np.divide(1, std, out=np.zeros_like(std), where=varies)
        if layout.n_ids:
            could_be_id = (columns >= 0) & (columns < layout.n_ids) & (columns % 1 == 0)
            is_id = could_be_id.all(axis=0) | layout.needs_integers
            shift[is_id], factor[is_id] = 0, 1
        shape = (-1, *[1] * (X.ndim - 1 - layout.channel_axis % X.ndim))
        axis = layout.channel_axis if padded else None
        return cls(shift.reshape(shape), factor.reshape(shape), size_column, axis)

    def transform(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the network's inputs, and the size of shape (n,) if there is one."""
        size = None
        if self.size_column is not None:
            size, X = X[:, self.size_column], np.delete(X, self.size_column, axis=1)
        channels = np.shape(self.shift)
        if channels and (
            X.ndim <= len(channels) or X.shape[-len(channels)] != channels[0]
        ):
            raise ValueError(
                f"X has shape {X.shape}, but had {channels[0]} channels in fit."
            )
        scaled = (X - self.shift) * self.factor
        if self.padded_axis is not None:
            scaled *= X.any(axis=self.padded_axis, keepdims=True)
        return np.ascontiguousarray(scaled), size


def target_scale(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a centre and a spread of each output that outliers barely move."""
    low, high = np.quantile(y, [0.025, 0.975], axis=0, method="nearest")
    tamed = np.where(low < high, np.clip(y, low, high), y)
    constant = np.ptp(y, axis=0) == 0
    # A constant is best predicted with no spread at all.
    return (
        np.where(constant, y[0], tamed.mean(axis=0)),
        np.where(constant, 1e-30, tamed.std(axis=0)),
    )
