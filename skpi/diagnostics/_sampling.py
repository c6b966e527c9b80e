"""Sampling error, with dependent rows and a calibration that is itself a sample."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

FEWEST_ROWS = 30
# The tail at which a report, which corrects for its many tests, decides.
_DECIDING_TAIL = 0.002


def effective_rows(groups: np.ndarray | None, *columns: np.ndarray) -> float:
    """Return how many independent rows would fix the means of `columns` as well."""
    n_rows = len(columns[0])
    if groups is None:
        return n_rows
    codes, labels = pd.factorize(groups)
    if len(labels) < 2:
        return 1
    ratio = 1.0
    for column in columns:
        centred = column - column.mean()
        sums = np.bincount(codes, centred)
        ratio = max(ratio, float(sums @ sums / max(centred @ centred, 1e-300)))
    # With few groups that ratio is itself uncertain, as in a t test.
    df = len(labels) - 1
    doubt = special.stdtrit(df, _DECIDING_TAIL) / special.ndtri(_DECIDING_TAIL)
    as_if_copies = n_rows**2 / np.sum(np.bincount(codes) ** 2)
    return max(n_rows / (ratio * (1 + 1 / df) * doubt**2), as_if_copies)


def combined_rows(n_rows: Any, n_other: Any) -> Any:
    """Return the size of one sample that errs as much as two together."""
    return n_rows if n_other is None else 1 / (1 / n_rows + 1 / n_other)


def scale_odds(share: Any, factor: float) -> Any:
    return factor * share / (1 + (factor - 1) * share)


def p_share_above(share: Any, limit: Any, n_rows: Any) -> Any:
    """Return the binomial chance of so high a share; `n_rows` need not be whole."""
    count = share * n_rows
    tail = special.betainc(np.maximum(count, 1e-300), n_rows - count + 1, limit)
    return np.where(count > 0, tail, 1.0)


def p_share_exceeds(
    share: Any, n_rows: Any, other: Any, n_other: Any, factor: float = 2.0
) -> Any:
    """Test whether the odds of `share` are over `factor` times those of `other`."""
    other = (other * n_other + 0.5) / (n_other + 1)
    limit = scale_odds(other, factor)
    weight = other * (1 - other) / (limit * (1 - limit))
    return p_share_above(share, limit, combined_rows(n_rows, n_other * weight))


def p_mean_above(values: np.ndarray, limit: float, n_rows: float) -> float:
    """Return the one-sided p-value of a t test, as if there were `n_rows` values."""
    if n_rows < 3:
        return np.nan
    error = max(values.std(ddof=1), 1e-150) / np.sqrt(n_rows)
    t = (values.mean() - limit) / error
    # A long lower tail makes t too large. Hall's transformation takes that back.
    scores = standardized(values)
    bend = min(np.mean(scores * scores * scores), 0) / (3 * np.sqrt(n_rows))
    if t > 0:
        t = min(t, t + bend * t**2 + bend**2 * t**3 / 3 + bend / 2)
    return float(special.stdtr(n_rows - 1, -t))


def share_interval(share: Any, n_rows: Any) -> tuple[Any, Any]:
    """Return the 95% Clopper-Pearson interval of a share."""
    hits, misses = share * n_rows, (1 - share) * n_rows
    return (
        np.where(hits > 0, special.betaincinv(hits, misses + 1, 0.025), 0.0),
        np.where(misses > 0, special.betaincinv(hits + 1, misses, 0.975), 1.0),
    )


def corrected(p_value: Any, n_tests: Any) -> float:
    """Apply Bonferroni's correction."""
    return float(np.minimum(p_value * n_tests, 1.0))


def some_rows(n_rows: int, at_most: int) -> np.ndarray:
    """Choose rows for a test that more of them would only slow down."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, at_most, replace=False))


def tamed(values: np.ndarray) -> np.ndarray:
    """Clip the outer 1% on each side, so that a few outliers decide nothing."""
    low, high = np.quantile(values[some_rows(len(values), 5000)], [0.01, 0.99])
    return np.clip(values, low, high) if low < high else values


def standardized(values: np.ndarray) -> np.ndarray:
    """Centre and scale; values that differ only by rounding become zeros."""
    centred = values - values.mean()
    spread = centred.std()
    return centred / spread if spread > 1e-13 * np.abs(values).max() else 0 * centred
