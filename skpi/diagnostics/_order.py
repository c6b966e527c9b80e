"""Tests that read the rows in order: drift, runs of misses, and lasting errors."""

from typing import Any

import numpy as np
from scipy import stats

from ._arguments import check_columns, check_interval, check_labels
from ._check import Check
from ._sampling import (
    FEWEST_ROWS,
    corrected,
    effective_rows,
    p_mean_above,
    p_share_exceeds,
    standardized,
    tamed,
)

_TOLERATED_SHIFT = 0.2  # standard deviations, between the two halves of the rows
_TOLERATED_CORRELATION = 0.2
_FEWEST_MISSES = 10
_IF_NOT_TIME = " If the rows are not in time order, look at what they are sorted by."


def drift_test(y_true: Any, y_pred: Any, interval: Any, *, groups: Any = None) -> Check:
    """Test whether the errors are stationary and exchangeable along the rows.

    This is a CUSUM test for a change, at any row, in the mean or in the size of the
    errors, measured in widths of their intervals. A shift of 0.2 standard deviations is
    tolerated.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
        Oldest first.
    interval : array-like of shape (n, 2)
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the shift at the likeliest change, in standard deviations.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.diagnostics import drift_test
    >>> y = np.random.default_rng(0).normal(size=500) + np.linspace(-1, 1, 500)
    >>> drift_test(y, np.zeros(500), [[-2, 2]] * 500).passed
    False
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    lower, upper = check_interval(y, interval)
    labels = check_labels(groups, y)
    if len(y) < FEWEST_ROWS:
        return Check("reliability", "drift")
    errors = tamed(in_widths(y - predicted, upper - lower))
    changes = []
    for what, values in [("mean", errors), ("size", np.abs(errors - errors.mean()))]:
        values = standardized(values)
        sums = np.cumsum(values)[:-1] / len(y)
        row = int(np.abs(sums).argmax()) + 1
        shift = -sums[row - 1] / (row / len(y) * (1 - row / len(y)))
        n_rows = effective_rows(labels, values)
        excess = (abs(sums[row - 1]) - _TOLERATED_SHIFT / 4) * np.sqrt(n_rows)
        changes.append((excess, what, row, shift, n_rows))
    excess, what, row, shift, _ = max(changes)
    return Check(
        "reliability",
        "drift",
        float(shift),
        corrected(stats.kstwobign.sf(excess), len(changes)),
        f"The largest change is {row / len(y):.0%} of the way through the rows, where "
        f"the {what} of the errors {'rises' if shift > 0 else 'falls'} by "
        f"{abs(shift):.2f} standard deviations.",
        "The data drift. Refit on recent rows, or `update` a ConformalRegressor that "
        f"has a `window` and an `adaptation_rate`.{_IF_NOT_TIME}",
        bool(min(change[-1] for change in changes) >= FEWEST_ROWS),
    )


def independence_test(
    y_true: Any, interval: Any, *, series: Any = None, groups: Any = None
) -> Check:
    """Test whether misses come in runs: Christoffersen's test, with a tolerance.

    The odds of a miss may be twice as high after a miss as after a covered row.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Oldest first.
    interval : array-like of shape (n, 2)
    series : array-like of shape (n,), default=None
        Each row is compared with the one before it in its own series.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other, and are not compared.

    Returns
    -------
    Check
        The statistic is the share of misses that another follows.

    Examples
    --------
    >>> from skpi.diagnostics import independence_test
    >>> independence_test([0] * 180 + [5] * 20, [[-1, 1]] * 200).passed
    False
    """
    (y,) = check_columns(y_true=y_true)
    lower, upper = check_interval(y, interval)
    missed = (y < lower) | (y > upper)
    earlier, later, labels = _neighbours(y, series, groups)
    follows_miss, missed = missed[earlier], missed[later]
    if follows_miss.all() or not follows_miss.any():
        return Check("reliability", "independence")
    n_rows = effective_rows(labels, missed)
    n_after = n_rows * follows_miss.mean()
    after, otherwise = missed[follows_miss].mean(), missed[~follows_miss].mean()
    return Check(
        "reliability",
        "independence",
        float(after),
        float(p_share_exceeds(after, n_after, otherwise, n_rows - n_after)),
        f"A miss follows {after:.1%} of the misses and {otherwise:.1%} of the covered "
        "rows.",
        "Misses come in runs, so the intervals fail for a while once they fail. Give "
        "ConformalRegressor an `adaptation_rate`, or give the model recent errors as "
        f"inputs.{_IF_NOT_TIME}",
        bool(min(n_after, n_rows - n_after) >= _FEWEST_MISSES),
    )


def autocorrelation_test(
    y_true: Any, y_pred: Any, *, series: Any = None, groups: Any = None
) -> Check:
    """Test whether each error correlates with the one before it by more than 0.2.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
        Oldest first.
    series : array-like of shape (n,), default=None
        Each row is compared with the one before it in its own series.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other, and are not compared.

    Returns
    -------
    Check
        The statistic is the correlation.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.diagnostics import autocorrelation_test
    >>> autocorrelation_test(np.sin(np.arange(200) / 5), np.zeros(200)).passed
    False
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    earlier, later, labels = _neighbours(y, series, groups)
    if len(later) < 3:
        return Check("correctness", "autocorrelation")
    errors = standardized(tamed(y - predicted))
    products = errors[earlier] * errors[later]
    correlation, n_rows = float(products.mean()), effective_rows(labels, products)
    p_value = p_mean_above(
        np.sign(correlation) * products, _TOLERATED_CORRELATION, n_rows
    )
    return Check(
        "correctness",
        "autocorrelation",
        correlation,
        corrected(p_value, 2),
        f"Each error correlates {correlation:.2f} with the one before it.",
        "This is a systematic error: the last error helps to predict the next. Add "
        f"lags, or the input that they stand for.{_IF_NOT_TIME}",
        bool(n_rows >= FEWEST_ROWS),
    )


def in_widths(errors: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Divide by the widths, which may be zero or infinite."""
    usable = width[np.isfinite(width) & (width > 0)]
    return errors / np.maximum(width, 0.01 * usable.mean()) if len(usable) else errors


def _neighbours(
    y: np.ndarray, series: Any, groups: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the earlier and the later row of each pair, and the later's group."""
    series, groups = check_labels(series, y), check_labels(groups, y)
    rows = np.arange(len(y)) if series is None else np.argsort(series, kind="stable")
    earlier, later = rows[:-1], rows[1:]
    kept = np.ones(len(later), dtype=bool)
    if series is not None:
        kept &= series[earlier] == series[later]
    if groups is not None:
        kept &= groups[earlier] != groups[later]
    return earlier[kept], later[kept], None if groups is None else groups[later[kept]]
