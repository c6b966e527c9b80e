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
    hashes = pd.DataFrame(
        {
            position: pd.util.hash_pandas_object(
                pd.Series(column), index=False, categorize=False
            ).to_numpy()
            for position, column in enumerate([*_columns(X), *targets.T])
        }
    )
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


def _columns(X: Any) -> list[Any]:
    if sparse.issparse(X):
        # A few random sums of the columns tell rows apart as well as all of them.
        mixing = np.random.default_rng(0).normal(size=(X.shape[1], min(8, X.shape[1])))
        return list((X @ mixing).T)
    if isinstance(X, pd.DataFrame):
        return [column for _, column in X.items()]
    values = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    return list(values.reshape(len(values), -1).T)
