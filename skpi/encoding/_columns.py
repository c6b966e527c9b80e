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
    # Whole numbers turn into floats whenever a value is missing; 1 and 1.0 must agree.
    text = (
        column.astype("string")
        .str.strip()
        .str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    )
    return text.mask(text == "")


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return floats, with NaN for all that is not a number."""
    if types.is_timedelta64_dtype(column):
        column = column / _DAY
    elif not types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(dtype=float, na_value=np.nan)


def as_days(column: pd.Series) -> np.ndarray:
    """Return days since 1970 on the local clock, and NaN for what is no date."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif not types.is_datetime64_any_dtype(column):
        local = as_text(column).str.replace(
            r"(?<=:\d\d)(\.\d+)?\s*(Z|[+-]\d\d:?\d\d)$", "", regex=True
        )
        column = pd.to_datetime(local, format="ISO8601", errors="coerce")
    return as_numbers((column.dt.tz_localize(None) - _EPOCH) / _DAY)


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


def warn_about_text(name: Any, example: str) -> None:
    warnings.warn(
        f"Column {name!r} is text that seldom repeats, such as {example!r}, so little "
        "can be learned from it. Only ISO dates and plain numbers are read as such: "
        "convert others with pandas.to_datetime, or read_csv's `thousands` and "
        "`decimal`.",
        stacklevel=2,
    )
