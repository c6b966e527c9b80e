"""Rows and columns of X, whichever container holds it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

_CHUNK_ROWS = 4096


def _indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") or isinstance(X, list | tuple) else np.asarray(X)


def count_rows(X: Any) -> int:
    X = _indexable(X)
    if not hasattr(X, "shape"):
        return len(X)
    if not X.shape:
        raise ValueError(
            f"X must have a row for each sample, got a {type(X.item()).__name__}."
        )
    return X.shape[0]


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    """Select rows by position, keeping the container."""
    X = _indexable(X)
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if not isinstance(rows, slice):
        if isinstance(X, list | tuple):
            return [X[row] for row in rows]
        if hasattr(X, "column_names"):  # an Arrow table
            return X.take(rows)
    return X[rows]


def row_chunks(X: Any, size: int = _CHUNK_ROWS) -> Iterator[tuple[slice, Any]]:
    """Yield the positions and the rows of pieces small enough to predict at once."""
    X = _indexable(X)
    n_rows = count_rows(X)
    if n_rows <= size:
        yield slice(0, n_rows), X
        return
    for start in range(0, n_rows, size):
        rows = slice(start, min(start + size, n_rows))
        yield rows, take_rows(X, rows)


def column_of(X: Any, column: str | int, role: str) -> tuple[int, np.ndarray]:
    """Return the position and the values of a column given by name or position."""
    names = list(getattr(X, "column_names", getattr(X, "columns", ())))
    if isinstance(column, str):
        if column not in names:
            raise ValueError(
                f"{role}={column!r} is not a column of X. Name a column of a data "
                "frame, or give a position."
            )
        return names.index(column), np.asarray(X[column])
    X = _indexable(X)
    if isinstance(X, list | tuple):
        X = np.asarray(X, dtype=object)
    if not -X.shape[1] <= column < X.shape[1]:
        raise ValueError(f"{role}={column} is beyond the {X.shape[1]} columns of X.")
    if sparse.issparse(X):
        values = X[:, [column]].toarray()[:, 0]
    else:
        values = X[names[column]] if names else X[:, column]
    return column % X.shape[1], np.asarray(values)


def as_frame(X: Any) -> pd.DataFrame | None:
    """Return a table as a pandas frame, and None for sparse or many-dimensional X."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "get_columns"):  # polars, whose `to_pandas` needs pyarrow
        return pd.DataFrame(
            {column.name: column.to_numpy() for column in X.get_columns()}
        )
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if sparse.issparse(X):
        return None
    values = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    return pd.DataFrame(values) if values.ndim == 2 else None


def as_floats(X: Any) -> Any:
    """Return X as a float64 array or CSR matrix, which may hold NaN or infinity."""
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim > 1 and X.size:
        return X  # spares a single row the checks, which cost more than predicting it
    return check_array(
        X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False, allow_nd=True
    )
