"""Finding repeated rows, which must not straddle a split."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ._rows import as_frame, count_rows

# A repeated row is a chance tie if independent columns would make it this often,
# or if it is so large a share of the data that new rows will repeat it too.
_CHANCE = 0.1
_MOST_REPLICATES = 10  # more rows with one X look like a case that will come again
_MOST_VALUES = 10**7  # of a sparse matrix, to make it dense


def label_copies(X: Any, y: np.ndarray) -> np.ndarray | None:
    """Give each row a label that only its copies share; None if there are none.

    Copies have the same X, and unless they are a few measurements of it, the same y.
    """
    hashed = []
    for column in map(pd.Series, _columns(X)):
        hashes = _hash(column)
        if len(pd.unique(hashes)) < len(hashes):
            hashed.append(hashes)
        elif not _could_be_key(column):  # a row number or a time stamp is ignored
            return None
    if not hashed:
        return None
    targets = [_hash(pd.Series(target)) for target in y.reshape(len(y), -1).T]
    replicates, n_replicates = _first_copies(hashed)
    labels = np.where(
        (n_replicates > 1) & (n_replicates <= _MOST_REPLICATES),
        replicates,
        _first_copies(hashed + targets)[0],
    )
    return None if (labels == np.arange(len(y))).all() else labels


def _first_copies(hashed: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of each row's first copy, and the number of copies.

    Positions, unlike values, keep the splits when X or y is rescaled.
    """
    hashes = pd.DataFrame(np.column_stack(hashed))
    _, first, labels, repeats = np.unique(
        pd.util.hash_pandas_object(hashes, index=False).to_numpy(),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    expected = np.full(len(first), float(len(first)))
    for column in hashed:
        codes = pd.factorize(column[first])[0]
        expected *= np.bincount(codes)[codes] / len(first)
    copied = ((expected < _CHANCE) & (repeats <= _CHANCE * len(hashes)))[labels]
    return (
        np.where(copied, first[labels], np.arange(len(hashes))),
        np.where(copied, repeats[labels], 1),
    )


def _hash(column: pd.Series) -> np.ndarray:
    column = column.astype(str) if column.dtype == object else column
    return pd.util.hash_pandas_object(column, index=False, categorize=False).to_numpy()


def _could_be_key(column: pd.Series) -> bool:
    column = column.infer_objects()
    return column.dtype.kind != "f" or not (column % 1).any()


def _columns(X: Any) -> Iterable[Any]:
    if sparse.issparse(X):
        if np.prod(X.shape) <= _MOST_VALUES:
            return X.toarray().T
        # A few random sums of the columns tell rows apart as well as all of them.
        mixing = np.random.default_rng(0).normal(size=(X.shape[1], min(8, X.shape[1])))
        return (X @ mixing).T
    if (frame := as_frame(X)) is not None:
        return (column for _, column in frame.items())
    return np.reshape(X, (count_rows(X), -1)).T
