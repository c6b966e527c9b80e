"""Finding the frequency of times, and counting them in whole ticks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.tseries import offsets

_DAY = 86_400 * 10**6  # in microseconds
_YEAR = 365.25
_MONTH_RULES = (offsets.MonthEnd(0), offsets.BMonthBegin(0), offsets.BMonthEnd(0))


@dataclass(frozen=True)
class Clock:
    """A map between times and ticks. This base counts whole numbers.

    Attributes
    ----------
    dtype : dtype
        That of the times.
    stride : int
        The ticks from one step to the next.
    """

    dtype: Any
    stride: int = 1

    def ticks(self, times: pd.Index) -> np.ndarray:
        return times.to_numpy()

    def times(self, ticks: np.ndarray) -> pd.Index:
        return pd.Index(ticks)

    def cycles(self) -> dict[float, float]:
        """Map the days in each cycle of the calendar to the steps in it."""
        return {}

    def days(self, ticks: np.ndarray) -> np.ndarray:
        """Return the days since 1970 that a local calendar and clock would show."""
        times = self.times(ticks)
        if isinstance(times, pd.PeriodIndex):
            times = times.to_timestamp()
        return _wall(times) / _DAY

    def conform(self, times: pd.Index) -> pd.Index:
        """Return later times in the type of the first ones."""
        known = pd.Index([], dtype=self.dtype)
        if isinstance(known, pd.PeriodIndex) and isinstance(times, pd.DatetimeIndex):
            return times.to_period(known.freq)
        zones = [getattr(index, "tz", None) is None for index in (known, times)]
        if type(known) is not type(times) or zones[0] != zones[1]:
            raise ValueError(
                f"The times have type {times.dtype}, but in fit it was {self.dtype}."
            )
        return times if zones[0] else times.tz_convert(known.tz)

    def _with_stride(self, times: pd.Index, follows: np.ndarray) -> Self:
        stride = np.gcd.reduce(np.diff(self.ticks(times))[follows], initial=0)
        return replace(self, stride=max(int(stride), 1))

    def _cycles(self, step_days: float, *cycle_days: float) -> dict[float, float]:
        return {
            days: days / step_days for days in cycle_days if days >= 1.9 * step_days
        }

    def _localized(self, wall: Any) -> pd.DatetimeIndex:
        zone = getattr(self.dtype, "tz", None)
        times = pd.DatetimeIndex(wall).tz_localize(
            zone, ambiguous=np.ones(len(wall), dtype=bool), nonexistent="shift_forward"
        )
        return times.astype(self.dtype)


@dataclass(frozen=True)
class _Periods(Clock):
    def ticks(self, times: pd.Index) -> np.ndarray:
        return times.asi8

    def times(self, ticks: np.ndarray) -> pd.Index:
        return pd.PeriodIndex.from_ordinals(ticks, freq=self.dtype.freq)

    def cycles(self) -> dict[float, float]:
        starts = self.times(self.stride * np.arange(24)).to_timestamp()
        return find_clock(starts, np.zeros(24)).cycles()


@dataclass(frozen=True)
class _WallClock(Clock):
    """Steps of equal length on the local clock, such as days."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        return _wall(times)

    def times(self, ticks: np.ndarray) -> pd.Index:
        return self._localized(ticks.astype("datetime64[us]"))

    def cycles(self) -> dict[float, float]:
        return self._cycles(self.stride / _DAY, 1, 7, _YEAR)


@dataclass(frozen=True)
class _Stopwatch(_WallClock):
    """Steps of equal length in a time zone, whatever its clocks do."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        return times.as_unit("us").asi8

    def times(self, ticks: np.ndarray) -> pd.Index:
        return pd.to_datetime(ticks, unit="us", utc=True).astype(self.dtype)


@dataclass(frozen=True)
class _Workdays(Clock):
    weekmask: tuple[bool, ...] = ()
    time_of_day: int = 0

    def ticks(self, times: pd.Index) -> np.ndarray:
        days = (_wall(times) // _DAY).astype("datetime64[D]")
        return np.busday_count(self._first_day, days, self.weekmask)

    def times(self, ticks: np.ndarray) -> pd.Index:
        days = np.busday_offset(self._first_day, ticks, weekmask=self.weekmask)
        return self._localized(days + np.timedelta64(self.time_of_day, "us"))

    def cycles(self) -> dict[float, float]:
        return self._cycles(7 / sum(self.weekmask), 7, _YEAR)

    @property
    def _first_day(self) -> Any:
        return np.busday_offset("1678-01-01", 0, "forward", self.weekmask)


@dataclass(frozen=True)
class _Months(Clock):
    rule: Any = None  # leads from the first of a month to its date
    time_of_day: int = 0

    def ticks(self, times: pd.Index) -> np.ndarray:
        return (12 * (times.year - 1970) + times.month - 1).to_numpy(dtype=np.int64)

    def times(self, ticks: np.ndarray) -> pd.Index:
        firsts = pd.DatetimeIndex(ticks.astype("datetime64[M]").astype("M8[us]"))
        # The 30th of February is its last day.
        dates = np.minimum(firsts + self.rule, firsts + offsets.MonthEnd(0))
        return self._localized(dates + np.timedelta64(self.time_of_day, "us"))

    def cycles(self) -> dict[float, float]:
        return {_YEAR: 12 / self.stride} if self.stride <= 6 else {}


def _wall(times: Any) -> np.ndarray:
    return times.tz_localize(None).as_unit("us").asi8


def find_clock(times: pd.Index, series: np.ndarray) -> Clock:
    """Return the clock on which the times of each series lie whole steps apart."""
    order = np.lexsort([times.argsort().argsort(), series])
    times, series = times[order], series[order]
    follows = (series[1:] == series[:-1]) & (times[1:] != times[:-1])
    if isinstance(times, pd.DatetimeIndex):
        clock = _clock_of_dates(times, follows)
    else:
        kind = _Periods if isinstance(times, pd.PeriodIndex) else Clock
        clock = kind(times.dtype)._with_stride(times, follows)

    gaps = np.diff(clock.ticks(times))[follows]
    if len(gaps) and np.mean(gaps == clock.stride) < 0.1:
        odd = np.flatnonzero(follows)[np.argmax(gaps % pd.Series(gaps).mode()[0] != 0)]
        raise ValueError(
            f"The times have no regular frequency: see the step from {times[odd]} to "
            f"{times[odd + 1]}. Round or resample them; gaps may stay."
        )
    return clock


def _clock_of_dates(times: pd.DatetimeIndex, follows: np.ndarray) -> Clock:
    clock: Clock = _WallClock(times.dtype)._with_stride(times, follows)
    if clock.stride % _DAY:
        elapsed = _Stopwatch(times.dtype)._with_stride(times, follows)
        return elapsed if times.tz and elapsed.stride >= clock.stride else clock

    wall = _wall(times)
    time_of_day = int(wall[0] % _DAY)
    if np.diff(wall)[follows].min() >= 26 * _DAY:
        distinct = times.unique()
        for rule in (pd.Timedelta(days=times.day.max() - 1), *_MONTH_RULES):
            months = _Months(times.dtype, 1, rule, time_of_day)
            if (months.times(months.ticks(distinct)) == distinct).all():
                return months._with_stride(times, follows)
    weekmask = tuple(np.isin(range(7), times.day_of_week).tolist())
    # One weekend could be missing by chance.
    if clock.stride == _DAY and not all(weekmask) and np.ptp(wall) >= 14 * _DAY:
        return _Workdays(times.dtype, 1, weekmask, time_of_day)
    return clock
