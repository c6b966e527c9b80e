"""The errors that a calibrator has seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from ._rank import effective_rows


@dataclass(frozen=True)
class History:
    """Records of held-out rows, oldest first. It is replaced, never changed.

    Attributes
    ----------
    records : ndarray of shape (n, ...)
    weight : ndarray of shape (n,)
    labels : ndarray of shape (n,)
        The group that each row is calibrated in.
    cache : dict
        What a calibrator has derived from the records.
    """

    records: np.ndarray
    weight: np.ndarray
    labels: np.ndarray
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def n_effective(self) -> float:
        return effective_rows(self.weight)

    def take(self, rows: Any) -> Self:
        return type(self)(self.records[rows], self.weight[rows], self.labels[rows])

    def followed_by(self, newer: Self, window: int | None) -> Self:
        """Append newer rows, and keep the last `window` of each group."""
        joined = type(self)(
            np.concatenate([self.records, newer.records]),
            np.concatenate([self.weight, newer.weight]),
            np.concatenate([self.labels, newer.labels]),
        )
        if window is None:
            return joined
        kept = np.zeros(len(joined.labels), dtype=bool)
        for label in np.unique(joined.labels):
            kept[np.flatnonzero(joined.labels == label)[-window:]] = True
        return joined.take(kept)
