"""Finding the times, the series and the covariates in what users pass."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from skpi.encoding import TableEncoder
from skpi.inputs import Sample, as_frame, check_weights, make_rng

from ._times import holds_dates, parse_times


class Rows(NamedTuple):
    """The parts of X. Without `times`, each row is the next step of its series."""

    times: pd.Index | None
    labels: np.ndarray
    covariates: pd.DataFrame


def as_table(X: Any) -> pd.DataFrame:
    """Return X as a frame, also if it is a single column of times."""
    if sparse.issparse(X):
        raise TypeError("Sparse X is not supported: use X.toarray().")
    if isinstance(X, pd.Index | pd.Series):
        return X.to_frame()
    frame = None if isinstance(X, list | dict) else as_frame(X)
    return pd.DataFrame(X) if frame is None else frame


def check_targets(y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return values of shape (n,) with NaN for gaps, and their weights."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    values = check_array(
        y,
        ensure_2d=False,
        dtype=np.float64,
        ensure_all_finite="allow-nan",
        input_name="y",
    )
    if values.size != len(values):
        raise ValueError(
            f"y must be one column, but has shape {values.shape}. Stack the series, "
            "and name them in a column of X that you give as series_col."
        )
    weight = check_weights(sample_weight, len(values))
    values = column_or_1d(values, warn=True)
    return values, np.ones(len(values)) if weight is None else weight


class Layout:
    """Where the training table had its times, its series and its covariates."""

    def __init__(
        self, X: Any, y: Any, time_col: Any, series_col: Any, size_col: Any = None
    ) -> None:
        frame = pd.DataFrame() if X is None else as_table(X)
        listed = series_col if isinstance(series_col, list) else [series_col]
        self.series_cols = [
            _find(frame, name, "series_col") for name in listed if name is not None
        ]
        self.size_col = _find(frame, size_col, "exposure or trials")
        self.time_col = _find(frame, time_col, "time_col")
        self.time_in_index = X is None or holds_dates(frame.index)
        if self.time_col is None and not self.time_in_index:
            self.time_col = _only_time_column(frame)
            self.time_in_index = isinstance(y, pd.Series) and holds_dates(y.index)
        self.time_name = "time" if time_col is None else self.time_col
        named = (self.time_col, *self.series_cols)
        self.covariates = [name for name in frame.columns if name not in named]

    def split(self, X: Any, y: Any = None) -> Rows:
        """Take X apart. Where it has no times, the index of y may."""
        n_values = None if y is None else len(np.asarray(y))
        frame = pd.DataFrame(index=range(n_values or 0)) if X is None else as_table(X)
        if n_values not in (None, len(frame)):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: X has "
                f"{len(frame)} rows and y has {n_values}."
            )
        if not len(frame):
            raise ValueError("X has no rows.")
        self.check_present(frame.columns)
        labels, times = self._labels(frame), self._times(frame, y)
        return Rows(
            None if times is None else parse_times(times),
            labels,
            frame[self.covariates],
        )

    def named(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Turn the `time` and the `series` into the columns that the user had."""
        labels = frame["series"].tolist()
        keys = pd.DataFrame(labels if self.series_cols else None, frame.index)
        times = frame.drop(columns="series").rename(columns={"time": self.time_name})
        return pd.concat([times, keys.set_axis(self.series_cols, axis=1)], axis=1)

    def _labels(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the series of each row: a tuple, if several columns name it."""
        keys = [np.asarray(_column(frame, n, "series_col")) for n in self.series_cols]
        for key in keys:
            if (unnamed := pd.isna(key)).any():
                raise ValueError(f"The series is missing in row {unnamed.argmax()}.")
        if len(keys) > 1:
            return pd.MultiIndex.from_arrays(keys).to_numpy()
        return keys[0] if keys else np.zeros(len(frame), dtype=int)

    def _times(self, frame: pd.DataFrame, y: Any) -> Any:
        if self.time_col in [*frame.columns, *filter(None, frame.index.names)]:
            return _column(frame, self.time_col, "time_col")
        if holds_dates(frame.index):
            return frame.index
        others = frame.columns.difference([*self.covariates, *self.series_cols], False)
        if "time" in others:
            return frame["time"]
        if len(others) == 1 and (self.time_col is None or others[0] == 0):
            return frame[others[0]]
        if self.time_col is not None and len(frame.columns):
            return _column(frame, self.time_col, "time_col")
        indexed = isinstance(y, pd.Series | pd.DataFrame) and self.time_in_index
        return y.index if indexed else None

    def fit_encoder(self, covariates: pd.DataFrame) -> None:
        self.encoder = TableEncoder()
        self.complete = covariates.notna().to_numpy(dtype=bool).all(axis=0)
        covariates = self._inputs(covariates)
        if len(covariates.columns):
            # Blank targets, so that no later value can leak into an earlier row.
            blank = Sample(covariates, np.zeros(len(covariates)))
            self.encoder.fit_transform(blank, make_rng(0))

    def encode(self, covariates: pd.DataFrame) -> np.ndarray:
        """Return the covariates as numbers, with any exposure or trials last."""
        inputs, blocks = self._inputs(covariates), [np.empty((len(covariates), 0))]
        if len(inputs.columns):
            blocks.append(self.encoder.transform(inputs))
        if self.size_col is not None:
            blocks.append(covariates[[self.size_col]].to_numpy(dtype=float))
        return np.hstack(blocks)

    def _inputs(self, covariates: pd.DataFrame) -> pd.DataFrame:
        return covariates[[name for name in self.covariates if name != self.size_col]]

    def check_present(self, columns: Any) -> None:
        if absent := [name for name in self.covariates if name not in columns]:
            raise ValueError(
                f"The covariates {absent} are missing. Pass an X that has them for "
                "each future time."
            )

    def check_known(self, covariates: pd.DataFrame) -> None:
        """Refuse future blanks in a covariate that never had one in training."""
        blank = covariates.isna().to_numpy(dtype=bool) & self.complete
        if blank.any():
            row, column = np.argwhere(blank)[0]
            raise ValueError(
                f"The covariate {self.covariates[column]!r} is missing in row {row}. "
                "Covariates must be known in advance."
            )


def _find(frame: pd.DataFrame, column: Any, role: str) -> Any:
    """Return the name of a column that is given by name or by position."""
    if column is None:
        return None
    if isinstance(column, list):
        raise TypeError(f"{role} must name one column, got {column!r}.")
    if isinstance(column, int) and -frame.shape[1] <= column < frame.shape[1]:
        return frame.columns[column]
    _column(frame, column, role)
    return column


def _column(frame: pd.DataFrame, name: Any, role: str) -> Any:
    if name in frame.columns:
        return frame[name]
    if name in frame.index.names:
        return frame.index.get_level_values(name)
    raise ValueError(f"{role}={name!r} is not a column of X.")


def _only_time_column(frame: pd.DataFrame) -> Any:
    if "time" in frame.columns:
        return "time"
    dated = [name for name, column in frame.items() if _looks_dated(column)]
    if len(dated) > 1:
        raise ValueError(f"X has dates in {dated}: say which is the time_col.")
    return dated[0] if dated else None


def _looks_dated(column: pd.Series) -> bool:
    written = column.head().astype(str).str.match(r"\d{4}-\d\d|\d+[/.-]\d+[/.-]\d+")
    return holds_dates(column) or bool(written.all())
