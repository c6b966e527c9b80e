"""Correctness: are the errors systematic?"""

from typing import Any

import numpy as np
from scipy import stats

from ._arguments import check_columns, check_labels
from ._check import Check
from ._features import read_features
from ._sampling import (
    FEWEST_ROWS,
    combined_rows,
    corrected,
    effective_rows,
    p_mean_above,
    some_rows,
    standardized,
    tamed,
)

_TOLERATED_BIAS = 0.25  # standard deviations of the errors
_TOLERATED_CORRELATION = 0.1
_TOLERATED_SLOPE = 0.05
_TOLERATED_SHARE = 0.15  # of the variance of the errors
_MOST_ROWS_FOR_INPUTS = 5000


def bias_test(
    y_true: Any, y_pred: Any, *, n_calibration: float | None = None, groups: Any = None
) -> Check:
    """Test whether the mean error is over 0.25 of the errors' standard deviation.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    n_calibration : float, default=None
        The bias must also exceed the sampling error of a mean of so many rows.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the mean of ``y_true - y_pred``.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.diagnostics import bias_test
    >>> y = np.random.default_rng(0).normal(size=200)
    >>> bias_test(y, np.zeros(200)).passed, bias_test(y, np.ones(200)).passed
    (True, False)
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    errors = errors_of(y, predicted)
    bias, spread = float(errors.mean()), errors.std()
    n_rows = effective_rows(check_labels(groups, y), errors)
    return Check(
        "correctness",
        "bias",
        bias,
        _p_beyond(errors, _TOLERATED_BIAS * spread, n_rows, n_calibration),
        f"The predictions are too {'low' if bias > 0 else 'high'} by {abs(bias):.3g} "
        f"on average; the errors' standard deviation is {spread:.3g}.",
        "This is a systematic error: the level of y has moved since training, or the "
        "model predicts a median, as after a log transform. Refit on rows like these.",
        bool(n_rows >= FEWEST_ROWS),
    )


def slope_test(
    y_true: Any, y_pred: Any, *, n_calibration: float | None = None, groups: Any = None
) -> Check:
    """Test whether the errors correlate with the predictions.

    The slope of the outcomes on the predictions should be one. It fails if it is off by
    more than 0.05 and the correlation is over 0.1.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    n_calibration : float, default=None
        The correlation must also exceed the sampling error of so many rows.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the slope.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.diagnostics import slope_test
    >>> signal, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> check = slope_test(2 * signal + noise, signal)
    >>> round(check.statistic), check.passed
    (2, False)
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    errors, scores = errors_of(y, predicted), standardized(predicted)
    products = (errors - errors.mean()) * scores
    n_rows = effective_rows(check_labels(groups, y), products)
    slope = 1 + products.mean() / predicted.std() if scores.any() else np.nan
    limit = max(
        _TOLERATED_CORRELATION * errors.std(), _TOLERATED_SLOPE * predicted.std()
    )
    return Check(
        "correctness",
        "slope",
        float(slope),
        _p_beyond(products, limit, n_rows, n_calibration),
        f"The outcome moves by {slope:.2f} for each unit of the prediction."
        if scores.any()
        else "The predictions are constant.",
        "This is a systematic error: the predictions vary too "
        + (
            "little. Train longer, or regularise less"
            if slope > 1
            else "much. Stop earlier, or regularise more"
        )
        + "; or refit, if the relation has changed since training.",
        bool(n_rows >= FEWEST_ROWS),
    )


def input_dependence_test(
    y_true: Any, y_pred: Any, X: Any, *, groups: Any = None
) -> Check:
    """Test whether any one input explains over 15% of the variance of the errors.

    Numbers are cut into ten ranges, so the relation need not be a line. The p-value
    allows for the search.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    X : array-like of shape (n, ...)
        It may hold strings, dates and missing values.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the share that the most suspect input explains.

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.diagnostics import input_dependence_test
    >>> X, y = make_kabir(3, random_state=0)
    >>> input_dependence_test(y, 0 * y, X)
    input_dependence: failed. The input x0 explains ...
    """
    y, predicted = check_columns(y_true=y_true, y_pred=y_pred)
    rows, labels = some_rows(len(y), _MOST_ROWS_FOR_INPUTS), check_labels(groups, y)
    errors = tamed(errors_of(y, predicted)[rows])
    n_rows = effective_rows(None if labels is None else labels[rows], errors)
    suspects = []
    for feature in read_features(X, rows, len(y)):
        share, df = feature.explained(errors)
        if 3 * df <= n_rows:
            p_value, share = share_above(share, df, n_rows, _TOLERATED_SHARE)
            suspects.append((p_value, -share, feature.name))
    if not suspects:
        return Check("correctness", "input_dependence")
    p_value, negated_share, name = min(suspects)
    return Check(
        "correctness",
        "input_dependence",
        -negated_share,
        corrected(p_value, len(suspects)),
        f"The input {name} explains {-negated_share:.0%} of the error variance.",
        f"This is a systematic error: the model has the effect of {name} wrong. Make "
        "sure that it gets this input, give it more capacity or training, or refit it "
        "if the relation has changed.",
        bool(n_rows >= FEWEST_ROWS),
    )


def share_above(
    share: float, df: int, n_rows: float, limit: float
) -> tuple[float, float]:
    """Test whether an R² exceeds `limit`; return the p-value and the adjusted R²."""
    left = max(n_rows - df - 1, 1)
    f = share / max(1 - share, 1e-12) * left / df
    p_value = stats.ncf.sf(f, df, left, n_rows * limit / (1 - limit))
    return float(p_value), max(0.0, float(1 - (1 - share) * (n_rows - 1) / left))


def errors_of(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the errors; those of an exact fit, which are only rounding, as zeros."""
    errors = y - predicted
    return errors if np.abs(errors).max() > 1e-6 * np.ptp(y) else 0 * errors


def _p_beyond(
    values: np.ndarray, limit: float, n_rows: float, n_calibration: float | None
) -> float:
    """Test that a mean is both too far from zero to ignore and more than chance."""
    values = values * np.sign(values.mean())
    matters = p_mean_above(values, limit, n_rows)
    is_real = p_mean_above(values, 0, combined_rows(n_rows, n_calibration))
    return corrected(np.maximum(matters, is_real), 2)
