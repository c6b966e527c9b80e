"""The columns of any X, cut into groups of rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from skpi.encoding import as_typed
from skpi.inputs import as_frame, count_rows, take_rows

from ._sampling import some_rows

_MOST_CATEGORIES = 1000
_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Feature:
    """One column, with a group for each category or each range of values.

    Attributes
    ----------
    name : str
    codes : ndarray of shape (n,)
        The group of each row. The last group holds the missing values.
    labels : list of str
        The categories, or the edges of the ranges.
    values : ndarray of shape (n,) or None
        The numbers, if the groups are ranges.
    """

    name: str
    codes: np.ndarray
    labels: list[str]
    values: np.ndarray | None = None

    @classmethod
    def read(cls, name: str, column: Any, n_bins: int = 10) -> Self:
        column = as_typed(column)
        if types.is_datetime64_any_dtype(column):
            values = (column - column.min()).dt.total_seconds().to_numpy()
        elif types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
        else:
            return cls._categories(name, column)
        present = np.flatnonzero(np.isfinite(values))
        present = present[some_rows(len(present), 2000)]
        order = present[np.argsort(values[present])]
        if np.count_nonzero(np.diff(values[order])) < n_bins:
            return cls._categories(name, column)
        cuts = order[np.arange(n_bins) * len(order) // n_bins]
        # The least value gets a range of its own if it fills one, as zero often does.
        above_least = order[np.searchsorted(values[order], values[order[0]], "right")]
        cuts = np.where(values[cuts] == values[order[0]], above_least, cuts)[1:]
        edges, first = np.unique(values[cuts], return_index=True)
        codes = np.searchsorted(edges, values, side="right")
        codes[~np.isfinite(values)] = len(edges) + 1
        return cls(name, codes, _edge_labels(column.iloc[cuts[first]]), values)

    @classmethod
    def _categories(cls, name: str, column: pd.Series) -> Self:
        if column.dtype == object:
            column = column.astype(str).where(column.notna())
        codes, labels = pd.factorize(column)
        if len(labels) > _MOST_CATEGORIES:
            common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
            kept = common[:_MOST_CATEGORIES]
            position = np.r_[np.full(len(labels), len(kept)), -1]
            position[kept] = np.arange(len(kept))
            codes, names = position[codes], [*map(str, labels[kept]), "a rare value"]
        else:
            order = labels.argsort()
            codes = np.r_[np.argsort(order), -1][codes]
            names = list(map(str, labels[order]))
        return cls(name, np.where(codes < 0, len(names), codes), names)

    @property
    def n_groups(self) -> int:
        return len(self.labels) + (1 if self.values is None else 2)

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of `values` in each group, or its number of rows."""
        return np.bincount(self.codes, values, self.n_groups)

    def explained(self, values: np.ndarray) -> tuple[float, int]:
        """Return the share of variance between groups, and its degrees of freedom."""
        centred, counts = values - values.mean(), self.sums()
        between = np.sum(self.sums(centred) ** 2 / np.maximum(counts, 1))
        share = between / max(centred @ centred, 1e-300)
        return share, int(np.count_nonzero(counts)) - 1

    def spans(self) -> np.ndarray:
        """Return the first and last group of each subgroup that is worth a test.

        Those are the groups themselves, and for ranges also neighbours and tails.
        """
        spans = {(group, group) for group in range(self.n_groups)}
        if self.values is not None:
            last = len(self.labels)
            for group in range(last):
                spans |= {(group, group + 1), (0, group), (group + 1, last)}
        return np.array(sorted(spans)).T

    def label(self, first: int, last: int) -> str:
        if first == self.n_groups - 1:
            return "missing"
        if self.values is None:
            return self.labels[first]
        if first == 0:
            return f"below {self.labels[last]}"
        if last == len(self.labels):
            return f"{self.labels[first - 1]} or more"
        return f"{self.labels[first - 1]} to {self.labels[last]}"


def _edge_labels(edges: pd.Series) -> list[str]:
    if types.is_datetime64_any_dtype(edges):
        return list(edges.astype(str))
    for digits in range(3, 18):
        labels = [f"{float(f'{edge:.{digits}g}'):.15g}" for edge in edges]
        if len(set(labels)) == len(labels):
            break
    return labels


def read_features(X: Any, rows: np.ndarray, n_rows: int) -> list[Feature]:
    """Read some of the `n_rows` rows of X, without the columns that are constant."""
    if count_rows(X) != n_rows:
        raise ValueError(f"X has {count_rows(X)} rows, but y has {n_rows}.")
    features = (Feature.read(*named) for named in _columns(take_rows(X, rows)))
    return [feature for feature in features if np.ptp(feature.codes)]


def _columns(X: Any) -> list[tuple[str, Any]]:
    if hasattr(X, "columns") and (frame := as_frame(X)) is not None:
        return [(str(name), column) for name, column in frame.items()]
    if sparse.issparse(X):
        filled = np.asarray((X != 0).sum(axis=0)).ravel()
        kept = np.sort(np.argsort(-filled)[:_MOST_COLUMNS])
        values = X[:, kept].toarray()
    else:
        values = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        values = values.reshape(len(values), -1)
        kept = some_rows(values.shape[1], _MOST_COLUMNS)
        values = values[:, kept]
    return [(f"x{j}", column) for j, column in zip(kept, values.T, strict=True)]
