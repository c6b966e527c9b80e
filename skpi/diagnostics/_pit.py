"""Reliability of the whole distribution: the probability integral transform."""

from typing import Any

import numpy as np
from scipy import stats

from skpi.inputs import make_rng, next_seed

from ._arguments import check_columns, check_labels
from ._check import Check
from ._coverage import tie_margin
from ._sampling import FEWEST_ROWS, combined_rows, effective_rows

_LEVELS = np.arange(1, 100) / 100
_TOLERANCE = 0.05


def pit_values(y_true: Any, distribution: Any, random_state: Any = None) -> np.ndarray:
    """Return the predicted probability of an outcome below each one observed.

    These are uniform if the distributions are right. Ties, as in counts, are broken at
    random.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    distribution : Distribution
        From `predict_distribution`, or a frozen `scipy.stats` distribution.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from skpi.diagnostics import pit_values
    >>> pit_values([0.0, 1.0], norm([0, 0], 1)).round(2)
    array([0.5 , 0.84])
    """
    below, up_to = _probabilities(y_true, distribution)
    # A stream of its own: simulated data often come from the very same seed.
    rng = make_rng(next_seed(make_rng(random_state)))
    return below + rng.random(len(below)) * (up_to - below)


def pit_test(
    y_true: Any,
    distribution: Any,
    *,
    n_calibration: float | None = None,
    groups: Any = None,
) -> Check:
    """Test the coverage at all levels at once, to within five points.

    This is the Kolmogorov-Smirnov test of ``|2 PIT - 1|``, the level of the narrowest
    central interval that holds each outcome. So it accepts symmetric intervals around
    skewed errors if they cover, and ties count against neither side.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    distribution : Distribution
        From `predict_distribution`, or a frozen `scipy.stats` distribution.
    n_calibration : float, default=None
        The number of rows that set the width, whose sampling error is allowed for.
    groups : array-like of shape (n,), default=None
        Rows with the same label may depend on each other.

    Returns
    -------
    Check
        The statistic is the largest gap between a level and its coverage.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from skpi.diagnostics import pit_test
    >>> y = norm.rvs(size=500, random_state=0)
    >>> pit_test(y, norm(0, 1)).passed, pit_test(y, norm(0, 2)).passed
    (True, False)
    """
    below, up_to = _probabilities(y_true, distribution)
    reached = np.maximum(2 * below - 1, 1 - 2 * up_to)
    enclosed = np.maximum(2 * up_to - 1, 1 - 2 * below)
    most, least = (
        np.searchsorted(np.sort(levels), _LEVELS) / len(below)
        for levels in (reached, enclosed)
    )
    coverage = np.clip(_LEVELS, least, most)
    worst = np.abs(coverage - _LEVELS).argmax()
    gap = abs(coverage[worst] - _LEVELS[worst])
    n_rows = effective_rows(check_labels(groups, below), reached)
    excess = (gap - _TOLERANCE) * np.sqrt(combined_rows(n_rows, n_calibration))
    return Check(
        "reliability",
        "pit",
        float(gap),
        float(stats.kstwobign.sf(excess)),
        f"Of all levels, {_LEVELS[worst]:.0%} is furthest off: it covers "
        f"{coverage[worst]:.1%}.",
        "The predicted distribution has the wrong spread or shape. Try another "
        "`family`, QuantileNetRegressor, or calibration by ConformalRegressor.",
        bool(n_rows >= FEWEST_ROWS),
    )


def _probabilities(y_true: Any, distribution: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of less than each outcome, and of no more than it."""
    (y,) = check_columns(y_true=y_true)
    if (shape := np.shape(distribution.mean())) not in [(), y.shape]:
        raise ValueError(
            f"y_true has shape {y.shape}, but the distribution has {shape}."
        )
    margin = tie_margin(y)
    return distribution.cdf(y - margin), distribution.cdf(y + margin)
