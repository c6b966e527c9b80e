"""Reading times as users write them."""

import re
from typing import Any

import numpy as np
import pandas as pd

_DAY_AND_MONTH_FIRST = re.compile(r"\s*(\d{1,2})[/.-](\d{1,2})[/.-]\d{2,4}")
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)?\s*[+-]\d\d:?\d\d$")


def parse_times(values: Any) -> pd.Index:
    """Return whole numbers, dates or periods, with none missing."""
    times = pd.Index(values)
    if isinstance(times, pd.CategoricalIndex):
        times = pd.Index(np.asarray(times))
    if times.hasnans:
        raise ValueError(f"The time is missing in row {times.isna().argmax()}.")
    times = times.infer_objects()
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        return times
    if pd.api.types.is_numeric_dtype(times):
        numbers = times.to_numpy(dtype=float)
        if (fractional := numbers % 1 != 0).any():
            raise ValueError(
                "Times must be dates, periods or whole numbers, got "
                f"{numbers[fractional][0]:g}."
            )
        return pd.Index(times.to_numpy(dtype=np.int64))
    return _parse_dates(times)


def _parse_dates(text: pd.Index) -> pd.DatetimeIndex:
    written = [str(time) for time in text.unique()]
    day_first = False
    if matches := [m for time in written if (m := _DAY_AND_MONTH_FIRST.match(time))]:
        first, second = np.array([m.groups() for m in matches], dtype=int).T
        day_first = first.max() > 12
        if not day_first and second.max() <= 12:
            raise ValueError(
                f"In dates such as {written[0]!r} the day and the month could be "
                "swapped. Convert them with pandas.to_datetime(..., format=...)."
            )
    # Offsets that change with the clocks name no zone, so only UTC can hold them all.
    offsets = {time[-5:] for time in written if _UTC_OFFSET.search(time)}
    try:
        return pd.to_datetime(text, dayfirst=bool(day_first), utc=len(offsets) > 1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The times cannot be read as dates: {error}") from error


def holds_dates(values: Any) -> bool:
    """Tell whether a column or an index has the type of dates or periods."""
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)
