"""All the series that a forecaster knows, and where new rows belong in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ._clock import Clock, find_clock
from ._closures import Closures, from_opening
from ._series import Query, Series
from ._table import Layout, Rows

_MOST_STEPS_PER_VALUE = 1000


@dataclass(frozen=True)
class Panel:
    """Series by their labels, and the tick of the latest row. It never changes."""

    layout: Layout
    clock: Clock
    closures: Closures
    series: dict[Any, Series]
    end: float = -np.inf

    @classmethod
    def start(
        cls, layout: Layout, rows: Rows, y: np.ndarray, weight: np.ndarray, fewest: int
    ) -> Self:
        """Return the panel of the first observations, on the clock that suits them.

        A series starts after its first run of zeros only if `fewest` values remain.
        """
        layout.fit_encoder(rows.covariates)
        numbers = pd.factorize(rows.labels)[0]
        clock = Clock(np.dtype(np.int64))
        if rows.times is not None:
            clock = find_clock(rows.times, numbers)
        closures = Closures.find(layout.encode(rows.covariates), y, numbers)
        panel = cls(layout, clock, closures, {}).followed_by(rows, y, weight)
        series = {k: from_opening(each, fewest) for k, each in panel.series.items()}
        return replace(panel, series=series)

    def followed_by(self, rows: Rows, y: np.ndarray, weight: np.ndarray) -> Self:
        """Return the panel with later observations, which may start new series."""
        series, covariates = dict(self.series), self.layout.encode(rows.covariates)
        closed, end = self.closures.apply(covariates) & (y == 0), self.end
        for label, members, ticks in self.by_series(rows):
            self._check_distinct(label, ticks)
            end, shut = max(end, int(ticks.max())), closed[members]
            seen = ~np.isnan(y[members]) & ~shut
            if label not in series:
                if not seen.any():
                    seen, shut = shut, seen  # its zeros are all that is known of it
                if not seen.any():
                    continue
                start = int(ticks[seen].min())
                series[label] = Series.empty(
                    label, start, self.clock.stride, covariates.shape[1]
                )
            each, kept = series[label].closed_at(ticks[shut]), members[seen]
            if seen.any():
                positions = self._positions(label, each, ticks[seen])
                each = each.followed_by(
                    positions, y[kept], weight[kept], covariates[kept]
                )
            series[label] = each
        if not series:
            raise ValueError("y has no values: all are NaN.")
        return replace(self, series=series, end=end)

    def queries(self, X: Any) -> tuple[list[Query], np.ndarray]:
        """Return what X asks of each series, and where each row's answer will be."""
        rows = self.layout.split(X)
        self.layout.check_known(rows.covariates)
        covariates = self.layout.encode(rows.covariates)
        closed = self.closures.apply(covariates)
        covariates[closed] = np.nan
        queries, order = [], []
        for label, members, ticks in self.by_series(rows):
            if label not in self.series:
                raise ValueError(
                    f"The series {label!r} is unknown. Give it to fit or update."
                )
            series = self.series[label]
            positions = self._positions(label, series, ticks)
            origins = np.full(len(members), len(series) - 1)
            series = series.expecting(positions, covariates[members])
            series = series.closed_at(ticks[closed[members]])
            queries.append(Query(series, origins, positions - origins))
            order.append(members)
        return queries, np.argsort(np.concatenate(order))

    def next_steps(self, n_steps: int) -> tuple[list[Query], np.ndarray]:
        """Like `queries`, for the next steps of all series."""
        self.layout.check_present([])
        steps, queries = np.arange(1, n_steps + 1), []
        for each in self.series.values():
            origins = np.full(n_steps, len(each) - 1)
            series = each.expecting(origins + steps, np.empty((n_steps, 0)))
            queries.append(Query(series, origins, steps))
        return queries, np.arange(n_steps * len(queries))

    def frame(self, queries: list[Query]) -> pd.DataFrame:
        """Return the `time` and the `series` of each target."""
        ticks = np.concatenate([query.series.ticks(query.targets) for query in queries])
        labels = pd.Index([q.series.label for q in queries], tupleize_cols=False)
        labels = labels.repeat([len(query.steps) for query in queries])
        return pd.DataFrame({"time": self.clock.times(ticks), "series": labels})

    def history(self) -> pd.DataFrame:
        queries, values = [], []
        for each in self.series.values():
            seen = np.flatnonzero(~np.isnan(each.y))
            positions = np.r_[seen, (each.closed - each.start) // each.stride]
            order = positions.argsort()
            queries.append(Query(each, positions[order], 0 * order))
            values.append(np.r_[each.y[seen], np.zeros(len(each.closed))][order])
        return self.frame(queries).assign(y=np.concatenate(values))

    def steps_past_end(self, query: Query) -> int:
        """Count the steps from the latest row of any series to the last target."""
        last = query.series.ticks(query.targets.max())
        return int(-((self.end - last) // self.clock.stride))

    def by_series(self, rows: Rows) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Yield each label, with the positions and the ticks of its rows."""
        ticks = None if rows.times is None else self._ticks(rows.times)
        codes, labels = pd.factorize(rows.labels, sort=True)
        groups = np.split(
            codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1]
        )
        for label, members in zip(labels.tolist(), groups, strict=True):
            following = np.arange(len(members))
            if ticks is not None:
                yield label, members, ticks[members]
            elif (known := self.series.get(label)) is not None:
                last = np.append(known.closed, known.ticks(len(known) - 1)).max()
                yield label, members, last + self.clock.stride * (following + 1)
            else:
                yield label, members, self.clock.stride * following

    def _ticks(self, times: pd.Index) -> np.ndarray:
        times = self.clock.conform(times)
        ticks = self.clock.ticks(times)
        if (off := self.clock.times(ticks) != times).any():
            raise ValueError(f"The time {times[off][0]} is off the series' frequency.")
        return ticks

    def _positions(self, label: Any, series: Series, ticks: np.ndarray) -> np.ndarray:
        positions, off = np.divmod(ticks - series.start, series.stride)
        if off.any():
            raise ValueError(
                f"{self._name(label, ticks[off != 0][0])} is off the series' frequency."
            )
        if (past := positions < len(series)).any():
            last = self.clock.times(series.ticks(np.array([len(series) - 1])))[0]
            raise ValueError(
                f"{self._name(label, ticks[past][0])} is in the past: the history ends "
                f"at {last}. Use skpi.backtest to forecast past times."
            )
        if positions.max() > _MOST_STEPS_PER_VALUE * (len(series) + len(ticks) + 100):
            raise ValueError(
                f"{self._name(label, ticks.max())} is {positions.max():,} steps from "
                "the start of its series. Check the times for a slip."
            )
        return positions

    def _check_distinct(self, label: Any, ticks: np.ndarray) -> None:
        ticks = np.sort(ticks)
        if len(repeated := ticks[1:][ticks[1:] == ticks[:-1]]):
            raise ValueError(
                f"{self._name(label, repeated[0])} is repeated. Drop or average the "
                "repeats; or, if the rows are different series, set series_col."
            )

    def _name(self, label: Any, tick: int) -> str:
        series = f" of series {label!r}" if self.layout.series_cols else ""
        return f"The time {self.clock.times(np.array([tick]))[0]}{series}"
