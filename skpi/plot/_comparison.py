"""Coverage against width for several estimators."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from skpi.diagnostics import compare, coverage_by_group
from skpi.metrics import pinaw

from ._display import NEUTRAL, Display, coverage_errors, pyplot, show_percent

_MARKERS = "osD^vP*X<>h"


class ComparisonDisplay(Display):
    """Coverage against width. The best estimator is the leftmost that reaches the line.

    Parameters
    ----------
    table : DataFrame
        From `skpi.diagnostics.compare`.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.plot import ComparisonDisplay
    >>> _, y, true = make_kabir(4, quantiles=[0.05, 0.95, 0, 0.9], random_state=0)
    >>> intervals = {"central": true[:, :2], "lowest": true[:, 2:]}
    >>> ComparisonDisplay.from_predictions(y, intervals).table["pinaw"].idxmin()
    'lowest'
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(
        cls, estimators: Any, X: Any, y: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Cross-validate estimators on the same folds, and plot the result.

        Parameters
        ----------
        estimators : dict or list
        X : array-like of shape (n, ...)
        y : array-like of shape (n,) or (n, m)
        ax : matplotlib Axes, default=None
        **options
            For `skpi.diagnostics.compare`, such as `cv`.

        Returns
        -------
        ComparisonDisplay
        """
        pyplot()
        return cls(compare(estimators, X, y, **options)).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        intervals: Mapping[str, Any],
        confidence_level: float = 0.9,
        *,
        ax: Any = None,
    ) -> Self:
        """Plot given intervals for the same rows.

        Parameters
        ----------
        y_true : array-like of shape (n,)
        intervals : dict of array-like of shape (n, 2)
            By name.
        confidence_level : float, default=0.9
        ax : matplotlib Axes, default=None

        Returns
        -------
        ComparisonDisplay
        """
        table = pd.concat(
            coverage_by_group(y_true, interval, np.full(len(y_true), name)).assign(
                pinaw=pinaw(y_true, interval), confidence_level=confidence_level
            )
            for name, interval in intervals.items()
        )
        return cls(table).plot(ax)

    def _draw(self, ax: Any) -> None:
        errors = coverage_errors(self.table)
        for k, (name, row) in enumerate(self.table.iterrows()):
            ax.errorbar(
                row["pinaw"],
                row["coverage"],
                yerr=errors[:, [k]],
                fmt=_MARKERS[k % len(_MARKERS)],
                capsize=3,
                label=name,
            )
        for level in self.table["confidence_level"].unique():
            ax.axhline(level, linestyle="--", color=NEUTRAL, linewidth=1)
        ax.set(xlabel="mean width over the range of y (PINAW)", ylabel="coverage")
        ax.margins(0.1)
        show_percent(ax.yaxis)
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
