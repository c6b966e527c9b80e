"""Coverage at all levels: the calibration curve and the PIT histogram."""

from typing import Any, Self

import numpy as np
from scipy import stats

from skpi.diagnostics import check_columns, pit_values
from skpi.inputs import check_levels
from skpi.metrics import picp
from skpi.wrappers import (
    confidence_level_of,
    final_estimator,
    predict_distribution,
    predict_interval,
)

from ._display import MAIN, NEUTRAL, Display, pyplot, show_percent

_CHANCE = "95% range by chance"


class CalibrationCurveDisplay(Display):
    """The coverage reached at each level. Below the diagonal, intervals are too narrow.

    The shaded range is that of exact intervals on so many independent rows. The
    sampling error of a calibration comes on top of it.

    Parameters
    ----------
    levels, coverage : array-like of shape (k,)
    n_rows : int
        The number of rows that the coverage was measured on.
    name : str, default=None
        For the legend, where several curves share their axes.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import ConformalRegressor
    >>> from skpi.plot import CalibrationCurveDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalRegressor(Ridge()).fit(X[:300], y[:300])
    >>> display = CalibrationCurveDisplay.from_estimator(model, X[300:], y[300:])
    """

    def __init__(
        self, levels: Any, coverage: Any, n_rows: int, *, name: str | None = None
    ) -> None:
        self.levels = levels
        self.coverage = coverage
        self.n_rows = n_rows
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        confidence_level: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the curve of a fitted estimator.

        Parameters
        ----------
        estimator : fitted estimator
            As for `skpi.predict_interval`.
        X : array-like of shape (n, ...)
            Rows that are new to it.
        y : array-like of shape (n,) or (n, m)
        confidence_level : list of k floats, default=None
            None is the estimator's own and, unless it is tied to them, 0.1 to 0.9.
        name : str, default=None
        ax : matplotlib Axes, default=None

        Returns
        -------
        CalibrationCurveDisplay
        """
        pyplot()
        levels = confidence_level
        if levels is None:
            levels = confidence_level_of(estimator)
            if hasattr(final_estimator(estimator), "predict_distribution"):
                levels = np.union1d(levels, np.arange(1, 10) / 10)
        interval = predict_interval(estimator, X, levels)[1]
        return cls.from_predictions(y, interval, levels, name=name, ax=ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        interval: Any,
        confidence_level: Any,
        *,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the curve of given intervals.

        Parameters
        ----------
        y_true : array-like of shape (n,) or (n, m)
        interval : array-like of shape (*y_true.shape, 2, k)
        confidence_level : list of k floats
        name : str, default=None
        ax : matplotlib Axes, default=None

        Returns
        -------
        CalibrationCurveDisplay
        """
        levels = check_levels(confidence_level).ravel()
        coverage = np.ravel(picp(y_true, interval))
        if len(coverage) != len(levels):
            raise ValueError(
                f"interval holds {len(coverage)} level(s), but confidence_level has "
                f"{len(levels)}."
            )
        order = np.argsort(levels)
        return cls(levels[order], coverage[order], len(y_true), name=name).plot(ax)

    def _draw(self, ax: Any) -> None:
        if _CHANCE not in ax.get_legend_handles_labels()[1]:
            grid = np.linspace(0, 1, 101)
            ends = np.divide(stats.binom.interval(0.95, self.n_rows, grid), self.n_rows)
            ax.fill_between(grid, *ends, color="0.88", linewidth=0, label=_CHANCE)
            ax.plot([0, 1], [0, 1], "--", color=NEUTRAL, linewidth=1)
        ax.plot(self.levels, self.coverage, "o-", ms=4, label=self.name or "observed")
        ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence level", ylabel="coverage")
        show_percent(ax.xaxis)
        show_percent(ax.yaxis)
        ax.legend(loc="upper left", fontsize="small")


class PITDisplay(Display):
    """A histogram of where the outcomes fall in their predicted distributions.

    It is flat if they are right, U-shaped if they are too narrow, humped if they are
    too wide, and sloped if they are biased.

    Parameters
    ----------
    values : array-like of shape (n,)
        From `skpi.diagnostics.pit_values`.
    n_bins : int, default=10

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from skpi.plot import PITDisplay
    >>> display = PITDisplay.from_predictions(norm.rvs(size=500), norm(0, 2))
    """

    def __init__(self, values: Any, *, n_bins: int = 10) -> None:
        self.values = values
        self.n_bins = n_bins

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, n_bins: int = 10, ax: Any = None
    ) -> Self:
        """Plot the histogram of a fitted estimator.

        Parameters
        ----------
        estimator : fitted estimator
            As for `skpi.predict_distribution`.
        X : array-like of shape (n, ...)
            Rows that are new to it.
        y : array-like of shape (n,)
        n_bins : int, default=10
        ax : matplotlib Axes, default=None

        Returns
        -------
        PITDisplay
        """
        pyplot()
        predicted = predict_distribution(estimator, X)
        return cls.from_predictions(y, predicted, n_bins=n_bins, ax=ax)

    @classmethod
    def from_predictions(
        cls, y_true: Any, distribution: Any, *, n_bins: int = 10, ax: Any = None
    ) -> Self:
        """Plot the histogram of given distributions.

        Parameters
        ----------
        y_true : array-like of shape (n,)
        distribution : Distribution
            From `predict_distribution`, or a frozen `scipy.stats` distribution.
        n_bins : int, default=10
        ax : matplotlib Axes, default=None

        Returns
        -------
        PITDisplay
        """
        values = pit_values(y_true, distribution, random_state=0)
        return cls(values, n_bins=n_bins).plot(ax)

    def _draw(self, ax: Any) -> None:
        (values,) = check_columns(values=self.values)
        ends = stats.binom.interval(0.95, len(values), 1 / self.n_bins)
        low, high = np.multiply(ends, self.n_bins / len(values))
        ax.axhspan(low, high, color="0.88", linewidth=0, label=_CHANCE, zorder=0)
        bins = np.linspace(0, 1, self.n_bins + 1)
        ax.hist(
            values.clip(0, 1), bins, density=True, color=MAIN, alpha=0.6, ec="white"
        )
        ax.axhline(1, linestyle="--", color=NEUTRAL, linewidth=1)
        ax.set(xlim=(0, 1), ylim=(0, 1.15 * ax.get_ylim()[1]), ylabel="density")
        ax.set_xlabel("predicted probability of a lower outcome")
        ax.legend(loc="upper center", fontsize="small")
