"""The rows that an estimator is fitted on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ._copies import label_copies
from ._rows import count_rows, take_rows

_NEGLIGIBLE_WEIGHT = 1e-7  # of the mean weight: lost in float32 training


@dataclass(frozen=True)
class Sample:
    """Checked rows of X with all that belongs to them.

    Attributes
    ----------
    X : any container
        As the user gave it.
    y : ndarray of shape (n,) or (n, m)
        Finite float64 targets.
    weight : ndarray of shape (n,) or None
        Positive sample weights.
    groups : ndarray of shape (n,) or None
        Integer labels of the rows that stay together in a split: the user's groups,
        or else copies of a row.
    source : tuple of (Sample, ndarray) or None
        If weightless rows were left out: all rows, and the positions kept.
    """

    X: Any
    y: np.ndarray
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    source: "tuple[Sample, np.ndarray] | None" = None

    @classmethod
    def check(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Check the arguments of `fit`, and leave out rows that weigh nothing."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if getattr(getattr(y, "dtype", None), "kind", None) in ("m", "M"):
            raise ValueError(
                "y holds dates or durations. Convert it to numbers, such as days."
            )
        try:
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        except ValueError as error:
            error.add_note("y must hold a finite number in each row.")
            raise
        if y.shape[1:] == (1,):
            y = y[:, 0]
        if count_rows(X) != len(y):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: X has "
                f"{count_rows(X)} rows and y has {len(y)}."
            )
        labels = label_copies(X, y) if groups is None else _label_groups(groups, len(y))
        weight = check_weights(sample_weight, len(y))
        sample = cls(X, y, weight, labels)
        if weight is None:
            return sample
        kept = np.flatnonzero(weight > _NEGLIGIBLE_WEIGHT * weight.mean())
        if len(kept) == len(y):
            return sample
        return replace(sample.take(kept), source=(sample, kept))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(
            take_rows(self.X, rows),
            self.y[rows],
            None if self.weight is None else self.weight[rows],
            None if self.groups is None else self.groups[rows],
        )

    def given_positions(self, rows: np.ndarray) -> np.ndarray:
        """Return where these rows were before weightless ones were left out."""
        return rows if self.source is None else self.source[1][rows]

    def units(self) -> np.ndarray:
        """Number the groups from zero; without groups, each row is one."""
        if self.groups is None:
            return np.arange(len(self))
        return pd.factorize(self.groups)[0]


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weight.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weight.shape}, expected {(n_rows,)}."
        )
    if not weight.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weight


def _label_groups(groups: Any, n_rows: int) -> np.ndarray:
    groups = np.asarray(groups)
    if groups.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(f"groups has shape {groups.shape}, expected {(n_rows,)}.")
    labels = pd.factorize(groups.ravel(), sort=True)[0]
    if labels.min() < 0:
        raise ValueError(f"groups has a missing value in row {labels.argmin()}.")
    return labels
