"""Reliability: do the intervals cover as often as they say?"""

from typing import Any

import numpy as np

from skpi.inputs import check_choice

from ._arguments import check_columns, check_interval, check_labels, check_level
from ._check import Check
from ._sampling import (
    FEWEST_ROWS,
    combined_rows,
    corrected,
    effective_rows,
    p_share_above,
    scale_odds,
    share_interval,
)

# Factors on the odds of a miss that raise no alarm: 87.8% to 94.7% for a level of 90%.
MORE_MISSES, _FEWER_MISSES = 1.25, 0.5
_FEWEST_EXPECTED_MISSES = 5


def coverage_test(
    y_true: Any,
    interval: Any,
    confidence_level: float = 0.9,
    *,
    alternative: str = "two-sided",
    n_calibration: float | None = None,
    groups: Any = None,
) -> Check:
    """Test the coverage against its level: Kupiec's test, with a tolerance.

    The odds of a miss may be from 0.5 to 1.25 times the nominal odds. An outcome that
    lies on a bound, as counts often do, is held against neither side.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    interval : array-like of shape (n, 2)
    confidence_level : float, default=0.9
    alternative : {"two-sided", "less"}, default="two-sided"
        "less" accepts intervals that cover too often.
    n_calibration : float, default=None
        The number of rows that set the width, whose sampling error is allowed for.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the coverage.

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.diagnostics import coverage_test
    >>> _, y, interval = make_kabir(1, quantiles=[0.1, 0.9], random_state=0)
    >>> coverage_test(y, interval, 0.8).passed, coverage_test(y, interval, 0.9).passed
    (True, False)
    """
    check_choice("alternative", alternative, ["two-sided", "less"])
    (y,), level = check_columns(y_true=y_true), check_level(confidence_level)
    lower, upper = check_interval(y, interval)
    missed = (y < lower) | (y > upper)
    n_rows = rows_for_coverage(y, lower, upper, check_labels(groups, y))
    n_both = combined_rows(n_rows, n_calibration)
    p_value = p_share_above(missed.mean(), scale_odds(1 - level, MORE_MISSES), n_both)
    coverage = 1 - float(missed.mean())
    if alternative == "two-sided":
        rounding = tie_margin(y)
        inside = np.mean((lower + rounding < y) & (y < upper - rounding))
        p_wide = p_share_above(inside, scale_odds(level, 1 / _FEWER_MISSES), n_both)
        p_value = 2 * min(p_value, p_wide)
    low, high = share_interval(coverage, n_rows)
    return Check(
        "reliability",
        "coverage",
        coverage,
        corrected(p_value, 1),
        f"The {100 * level:g}% intervals cover {coverage:.1%} of the outcomes (95% "
        f"confidence interval {low:.1%} to {high:.1%}).",
        "The intervals are too narrow: these rows are noisier than those that set the "
        "width, or those had leaked into training. Calibrate on rows like these with "
        "ConformalRegressor, or pass them to `update`."
        if coverage < level
        else "The intervals are wider than they need to be. Calibrate on rows like "
        "these with ConformalRegressor, and make sure that they are new to the model.",
        enough_for_coverage(n_rows, level),
    )


def tie_margin(y: np.ndarray) -> float:
    """Return the distance within which an outcome counts as lying on a bound."""
    return 1e-9 * np.ptp(y) + 1e-14 * np.abs(y).max() + 1e-300


def enough_for_coverage(n_rows: float, level: float) -> bool:
    expected = round(n_rows * min(level, 1 - level), 6)
    return bool(n_rows >= FEWEST_ROWS and expected >= _FEWEST_EXPECTED_MISSES)


def rows_for_coverage(
    y: np.ndarray, lower: np.ndarray, upper: np.ndarray, groups: np.ndarray | None
) -> float:
    """Count the independent rows. Near misses show dependence where misses are few."""
    if groups is None:
        return len(y)
    with np.errstate(invalid="ignore"):
        outer_half = np.abs(2 * y - lower - upper) > (upper - lower) / 2
    return effective_rows(groups, (y < lower) | (y > upper), outer_half)
