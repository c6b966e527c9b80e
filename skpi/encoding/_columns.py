"""Reading one column of a raw table as numbers, times or categories."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_DAY = pd.Timedelta(days=1).as_unit("s")
_EPOCH = pd.Timestamp(0).as_unit("s")
_CYCLES_IN_DAYS = (1.0, 7.0, 365.2425)


def as_text(column: pd.Series) -> pd.Series:
    """Return stripped strings, with blanks as missing."""
    codes, labels = pd.factorize(column.astype("string"))
    # A CSV reader makes 1 or 1.0 of the code "01", depending on the rows around it.
    labels = labels.str.strip().str.replace(r"^(-?)0*(\d+)(\.0)?$", r"\1\2", regex=True)
    text = labels.where(labels != "").array.take(codes, allow_fill=True)
    return pd.Series(text, column.index)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return floats, with NaN for all that is not a number."""
    if types.is_timedelta64_dtype(column):
        column = column / _DAY
    elif not types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(dtype=float, na_value=np.nan)


def as_dates(column: pd.Series) -> pd.Series:
    """Return times on the local clock, and NaT for what is no date."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif not types.is_datetime64_any_dtype(column):
        local = as_text(column).str.replace(
            r"(?<=:\d\d)(\.\d+)?\s*(Z|[+-]\d\d:?\d\d)$", "", regex=True
        )
        column = pd.to_datetime(local, format="ISO8601", errors="coerce")
    return column.dt.tz_localize(None)


def as_days(column: pd.Series) -> np.ndarray:
    """Return days since 1970, and NaN for what is no date."""
    return as_numbers((as_dates(column) - _EPOCH) / _DAY)


def as_typed(values: Any) -> pd.Series:
    """Return numbers and dates as such, however they were written; all else as is."""
    column = pd.Series(values).infer_objects()
    if types.is_numeric_dtype(column):
        return column
    kind = kinds_of(column.iloc[:: 1 + len(column) // 2000])[0]
    if kind == "number":
        return pd.Series(as_numbers(column), column.index, name=column.name)
    return as_dates(column).rename(column.name) if kind == "date" else column


def kinds_of(column: pd.Series) -> list[str]:
    """Tell if a column is of "number", "date" or "category", and has "stray" text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return ["category"]
    if types.is_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return ["number"]
    if types.is_datetime64_any_dtype(column) or isinstance(
        column.dtype, pd.PeriodDtype
    ):
        return ["date"]
    present = column[as_text(column).notna().to_numpy()]
    for kind, read in [("number", as_numbers), ("date", as_days)]:
        readable = ~np.isnan(read(present))
        if readable.all():
            return [kind]
        if readable.mean() > 0.5:
            # Stray text, such as "n/a" or "4+", is kept beside the values.
            return [kind, "stray"]
    return ["category"]


def cycles_in(days: np.ndarray) -> list[float]:
    """Return the calendar cycles that the dates go through twice, in days."""
    days = days[~np.isnan(days)]
    return [
        cycle
        for cycle in _CYCLES_IN_DAYS
        if len(days) and np.ptp(days) >= 2 * cycle and np.ptp(days % cycle) > 1e-6
    ]


def warn_if_unread(name: Any, counts: pd.Series, is_text: bool) -> None:
    """Warn of a column with many labels that look like values, or seldom repeat."""
    labels = counts.index.astype("string")
    if is_text and np.mean(labels.str.fullmatch(r"\W*\d[\d\W]*")) > 0.9:
        problem = "looks like numbers or dates, but is read as unordered categories"
    elif len(counts) > counts.sum() / 2:
        problem = "is text that seldom repeats, so little can be learned from it"
    else:
        return
    warnings.warn(
        f"Column {name!r}, with values such as {labels[0]!r}, {problem}. Only plain "
        "numbers and ISO dates are read as such: convert others with pandas.to_numeric "
        "or pandas.to_datetime, and give codes the type 'category'.",
        stacklevel=2,
    )
