"""All tests at once, for a model on a table."""

from dataclasses import replace
from typing import Any

import numpy as np

from skpi.inputs import Sample, take_rows
from skpi.wrappers import final_estimator, predict_interval, unwrap

from ._backtest import diagnose_backtest
from ._check import Check
from ._correctness import bias_test, input_dependence_test, slope_test
from ._coverage import coverage_test
from ._fitted import calibration_rows, level_of
from ._noise import added_noise_test
from ._order import autocorrelation_test, drift_test, in_widths, independence_test
from ._pit import pit_test
from ._quality import adaptation_tests, generalization_test, skill_test
from ._report import Report
from ._sampling import some_rows, standardized
from ._subgroups import group_coverage_test

_MOST_ROWS_TO_PREDICT_AGAIN = 3000
_NOISIER = (
    "The errors here are larger than on the training rows, but also larger than the "
    "intervals allow. That points to noisier rows rather than to over-adaptation."
)


def diagnose(
    estimator: Any,
    X: Any = None,
    y: Any = None,
    *,
    X_train: Any = None,
    y_train: Any = None,
    groups: Any = None,
    confidence_level: float | None = None,
    refit: bool = False,
    random_state: Any = None,
) -> Report:
    """Test a model's quality, the reliability of its intervals, and its correctness.

    Each test ignores faults that are too small to matter, and allows for the sampling
    error of the calibration. The chance of any false alarm is under 5%.

    Parameters
    ----------
    estimator : fitted estimator or Backtest
        As for `skpi.predict_interval`, or the result of `skpi.backtest`, which needs no
        other argument.
    X : array-like of shape (n, ...)
        Rows that are new to the model; oldest first, if they have an order.
    y : array-like of shape (n,) or (n, m)
        Each output is tested apart.
    X_train, y_train : array-like, default=None
        The rows that it was fitted on, to compare errors in and out of sample.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other. Copies of a row are found
        without it.
    confidence_level : float, default=None
        None means the estimator's own, or the highest of them.
    refit : bool, default=False
        Whether to run `added_noise_test` on X and y, which fits two clones.
    random_state : int, RandomState or None, default=None
        For that test. The others always give the same result.

    Returns
    -------
    Report

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import ConformalRegressor
    >>> from skpi.diagnostics import diagnose
    >>> X, y = make_regression(2000, 3, noise=30, random_state=0)
    >>> model = ConformalRegressor(Ridge(), random_state=0).fit(X[:1000], y[:1000])
    >>> diagnose(model, X[1000:], y[1000:]).passed
    True
    >>> diagnose(model, X[1000:], 1.3 * y[1000:]).cause
    slope: failed. The outcome moves by 1... for each unit of the prediction. ...
    """
    if hasattr(estimator, "by_step"):
        given = [X, y, X_train, y_train, groups, confidence_level]
        if refit or any(value is not None for value in given):
            raise ValueError("A backtest holds all that is needed: pass it alone.")
        return diagnose_backtest(estimator)
    final = final_estimator(estimator)
    if hasattr(final, "forecast"):
        raise TypeError(
            "The errors of one forecast depend on each other, so it cannot be judged "
            "alone. Use diagnose(skpi.backtest(forecaster, X, y))."
        )
    if X is None or y is None:
        raise ValueError("diagnose needs rows X and y that are new to the estimator.")
    if (X_train is None) != (y_train is None):
        raise ValueError("Give both X_train and y_train, or neither.")

    new = Sample.check(X, y, groups=groups)
    level = level_of(estimator, confidence_level)
    y_pred, interval = predict_interval(estimator, X, level)
    if y_pred.shape != new.y.shape:
        raise ValueError(f"y has shape {new.y.shape}, the predictions {y_pred.shape}.")
    if X_train is not None:
        seen = Sample.check(X_train, y_train)
        seen = seen.take(some_rows(len(seen), _MOST_ROWS_TO_PREDICT_AGAIN))
        in_sample = np.stack([seen.y, estimator.predict(seen.X)])
    # Intervals that cover all outputs at once cover each one more often than they say.
    joint = new.y.ndim > 1 and getattr(final, "joint", False)
    n_calibration = calibration_rows(estimator)
    shapes = [] if joint else _pit_checks(estimator, new, n_calibration)

    checks, notes = [], []
    for k, output in enumerate(np.ndindex(new.y.shape[1:])):
        column: Any = (slice(None), *output)
        rows = replace(new, y=new.y[column])
        predicted = y_pred[column], interval[column]
        found, said = _check_output(rows, *predicted, level, n_calibration, joint)
        found += shapes[k : k + 1]
        if X_train is not None:
            gap = _check_gap(rows, *predicted, level, in_sample[:, *column])
            found += gap
            said += [] if gap else [_NOISIER]
        checks += [replace(c, name=f"{c.name}[{k}]") if output else c for c in found]
        notes += [f"Output {k}: {note}" if output else note for note in said]
    if refit:
        checks.append(
            added_noise_test(
                estimator,
                X,
                y,
                confidence_level=level,
                groups=groups,
                random_state=random_state,
            )
        )
    return Report(checks, notes)


