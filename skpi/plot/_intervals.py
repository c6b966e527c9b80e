"""Intervals beside the outcomes."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skpi.diagnostics import check_columns, check_interval, level_of, some_rows
from skpi.inputs import column_of
from skpi.wrappers import predict_interval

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


class IntervalDisplay(Display):
    """Intervals over a feature or in the order of the predictions, with the misses.

    Bounds that form curves are shaded. Otherwise each row gets a bar.

    Parameters
    ----------
    y_true : array-like of shape (n,) or None
    y_pred : array-like of shape (n,)
    interval : array-like of shape (n, 2)
    x : array-like of shape (n,), default=None
        The horizontal axis. None sorts the rows by `y_pred`, as labels do within each.
    band : array-like of shape (n, 2), default=None
        The band for the expected value, drawn inside the interval.
    confidence_level : float, default=None
        For the legend.
    subsample : int or None, default=1000
        The most rows to draw. The coverage in the legend counts all of them.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.plot import IntervalDisplay
    >>> X, y, true = make_kabir(2, quantiles=[0.5, 0.05, 0.95], random_state=0)
    >>> y_pred, interval = true[:, 0], true[:, 1:]
    >>> display = IntervalDisplay.from_predictions(y, y_pred, interval, x=X[:, 0])
    """

    def __init__(
        self,
        y_true: Any,
        y_pred: Any,
        interval: Any,
        *,
        x: Any = None,
        band: Any = None,
        confidence_level: float | None = None,
        subsample: int | None = 1000,
    ) -> None:
        self.y_true = y_true
        self.y_pred = y_pred
        self.interval = interval
        self.x = x
        self.band = band
        self.confidence_level = confidence_level
        self.subsample = subsample

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        feature: str | int | None = None,
        band: bool = False,
        confidence_level: float | None = None,
        subsample: int | None = 1000,
        ax: Any = None,
    ) -> Self:
        """Plot the intervals of a fitted estimator.

        Parameters
        ----------
        estimator : fitted estimator
            As for `skpi.predict_interval`.
        X : array-like of shape (n, ...)
        y : array-like of shape (n,), default=None
        feature : str or int, default=None
            The column of X to plot over. None is the only column, if X has just one of
            numbers, and otherwise sorts the rows by their predictions.
        band : bool, default=False
            Whether to draw the band for the expected value too.
        confidence_level : float, default=None
            None means the estimator's own.
        subsample : int or None, default=1000
        ax : matplotlib Axes, default=None

        Returns
        -------
        IntervalDisplay
        """
        pyplot()
        level, x = level_of(estimator, confidence_level), None
        if feature is not None or getattr(X, "shape", ())[1:] == (1,):
            position, values = column_of(X, feature or 0, "feature")
            names = list(getattr(X, "columns", ()))
            x = pd.Series(values, name=names[position] if names else f"x{position}")
            x = x if feature is not None or values.dtype.kind in "fiuM" else None
        inner = predict_interval(estimator, X, level, "confidence")[1] if band else None
        return cls(
            y,
            *predict_interval(estimator, X, level),
            x=x,
            band=inner,
            confidence_level=level,
            subsample=subsample,
        ).plot(ax)

    @classmethod
    def from_predictions(
        cls, y_true: Any, y_pred: Any, interval: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Plot given intervals.

        Parameters
        ----------
        y_true : array-like of shape (n,) or None
        y_pred : array-like of shape (n,)
        interval : array-like of shape (n, 2)
        ax : matplotlib Axes, default=None
        **options
            `x`, `band`, `confidence_level` and `subsample`, as for the class.

        Returns
        -------
        IntervalDisplay
        """
        return cls(y_true, y_pred, interval, **options).plot(ax)

    def _draw(self, ax: Any) -> None:
        (y_pred,) = check_columns(y_pred=self.y_pred)
        lower, upper = check_interval(y_pred, self.interval)
        rows, x = self._positions(y_pred, ax)
        smooth = _are_curves(lower[rows], upper[rows])

        def shade(ends: Any, label: str, color: str, alpha: float) -> None:
            low, high = ends[0][rows], ends[1][rows]
            style = {"label": label, "color": color, "alpha": alpha}
            if smooth:
                ax.fill_between(x, low, high, linewidth=0, **style)
            else:
                width = np.clip(250 / len(rows), 0.5, 4)
                style["alpha"] = min(alpha + 0.1 / width, 1)  # thin bars look paler
                ax.vlines(x, low, high, linewidth=width, zorder=1, **style)

        level = f"{percent(self.confidence_level)} " if self.confidence_level else ""
        shade((lower, upper), f"{level}interval", MAIN, 0.25)
        if self.band is not None:
            band = check_interval(y_pred, self.band)
            shade(band, f"{level}band for the mean", SECOND, 0.7)
        style = "-" if smooth or self.x is None else "_"
        ax.plot(x, y_pred[rows], style, color=MAIN, lw=1.2, ms=3, label="prediction")
        if self.y_true is not None:
            y, _ = check_columns(y_true=self.y_true, y_pred=y_pred)
            covered = (lower <= y) & (y <= upper)
            for shown, name, marks in [
                (covered, "covered", {"s": 5, "color": NEUTRAL, "linewidth": 0}),
                (~covered, "missed", {"s": 14, "color": MISS, "marker": "x", "lw": 1}),
            ]:
                label, kept = f"{name} ({shown.mean():.1%})", shown[rows]
                ax.scatter(x[kept], y[rows][kept], label=label, zorder=1.5, **marks)
        ax.set_ylabel(getattr(self.y_true, "name", None) or "y")
        legend_on_top(ax)

    def _positions(self, y_pred: np.ndarray, ax: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows to draw, from left to right, and where."""
        rows = some_rows(len(y_pred), self.subsample or len(y_pred))
        if self.x is None:
            ax.set_xlabel("rows, sorted by prediction")
            return rows[np.argsort(y_pred[rows])], np.arange(len(rows))
        if np.shape(self.x) != y_pred.shape:
            raise ValueError(f"x has shape {np.shape(self.x)}, not {y_pred.shape}.")
        ax.set_xlabel(getattr(self.x, "name", None) or "x")
        x = plottable(self.x, ax.xaxis)
        if x.dtype.kind == "U":
            labels, codes = np.unique(x, return_inverse=True)
            ax.set_xticks(np.arange(len(labels)), labels)
            ranks = pd.Series(y_pred).groupby(codes).rank("first", pct=True)
            x = codes + 0.8 * (ranks.to_numpy() - 0.5)
        rows = rows[np.argsort(x[rows], kind="stable")]
        return rows, x[rows]


def _are_curves(lower: np.ndarray, upper: np.ndarray) -> bool:
    """Tell whether the bounds change little from one row to the next."""
    if len(lower) < 20 or not np.isfinite([lower, upper]).all():
        return False
    bends = np.abs(np.diff([lower, upper], n=2))
    return bool(np.median(bends) <= 0.03 * np.mean(upper - lower))
