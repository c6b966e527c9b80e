"""The test that refits on noisier data."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from skpi.inputs import Sample, hold_out, make_rng, next_seed
from skpi.metrics import mpiw
from skpi.wrappers import predict_interval

from ._arguments import check_columns
from ._check import Check
from ._coverage import coverage_test
from ._fitted import calibration_rows, level_of
from ._sampling import corrected

_TEST_SHARE = 0.3


def added_noise_test(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    confidence_level: float | None = None,
    groups: Any = None,
    random_state: Any = None,
) -> Check:
    """Refit on noisier targets, and test that coverage holds while the width grows.

    One clone is fitted on 70% of the rows. Normal noise is then added to y, enough to
    double its errors, and a second clone is fitted. On the other rows that one must
    pass `coverage_test`, with intervals that have widened at least half as much as the
    errors. Whole numbers stay whole, and targets keep to zero and one where those are
    limits.

    Parameters
    ----------
    estimator : estimator
        As for `skpi.predict_interval`, but it need not be fitted.
    X : array-like of shape (n, ...)
    y : array-like of shape (n,)
    confidence_level : float, default=None
        None means the estimator's own.
    groups : array-like of shape (n,), default=None
        Rows that stay together in each split.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    Check
        The statistic is the factor by which the width grows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import ConformalRegressor
    >>> from skpi.diagnostics import added_noise_test
    >>> X, y = load_diabetes(return_X_y=True)
    >>> added_noise_test(ConformalRegressor(Ridge()), X, y, random_state=0).passed
    True
    """
    # These import torch, which the other tests do without.
    from skpi.networks import is_frozen
    from skpi.strategies import fit_one

    if is_frozen(estimator):
        raise ValueError("A frozen model cannot be refitted on noisier targets.")
    sample = Sample.check(X, check_columns(y=y)[0], groups=groups)
    rng = make_rng(random_state)
    split, seed = hold_out(_TEST_SHARE, sample, rng), next_seed(rng)
    test = sample.take(split.held_out)

    def refit(y: np.ndarray) -> tuple[Any, np.ndarray, float]:
        model = fit_one(estimator, replace(sample, y=y).take(split.train), seed)
        level = level_of(model, confidence_level)
        y_pred, interval = predict_interval(model, test.X, level)
        return model, interval, np.sqrt(np.mean((y[split.held_out] - y_pred) ** 2))

    _, interval, error = refit(sample.y)
    noisy = _add_noise(sample.y, np.sqrt(3) * error, rng)
    model, wider, larger_error = refit(noisy)

    n_calibration = calibration_rows(model)
    coverage = coverage_test(
        noisy[split.held_out],
        wider,
        level_of(model, confidence_level),
        alternative="less",
        n_calibration=n_calibration,
        groups=test.groups,
    )
    growth = max(mpiw(test.y, wider), 1e-150) / max(mpiw(test.y, interval), 1e-150)
    expected = max(larger_error, 1e-150) / max(error, 1e-150)
    # The log of a calibrated width has a variance of about one over the rows.
    z = np.log(growth / np.sqrt(expected)) * np.sqrt(n_calibration / 2)
    return Check(
        "reliability",
        "added_noise",
        growth,
        corrected(min(coverage.p_value, stats.norm.cdf(z)), 2),
        f"With noise that makes the errors {expected:.2f} times as large, the "
        f"intervals are {growth:.2f} times as wide and cover {coverage.statistic:.1%}.",
        "The intervals do not follow the noise. Set their width on held-out rows with "
        "ConformalRegressor, or use a `family` that has a dispersion of its own.",
        coverage.conclusive and expected > 1.1,
    )


def _add_noise(y: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    noisy = y + scale * rng.normal(size=len(y))
    if not (y % 1).any():
        noisy = noisy.round()
    if y.min() >= 0:
        noisy = np.clip(noisy, y.min(), y.max() if y.max() <= 1 else None)
    return noisy
