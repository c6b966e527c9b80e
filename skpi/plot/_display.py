"""What all displays share."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skpi.encoding import as_typed

MAIN, SECOND, MISS, NEUTRAL = "#0072B2", "#E69F00", "#D55E00", "0.3"


def pyplot() -> Any:
    """Import matplotlib, which displays do before any costly prediction."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install skpi with its 'plot' extra, "
            "skpi[plot], or run: pip install matplotlib"
        ) from error
    return plt


class Display:
    """The base of the displays. A subclass stores its data, and writes `_draw`."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        self
            With `ax_` and `figure_`.
        """
        plt = pyplot()
        self.ax_ = plt.subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def show_percent(axis: Any) -> None:
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: percent(round(share, 9))))


def legend_on_top(ax: Any) -> None:
    """Put the legend in room of its own above the data."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.28 * (high - low))
    legend = ax.legend(loc="upper left", fontsize="small", ncols=2, columnspacing=1)
    for line in legend.get_lines():
        line.set_linewidth(max(line.get_linewidth(), 2))


def plottable(values: Any, axis: Any) -> np.ndarray:
    """Return values that matplotlib takes, and give dates short tick labels."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    values = as_typed(values)
    if pd.api.types.is_datetime64_any_dtype(values):
        axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axis.set_major_formatter(ConciseDateFormatter(locator))
        return values.to_numpy()
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(dtype=float, na_value=np.nan)
    return values.astype(str).to_numpy(dtype=str)


def coverage_errors(table: pd.DataFrame) -> np.ndarray:
    """Return the lengths of the error bars, of shape (2, n)."""
    ends = table[["coverage_low", "coverage_high"]].to_numpy().T
    return np.abs(ends - table["coverage"].to_numpy())
