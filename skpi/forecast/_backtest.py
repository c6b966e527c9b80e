"""Judging a forecaster on its own past."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_scalar

from skpi.metrics import interval_score, mpiw, picp

from ._base import BaseForecaster
from ._panel import Panel
from ._table import Layout, as_table, check_targets


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts from rolling origins, beside what happened.

    Attributes
    ----------
    predictions : DataFrame
        With the columns `origin` (the last time known), `step` (from 1), `time`,
        `series`, `y`, `yhat`, `observed_lower` and `observed_upper`.
    confidence_level : float

    Examples
    --------
    >>> import pandas as pd
    >>> from skpi.forecast import Backtest
    >>> rows = {"step": 1, "y": [5, 12], "observed_lower": 0, "observed_upper": 10}
    >>> Backtest(pd.DataFrame(rows), 0.9).by_step()
          picp  mpiw  interval_score
    step
    1      0.5  10.0            30.0
    """

    predictions: pd.DataFrame
    confidence_level: float

    def by_step(self) -> pd.DataFrame:
        """Return `picp`, `mpiw` and `interval_score`, indexed by the step."""
        scores = {}
        for step, rows in self.predictions.groupby("step"):
            y, interval = rows["y"], rows[["observed_lower", "observed_upper"]]
            scores[step] = {
                "picp": picp(y, interval),
                "mpiw": mpiw(y, interval),
                "interval_score": interval_score(y, interval, self.confidence_level),
            }
        return pd.DataFrame.from_dict(scores, orient="index").rename_axis("step")


def backtest(
    forecaster: BaseForecaster,
    X: Any,
    y: Any,
    *,
    n_origins: int = 10,
    step: int | None = None,
    confidence_level: float | None = None,
    refit: bool = False,
) -> Backtest:
    """Replay the end of the history: forecast, reveal some values, forecast again.

    A clone is fitted on the values up to the first origin. The last origin lies one
    horizon before the latest time.

    Parameters
    ----------
    forecaster : NeuralForecaster or TrendForecaster
    X, y
        As for its `fit`.
    n_origins : int, default=10
    step : int, default=None
        The steps from one origin to the next; None is the horizon. To start from every
        phase of a season, choose one that shares no factor with its length.
    confidence_level : float, default=None
        None means the forecaster's own.
    refit : bool, default=False
        Whether to fit anew at each origin, and not to `update`.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import NeuralForecaster, backtest
    >>> y = np.random.default_rng(0).normal(size=300).cumsum()
    >>> result = backtest(NeuralForecaster(Ridge(), horizon=3), None, y, n_origins=20)
    >>> result.by_step().columns.tolist()
    ['picp', 'mpiw', 'interval_score']
    """
    if not isinstance(forecaster, BaseForecaster):
        raise TypeError(f"backtest needs a forecaster, got {forecaster!r}.")
    forecaster, horizon = clone(forecaster), forecaster.horizon
    step = horizon if step is None else step
    for name, value in [("horizon", horizon), ("n_origins", n_origins), ("step", step)]:
        check_scalar(value, name, Integral, min_val=1)
    level = forecaster._one_level(confidence_level)
    replay = _Replay(forecaster, X, y)
    last = replay.ticks.max() - replay.stride * horizon
    origins = last - replay.stride * step * np.arange(n_origins)[::-1]
    if origins[0] <= replay.ticks.min():
        raise ValueError(
            f"n_origins={n_origins} with step={step} and horizon={horizon} leaves no "
            f"values to fit on: they take the last {horizon + step * (n_origins - 1)} "
            "steps."
        )

    parts = []
    for previous, origin in zip([None, *origins], origins, strict=False):
        if refit or previous is None:
            forecaster.fit(*replay.rows(replay.ticks <= origin))
        elif (new := (previous < replay.ticks) & (replay.ticks <= origin)).any():
            forecaster.update(*replay.rows(new))
        parts += replay.forecast(forecaster, origin, level)
    if not parts:
        raise ValueError("No origin has an observed value within its horizon.")
    return Backtest(pd.concat(parts, ignore_index=True), level)


class _Replay:
    """The observed rows, with their times written out so that any part can be used."""

    def __init__(self, forecaster: BaseForecaster, X: Any, y: Any) -> None:
        values, weight = check_targets(y, None)
        layout = Layout(X, y, forecaster.time_col, forecaster.series_col)
        rows = layout.split(X, y)
        panel = Panel.start(layout, rows, values, weight, fewest=1)
        ticks = np.empty(len(values), dtype=np.int64)
        for _, members, own in replace(panel, series={}).by_series(rows):
            ticks[members] = own
        frame = pd.DataFrame() if X is None else as_table(X)
        if not {layout.time_col, *layout.series_cols} <= {None, *frame.columns}:
            frame = frame.reset_index()
        frame = frame.reset_index(drop=True).reindex(range(len(values)))
        time_col = "time" if layout.time_col is None else layout.time_col
        frame[time_col] = panel.clock.times(ticks)
        forecaster.set_params(time_col=time_col)

        seen = ~np.isnan(values)
        self.frame, self.y, self.ticks = frame[seen], values[seen], ticks[seen]
        self.labels, self.clock = rows.labels[seen], panel.clock
        self.stride = panel.clock.stride

    def rows(self, chosen: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        return self.frame[chosen], self.y[chosen]

    def forecast(
        self, forecaster: BaseForecaster, origin: int, level: float
    ) -> list[pd.DataFrame]:
        """Forecast the rows within a horizon of their series' last known value."""
        reach = self.stride * forecaster.horizon
        rows = np.flatnonzero((origin < self.ticks) & (self.ticks <= origin + reach))
        known = {
            label: each.ticks(np.array(len(each) - 1)).item()
            for label, each in forecaster.panel_.series.items()
        }
        ends = np.array([known.get(k, origin - reach) for k in self.labels[rows]])
        near = self.ticks[rows] - ends <= reach
        rows, ends = rows[near], ends[near]
        if not len(rows):
            return []
        yhat, interval = forecaster.predict(self.frame.iloc[rows], True, level)
        columns = {
            "origin": self.clock.times(ends),
            "step": (self.ticks[rows] - ends) // self.stride,
            "time": self.clock.times(self.ticks[rows]),
            "series": self.labels[rows],
            "y": self.y[rows],
            "yhat": yhat,
            "observed_lower": interval[:, 0],
            "observed_upper": interval[:, 1],
        }
        return [pd.DataFrame(columns).sort_values(["series", "step"])]
