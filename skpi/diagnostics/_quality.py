"""Quality: is the model better than a constant, and over- or under-adapted?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ._arguments import check_columns, check_interval, check_labels, check_level
from ._check import SIGNIFICANCE, Check
from ._correctness import errors_of, share_above, slope_test
from ._features import read_features
from ._sampling import (
    FEWEST_ROWS,
    combined_rows,
    effective_rows,
    p_mean_above,
    some_rows,
    standardized,
    tamed,
)
from ._surrogate import smooth_bases

_LEAST_SKILL = 0.02
_TOLERATED_NOISE = 0.15  # shares of the variance of the errors
_TOLERATED_PATTERN = 0.3
_TOLERATED_GAP = 0.4
_MOST_ROWS = 5000
_OVER_ADAPTED = (
    "The model is over-adapted: it has learned the noise of its training rows. Stop "
    "early, regularise, use a smaller net or EnsembleRegressor, or get more rows."
)


def skill_test(
    y_true: Any,
    y_pred: Any,
    interval: Any,
    confidence_level: float = 0.9,
    *,
    series: Any = None,
    groups: Any = None,
) -> Check:
    """Test whether the model beats a constant, by its predictions or by its intervals.

    It fails if neither the squared error nor the interval score is 2% better than a
    constant's, and passes only if one of them is shown to be better.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    interval : array-like of shape (n, 2)
    confidence_level : float, default=0.9
    series : array-like of shape (n,), default=None
        Each series has its own constant.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the share of the constant's squared error that is saved.

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.diagnostics import skill_test
    >>> _, y, true = make_kabir(1, quantiles=[0.5, 0.05, 0.95], random_state=0)
    >>> skill_test(y, true[:, 0], true[:, 1:]).passed
    True
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    lower, upper = check_interval(y, interval)
    tail = (1 - check_level(confidence_level)) / 2
    rows = some_rows(len(y), 4 * _MOST_ROWS)
    series, labels = (
        None if given is None else given[rows]
        for given in (check_labels(series, y), check_labels(groups, y))
    )
    y = tamed(y[rows])
    if not np.ptp(y):
        return Check("quality", "skill", finding="The outcomes are constant.")
    predicted, lower, upper = (
        np.clip(values[rows], y.min(), y.max()) for values in (predicted, lower, upper)
    )
    outcomes = pd.Series(y).groupby(np.zeros(len(y), int) if series is None else series)
    mean = outcomes.transform("mean").to_numpy()
    ends = (outcomes.transform("quantile", q).to_numpy() for q in (tail, 1 - tail))

    def score(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return upper - lower + np.abs(y - np.clip(y, lower, upper)) / tail

    skills, p_useless, p_useful = [], [], []
    for own, constant in [
        ((y - predicted) ** 2, (y - mean) ** 2),
        (score(lower, upper), score(*ends)),
    ]:
        gains = (constant - own) / max(constant.mean(), 1e-300)
        n_rows = effective_rows(labels, gains)
        skills.append(float(gains.mean()))
        p_useless.append(p_mean_above(-gains, -_LEAST_SKILL, n_rows))
        p_useful.append(p_mean_above(gains, 0, n_rows) if n_rows >= FEWEST_ROWS else 1)
    return Check(
        "quality",
        "skill",
        skills[0],
        float(np.max(p_useless)),
        f"The squared error is {1 - skills[0]:.1%} of a constant's, and the interval "
        f"score {1 - skills[1]:.1%}.",
        "The model is no better than a constant: it is under-adapted, or X says little "
        "about y. Train longer, change the learning rate, or find better inputs.",
        bool(min(p_useful) < SIGNIFICANCE),
    )


def generalization_test(
    y_true: Any, y_pred: Any, y_train: Any, y_pred_train: Any, *, groups: Any = None
) -> Check:
    """Test whether the median error in sample is under 0.4 of that out of sample.

    New rows that are noisier than the training rows also fail this test. `diagnose`
    tells the two apart by the coverage.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
        For rows that are new to the model.
    y_train, y_pred_train : array-like of shape (n_train,)
        For the rows that it was fitted on.
    groups : array-like of shape (n,), default=None
        New rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the ratio of the median errors.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.diagnostics import generalization_test
    >>> y, y_train = np.random.default_rng(0).normal(size=(2, 200))
    >>> generalization_test(y, 0 * y, y_train, 0.9 * y_train).passed
    False
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    y_seen, fitted = check_columns(y_train=y_train, y_pred_train=y_pred_train)
    new, seen = np.abs(y - predicted), np.abs(y_seen - fitted)
    rounding = 1e-6 * np.ptp(y) + 1e-300
    typical, typical_seen = np.median(new) + rounding, np.median(seen) + rounding
    # If the medians are in the tolerated ratio, this cut halves both sets of errors.
    cut = (typical_seen + _TOLERATED_GAP * typical) / 2
    above = _TOLERATED_GAP * (new + rounding) > cut
    n_rows = effective_rows(check_labels(groups, y), above)
    gap = above.mean() - np.mean(seen + rounding > cut)
    return Check(
        "quality",
        "generalization",
        float(typical_seen / typical),
        float(stats.norm.sf(2 * gap * np.sqrt(combined_rows(n_rows, len(seen))))),
        f"The median error is {np.median(seen):.3g} on the training rows and "
        f"{np.median(new):.3g} on these.",
        _OVER_ADAPTED,
        bool(min(n_rows, len(seen)) >= FEWEST_ROWS),
    )


def adaptation_tests(
    y_true: Any, y_pred: Any, X: Any, *, groups: Any = None
) -> tuple[Check, Check]:
    """Test for over- and under-adaptation, without the training rows.

    A simple smooth model of X splits the predictions into a broad shape and fine
    detail. Over-adapted: the detail is noise, and makes up over 15% of the variance of
    the errors, or over 5% if it also makes the predictions fail `slope_test`.
    Under-adapted: curves and interactions that the predictions lack make up over 30% of
    it. Both tests see less where many inputs interact.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    X : array-like of shape (n, ...)
        It may hold strings, dates and missing values.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    over, under : Check
        The statistics are those shares.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.diagnostics import adaptation_tests
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> over, under = adaptation_tests(x + noise, x + np.sin(40 * x), x[:, None])
    >>> over.passed, under.passed
    (False, True)
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    rows, labels = some_rows(len(y), _MOST_ROWS), check_labels(groups, y)
    features = read_features(X, rows, len(y))
    straight, basis = smooth_bases(features, predicted[rows])
    errors = tamed(errors_of(y, predicted)[rows])
    errors, predicted = errors - errors.mean(), predicted[rows] - predicted[rows].mean()
    n_rows = effective_rows(None if labels is None else labels[rows], errors)
    if not basis.size or n_rows < max(FEWEST_ROWS, 2 * basis.shape[1]):
        return Check("quality", "over_adaptation"), Check("quality", "under_adaptation")
    shape = basis @ (predicted @ basis)
    detail = predicted - shape
    on_shape, on_detail = (
        errors @ part / max(part @ part, 1e-12 * (predicted @ predicted), 1e-300)
        for part in (shape, detail)
    )

    # Where the shape is too strong as well, the fault is the slope and not the detail.
    too_strong = np.clip(on_shape, -1, 0)
    a, b = standardized(too_strong * predicted - errors), standardized(detail)
    correlation = float(np.mean(a * b))
    noise = max(correlation, 0.0) ** 2
    # Each row's influence on the correlation; their mean is the correlation itself.
    influence = a * b - correlation * ((a * a + b * b) / 2 - 1)
    p_value = p_mean_above(influence, np.sqrt(_TOLERATED_NOISE), n_rows)
    if (slope := slope_test(y_true, y_pred, groups=groups)).statistic < 1:
        p_noisy = p_mean_above(influence, np.sqrt(_TOLERATED_NOISE / 3), n_rows)
        p_value = min(p_value, max(p_noisy, slope.p_value))
    over = Check(
        "quality",
        "over_adaptation",
        noise,
        p_value,
        f"Fine detail in the predictions causes {noise:.0%} of the variance of the "
        "errors.",
        _OVER_ADAPTED,
        True,
    )

    n_curves = basis.shape[1] - straight.shape[1]
    if not n_curves:
        # One category has no curves to miss; otherwise the rows left no room for any.
        nothing = len(features) == 1 and features[0].values is None
        return over, Check("quality", "under_adaptation", 0.0, 1.0, conclusive=nothing)
    left = errors - on_shape * shape - on_detail * detail
    curved = np.sum((left @ basis) ** 2) - np.sum((left @ straight) ** 2)
    share = max(curved, 0) / max(errors @ errors, 1e-300)
    p_value, share = share_above(share, n_curves, n_rows, _TOLERATED_PATTERN)
    return over, Check(
        "quality",
        "under_adaptation",
        share,
        p_value,
        f"A curved pattern that the predictions lack causes {share:.0%} of the "
        "variance of the errors.",
        "The model is under-adapted: it misses a pattern that a simple curve finds. "
        "Use a wider or deeper net, train longer, or regularise less.",
        True,
    )