def _check_output(
    rows: Sample,
    y_pred: np.ndarray,
    interval: np.ndarray,
    level: float,
    n_calibration: float,
    joint: bool,
) -> tuple[list[Check], list[str]]:
    """Return the checks and the notes for one output."""
    X, y, groups = rows.X, rows.y, rows.groups
    checks = [
        skill_test(y, y_pred, interval, level, groups=groups),
        *adaptation_tests(y, y_pred, X, groups=groups),
        coverage_test(
            y,
            interval,
            level,
            alternative="less" if joint else "two-sided",
            n_calibration=n_calibration,
            groups=groups,
        ),
        group_coverage_test(y, interval, X, level, groups=groups),
        bias_test(y, y_pred, n_calibration=n_calibration, groups=groups),
        slope_test(y, y_pred, n_calibration=n_calibration, groups=groups),
        input_dependence_test(y, y_pred, X, groups=groups),
    ]
    correlation = np.mean(standardized(y - y_pred) * standardized(y))
    notes = [
        f"The errors correlate {correlation:.2f} with y itself. They always do where y "
        "is noisy, so that is no fault."
    ]
    if (y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all():
        notes.append("The rows are sorted by y, so their order was not tested.")
    else:
        checks += [
            drift_test(y, y_pred, interval, groups=groups),
            independence_test(y, interval, groups=groups),
            autocorrelation_test(y, y_pred, groups=groups),
        ]
    return checks, notes


def _pit_checks(estimator: Any, new: Sample, n_calibration: float) -> list[Check]:
    """Return a check for each output, or none if there is no distribution."""
    rows = some_rows(len(new), _MOST_ROWS_TO_PREDICT_AGAIN)
    final, inputs, transformers = unwrap(estimator, take_rows(new.X, rows))
    if transformers or not hasattr(final, "predict_distribution"):
        return []
    predicted = final.predict_distribution(inputs)
    groups = None if new.groups is None else new.groups[rows]
    return [
        pit_test(
            new.y[rows, *output],
            predicted.take((slice(None), *output)),
            n_calibration=n_calibration,
            groups=groups,
        )
        for output in np.ndindex(new.y.shape[1:])
    ]


def _check_gap(
    rows: Sample,
    y_pred: np.ndarray,
    interval: np.ndarray,
    level: float,
    in_sample: np.ndarray,
) -> list[Check]:
    """Compare with the training errors, unless noisier rows explain the gap."""
    check = generalization_test(rows.y, y_pred, *in_sample, groups=rows.groups)
    lower, upper = interval.T
    if check.passed is False and np.isfinite(interval).all():
        distance = in_widths(np.abs(2 * rows.y - lower - upper), upper - lower)
        expected = y_pred + (rows.y - y_pred) / max(np.quantile(distance, level), 1)
        as_calibrated = generalization_test(
            expected, y_pred, *in_sample, groups=rows.groups
        )
        if as_calibrated.passed is not False:
            return []
    return [check]
