"""A forecast after its history."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from skpi.inputs import check_levels
from skpi.wrappers import final_estimator

from ._display import (
    MAIN,
    MISS,
    NEUTRAL,
    SECOND,
    Display,
    legend_on_top,
    percent,
    plottable,
    pyplot,
)

_HORIZONS_OF_HISTORY = 5


class ForecastDisplay(Display):
    """The history of one series, a fan of intervals, and the trend if there is one.

    Parameters
    ----------
    forecast : DataFrame, or dict of DataFrames by level
        From `forecast`, for one series. A column `y` adds the outcomes, so the rows of
        one origin of a backtest work too.
    history : DataFrame, default=None
        With the columns `time` and `y`.
    time_col : str, default="time"
        The column of `forecast` that holds the time.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import NeuralForecaster
    >>> from skpi.plot import ForecastDisplay
    >>> y = np.random.default_rng(0).normal(size=300).cumsum()
    >>> forecaster = NeuralForecaster(Ridge(), horizon=12).fit(None, y)
    >>> display = ForecastDisplay.from_estimator(forecaster)
    """

    def __init__(
        self, forecast: Any, history: Any = None, *, time_col: Any = "time"
    ) -> None:
        self.forecast = forecast
        self.history = history
        self.time_col = time_col

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        series: Any = None,
        confidence_level: Any = None,
        n_history: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the forecast of a fitted forecaster.

        Parameters
        ----------
        estimator : fitted forecaster, or a search over one
        X : DataFrame of shape (n, n_columns), default=None
            The times to forecast, as for its `forecast`. None is its horizon.
        y : array-like of shape (n,), default=None
            What happened at those times.
        series : hashable, default=None
            Which series to plot, if there are several; a tuple if several columns
            name it.
        confidence_level : float or list of float, default=None
            None is 0.5 and the forecaster's own.
        n_history : int, default=None
            How many past values to show. None is five times as many as are forecast.
        ax : matplotlib Axes, default=None

        Returns
        -------
        ForecastDisplay
        """
        pyplot()
        forecaster = final_estimator(estimator)
        if confidence_level is None:
            confidence_level = np.union1d(0.5, forecaster.confidence_level)
        fan = {
            level: forecaster.forecast(X, confidence_level=level)
            for level in check_levels(confidence_level).ravel().tolist()
        }
        history = forecaster.history_
        if y is not None:
            fan = {k: rows.assign(y=np.ravel(y)) for k, rows in fan.items()}
        if (column := forecaster.series_col) is not None:
            names = history["series"].unique().tolist()
            series = names[0] if series is None and len(names) == 1 else series
            if series not in names:
                raise ValueError(
                    f"series must name one of the {len(names)} series, such as "
                    f"{names[0]!r}; got {series!r}."
                )
            history = history[history["series"] == series]
            fan = {
                level: rows[rows.set_index(column).index.isin([series])]
                for level, rows in fan.items()
            }
        if n_history is None:
            n_history = _HORIZONS_OF_HISTORY * max(*map(len, fan.values()), 10)
        time_col = "time" if forecaster.time_col is None else forecaster.time_col
        return cls(fan, history.tail(n_history), time_col=time_col).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        forecast: Any,
        history: Any = None,
        *,
        time_col: Any = "time",
        ax: Any = None,
    ) -> Self:
        """Plot a given forecast.

        Parameters
        ----------
        forecast : DataFrame, or dict of DataFrames by level
        history : DataFrame, default=None
        time_col : str, default="time"
            As for the class.
        ax : matplotlib Axes, default=None

        Returns
        -------
        ForecastDisplay
        """
        return cls(forecast, history, time_col=time_col).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.history is not None:
            past = plottable(self.history["time"], ax.xaxis)
            ax.plot(past, self.history["y"], color=NEUTRAL, lw=1, label="history")
        fan = (
            self.forecast if isinstance(self.forecast, Mapping) else {0: self.forecast}
        )
        levels = sorted(fan)
        for k, level in enumerate(levels):
            rows, time = self._in_order(fan[level], ax)
            label = f"{percent(level)} interval" if level else "interval"
            _shade(ax, time, rows, "observed", MAIN, 0.35 / (1 + k), label)
        line = "o" if len(rows) == 1 else "-"
        ax.plot(time, rows["yhat"], line, color=MAIN, lw=1.5, label="forecast")
        if "trend" in rows:
            _shade(ax, time, rows, "trend", SECOND, 0.3, None)
            ax.plot(time, rows["trend"], "--", color=SECOND, lw=1.5, label="trend")
        if "y" in rows:
            y = rows["y"].to_numpy(dtype=float)
            missed = (
                (rows["observed_lower"] > y) | (rows["observed_upper"] < y)
            ).values
            ax.scatter(time[~missed], y[~missed], 8, NEUTRAL, label="outcome", zorder=3)
            if missed.any():
                ax.scatter(
                    time[missed], y[missed], 20, MISS, marker="x", label="missed"
                )
        ax.set(xlabel=str(self.time_col), ylabel="y")
        legend_on_top(ax)

    def _in_order(self, rows: pd.DataFrame, ax: Any) -> tuple[pd.DataFrame, np.ndarray]:
        if self.time_col not in rows:
            raise ValueError(
                f"time_col={self.time_col!r} is not among the forecast's columns, "
                f"{list(rows)}."
            )
        if rows.empty or rows[self.time_col].duplicated().any():
            raise ValueError("The forecast must hold one series, from one origin.")
        rows = rows.sort_values(self.time_col)
        return rows, plottable(rows[self.time_col], ax.xaxis)


def _shade(
    ax: Any,
    time: np.ndarray,
    rows: pd.DataFrame,
    prefix: str,
    color: str,
    alpha: float,
    label: str | None,
) -> None:
    ends = rows[f"{prefix}_lower"], rows[f"{prefix}_upper"]
    draw, width = (ax.vlines, 6) if len(rows) == 1 else (ax.fill_between, 0)
    draw(time, *ends, color=color, alpha=alpha, linewidth=width, label=label)
