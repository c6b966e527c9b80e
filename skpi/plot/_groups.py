"""Coverage in each part of the data."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skpi.diagnostics import check_level, coverage_by_group, level_of
from skpi.inputs import column_of
from skpi.wrappers import predict_interval

from ._display import (
    MAIN,
    MISS,
    NEUTRAL,
    Display,
    coverage_errors,
    pyplot,
    show_percent,
)

_MOST_GROUPS = 30


class GroupCoverageDisplay(Display):
    """The coverage of each category or range, with its 95% confidence interval.

    Groups whose interval lies below the level stand out. Of more than 30 groups, those
    whose intervals end lowest are drawn.

    Parameters
    ----------
    table : DataFrame
        From `skpi.diagnostics.coverage_by_group`.
    confidence_level : float, default=0.9

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.plot import GroupCoverageDisplay
    >>> X, y, true = make_kabir(4, quantiles=[0.05, 0.95], random_state=0)
    >>> len(GroupCoverageDisplay.from_predictions(y, true, by=X[:, 0]).table)
    5
    """

    def __init__(self, table: pd.DataFrame, confidence_level: float = 0.9) -> None:
        self.table = table
        self.confidence_level = confidence_level

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        by: Any = None,
        *,
        confidence_level: float | None = None,
        n_bins: int = 5,
        ax: Any = None,
    ) -> Self:
        """Plot the coverage of a fitted estimator.

        Parameters
        ----------
        estimator : fitted estimator
            As for `skpi.predict_interval`.
        X : array-like of shape (n, ...)
            Rows that are new to it.
        y : array-like of shape (n,)
        by : str, int or array-like of shape (n,), default=None
            A column of X, or values of your own. None is the prediction.
        confidence_level : float, default=None
            None means the estimator's own.
        n_bins : int, default=5
            The number of ranges to cut numbers into.
        ax : matplotlib Axes, default=None

        Returns
        -------
        GroupCoverageDisplay
        """
        pyplot()
        level = level_of(estimator, confidence_level)
        y_pred, interval = predict_interval(estimator, X, level)
        if by is None:
            by = pd.Series(y_pred, name="prediction")
        elif np.ndim(by) == 0:
            name = by if isinstance(by, str) else f"x{by}"
            by = pd.Series(column_of(X, by, "by")[1], name=name)
        return cls.from_predictions(y, interval, by, level, n_bins=n_bins, ax=ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        interval: Any,
        by: Any,
        confidence_level: float = 0.9,
        *,
        n_bins: int = 5,
        ax: Any = None,
    ) -> Self:
        """Plot the coverage of given intervals.

        Parameters
        ----------
        y_true : array-like of shape (n,)
        interval : array-like of shape (n, 2)
        by : array-like of shape (n,)
            Labels, or numbers or dates to cut at their quantiles.
        confidence_level : float, default=0.9
        n_bins : int, default=5
        ax : matplotlib Axes, default=None

        Returns
        -------
        GroupCoverageDisplay
        """
        table = coverage_by_group(y_true, interval, by, n_bins=n_bins)
        return cls(table, confidence_level).plot(ax)

    def _draw(self, ax: Any) -> None:
        level, table = check_level(self.confidence_level), self.table
        if len(table) > _MOST_GROUPS:
            table = table.nsmallest(_MOST_GROUPS, "coverage_high")
        positions = np.arange(len(table))
        short = (table["coverage_high"] < level).to_numpy()
        for rows, color, marker in [(~short, MAIN, "o"), (short, MISS, "X")]:
            ax.errorbar(
                table["coverage"][rows],
                positions[rows],
                xerr=coverage_errors(table[rows]),
                fmt=marker,
                color=color,
                capsize=3,
            )
        ax.axvline(level, linestyle="--", color=NEUTRAL, linewidth=1)
        labels = [f"{name} (n={n:,})" for name, n in table["n_rows"].items()]
        ax.set_yticks(positions, labels)
        ax.set(
            ylim=(len(table) - 0.5, -0.5), xlabel="coverage", ylabel=table.index.name
        )
        show_percent(ax.xaxis)
