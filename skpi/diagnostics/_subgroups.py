"""Reliability: do the intervals cover everywhere?"""

from typing import Any

import numpy as np
import pandas as pd

from ._arguments import check_columns, check_interval, check_labels, check_level
from ._check import Check
from ._coverage import MORE_MISSES, enough_for_coverage, rows_for_coverage, tie_margin
from ._features import Feature, read_features
from ._sampling import (
    FEWEST_ROWS,
    corrected,
    p_share_above,
    p_share_exceeds,
    scale_odds,
    share_interval,
    some_rows,
)

_MOST_ROWS = 20_000


def group_coverage_test(
    y_true: Any,
    interval: Any,
    X: Any = None,
    confidence_level: float = 0.9,
    *,
    groups: Any = None,
) -> Check:
    """Look for a subgroup that is under-covered.

    Subgroups are the categories, the ranges and the missing values of each feature, and
    ranges of the interval's width and middle. One fails if its odds of a miss are over
    twice the nominal odds and twice those of the other rows, or over 1.25 and 4 times.
    The p-value allows for the search. For whole-number outcomes the bounds are rounded.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    interval : array-like of shape (n, 2)
    X : array-like of shape (n, ...), default=None
        The features, or any labels. It may hold strings, dates and missing values.
    confidence_level : float, default=0.9
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the coverage in the most suspect subgroup.

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.diagnostics import group_coverage_test
    >>> X, y, interval = make_kabir(1, quantiles=[0.05, 0.95], random_state=0)
    >>> y[X[:, 0] > 5] += 0.05
    >>> group_coverage_test(y, interval, X)
    group_coverage: failed. Where x0 is ... or more, the intervals cover ...
    """
    (y,), level = check_columns(y_true=y_true), check_level(confidence_level)
    lower, upper = check_interval(y, interval)
    rows, labels = some_rows(len(y), _MOST_ROWS), check_labels(groups, y)
    features = [] if X is None else read_features(X, rows, len(y))
    y, lower, upper = y[rows], lower[rows], upper[rows]
    with np.errstate(invalid="ignore"):
        if np.ptp(upper - lower) > tie_margin(y):
            features.append(Feature.read("the width", upper - lower))
        features.append(Feature.read("the interval's middle", (lower + upper) / 2))
    as_given = (y < lower) | (y > upper)
    if not (y % 1).any():
        # A bound of 3.01 drops every 3, which is no fault of the subgroup.
        lower, upper = lower.round(), upper.round()
    missed = (y < lower) | (y > upper)
    rounded = (missed != as_given).mean() > 0.002
    n_rows = rows_for_coverage(
        y, lower, upper, None if labels is None else labels[rows]
    )
    suspects = [
        suspect
        for feature in features
        if (suspect := _worst_subgroup(feature, len(features), missed, level, n_rows))
    ]
    if not suspects:
        return Check("reliability", "group_coverage")
    p_value, coverage, finding = min(suspects)
    return Check(
        "reliability",
        "group_coverage",
        coverage,
        corrected(p_value, 1),
        finding + (" That is with the bounds rounded." if rounded else ""),
        "This subgroup is under-covered. Let the width depend on X (IntervalRegressor, "
        "QuantileNetRegressor, MeanVarianceRegressor), or calibrate the subgroup apart "
        "with ConformalRegressor(group_by=...).",
        enough_for_coverage(n_rows / 2, level),
    )


def _worst_subgroup(
    feature: Feature, n_features: int, missed: np.ndarray, level: float, n_rows: float
) -> tuple[float, float, str] | None:
    """Return the p-value, the coverage and the description of a feature's worst."""
    first, last = feature.spans()
    totals = np.pad([feature.sums(), feature.sums(missed)], [(0, 0), (1, 0)]).cumsum(1)
    counts, misses = totals[:, last + 1] - totals[:, first]
    large = np.minimum(counts, len(missed) - counts) >= FEWEST_ROWS / 2
    if not large.any():
        return None
    first, last, counts, misses = (v[large] for v in (first, last, counts, misses))
    n_other = len(missed) - counts
    share, other = misses / counts, (missed.sum() - misses) / n_other
    n_inside, n_outside = n_rows / len(missed) * np.array([counts, n_other])

    def p_beyond(over_nominal: float, over_others: float) -> np.ndarray:
        return np.maximum(
            p_share_above(share, scale_odds(1 - level, over_nominal), n_inside),
            p_share_exceeds(share, n_inside, other, n_outside, over_others),
        )

    is_real = p_beyond(1, MORE_MISSES)
    matters = np.minimum(p_beyond(2, 2), p_beyond(MORE_MISSES, 4))
    p_values = np.maximum(is_real * len(share) * n_features, matters)
    k = np.lexsort([-share, p_values])[0]
    return (
        p_values[k],
        float(1 - share[k]),
        f"Where {feature.name} is {feature.label(first[k], last[k])}, the intervals "
        f"cover {1 - share[k]:.1%} of {counts[k]:,.0f} rows, against "
        f"{1 - other[k]:.1%} elsewhere.",
    )


def coverage_by_group(
    y_true: Any, interval: Any, by: Any, *, n_bins: int = 5
) -> pd.DataFrame:
    """Tabulate the coverage and the width for each category or range of a variable.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    interval : array-like of shape (n, 2)
    by : array-like of shape (n,)
        Labels, or numbers or dates to cut at their quantiles.
    n_bins : int, default=5

    Returns
    -------
    DataFrame
        A row for each group, with `n_rows`, `coverage`, its 95% confidence interval for
        independent rows from `coverage_low` to `coverage_high`, and the mean `width`.

    Examples
    --------
    >>> from skpi.diagnostics import coverage_by_group
    >>> table = coverage_by_group([1, 2, 9], [[0, 5]] * 3, by=["a", "b", "b"])
    >>> table["coverage"].to_dict()
    {'a': 1.0, 'b': 0.5}
    """
    (y,) = check_columns(y_true=y_true)
    lower, upper = check_interval(y, interval)
    if np.shape(by) != y.shape:
        raise ValueError(f"by has shape {np.shape(by)}, expected {y.shape}.")
    feature = Feature.read("", by, n_bins)
    present = np.flatnonzero(feature.sums())
    counts = feature.sums()[present]
    coverage = feature.sums((lower <= y) & (y <= upper))[present] / counts
    low, high = share_interval(coverage, counts)
    return pd.DataFrame(
        {
            "n_rows": counts,
            "coverage": coverage,
            "coverage_low": low,
            "coverage_high": high,
            "width": feature.sums(upper - lower)[present] / counts,
        },
        index=pd.Index(
            [feature.label(group, group) for group in present.tolist()],
            name=getattr(by, "name", None),
        ),
    )
