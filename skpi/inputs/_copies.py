"""Finding repeated rows, which must not straddle a split."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# A repeated row is a chance tie if independent columns would make it this often,
# or if it is so large a share of the data that new rows will repeat it too.
_CHANCE = 0.1


def label_copies(X: Any, y: np.ndarray) -> np.ndarray | None:
    """Give each row a label that only its copies share; None if there are none."""
    targets = y.reshape(len(y), -1)
    if len(pd.unique(targets[:, 0])) == len(y):
        return None
    columns = [pd.Series(column) for column in _columns(X)]
    hashed = [_hash(column) for column in columns]
    # A row number or a time stamp would tell copies apart.
    hashed = [h for h, c in zip(hashed, columns, strict=True) if not _is_key(c, h)]
    if not hashed:
        return None
    hashed += [_hash(pd.Series(target)) for target in targets.T]
    hashes = pd.DataFrame(np.column_stack(hashed))
    _, first, labels, repeats = np.unique(
        pd.util.hash_pandas_object(hashes, index=False).to_numpy(),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    if len(first) == len(y):
        return None
    expected = np.full(len(first), float(len(first)))
    for column in hashes.to_numpy()[first].T:
        codes = pd.factorize(column)[0]
        expected *= np.bincount(codes)[codes] / len(first)
    copied = (repeats > 1) & (expected < _CHANCE) & (repeats <= _CHANCE * len(y))
    if not copied.any():
        return None
    # Labels follow position, not value, so that rescaling X or y keeps the splits.
    return np.where(copied[labels], first[labels], np.arange(len(y)))


def _hash(column: pd.Series) -> np.ndarray:
    column = column.astype(str) if column.dtype == object else column
    return pd.util.hash_pandas_object(column, index=False, categorize=False).to_numpy()


def _is_key(column: pd.Series, hashes: np.ndarray) -> bool:
    if len(pd.unique(hashes)) < len(hashes):
        return False
    column = column.infer_objects()
    return column.dtype.kind != "f" or not (column % 1).any()


def _columns(X: Any) -> list[Any]:
    if sparse.issparse(X):
        # A few random sums of the columns tell rows apart as well as all of them.
        mixing = np.random.default_rng(0).normal(size=(X.shape[1], min(8, X.shape[1])))
        return list((X @ mixing).T)
    if isinstance(X, pd.DataFrame):
        return [column for _, column in X.items()]
    values = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    return list(values.reshape(len(values), -1).T)
