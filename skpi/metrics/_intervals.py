"""Metrics of intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ._checked import Checked


def picp(y_true: Any, interval: Any, *, sample_weight: Any = None) -> Any:
    """Prediction interval coverage probability: the share of targets covered.

    A target on a bound is covered. Do not maximise this: wider is not better.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import picp
    >>> picp([5, 12], [[0, 10], [0, 10]])
    0.5
    """
    rows = Checked(y_true, interval, sample_weight)
    return rows.result(rows.mean(rows.covered()))


def mpiw(y_true: Any, interval: Any, *, sample_weight: Any = None) -> Any:
    """Mean prediction interval width.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import mpiw
    >>> mpiw([5, 12], [[0, 10], [0, 20]])
    15.0
    """
    rows = Checked(y_true, interval, sample_weight)
    return rows.result(rows.mean(rows.width()))


def pinaw(y_true: Any, interval: Any, *, sample_weight: Any = None) -> Any:
    """Prediction interval normalised average width: MPIW over the range of y.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import pinaw
    >>> pinaw([0, 20], [[0, 10], [15, 25]])
    0.5
    """
    rows = Checked(y_true, interval, sample_weight)
    return rows.result(rows.mean(rows.width()) / rows.target_range())


def pinafd(y_true: Any, interval: Any, *, sample_weight: Any = None) -> Any:
    """Normalised average failure distance: the mean miss over the range of y.

    Only the rows that are missed count. It is zero if there are none.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import pinafd
    >>> pinafd([2, 12], [[0, 10], [0, 10]])
    0.2
    """
    rows = Checked(y_true, interval, sample_weight)
    missed = np.maximum(rows.mean(~rows.covered()), 1e-300)
    return rows.result(rows.mean(rows.miss()) / missed / rows.target_range())


def mid_interval_deviation(
    y_true: Any, interval: Any, *, sample_weight: Any = None
) -> Any:
    """Root mean square distance of the targets from the middle of their intervals.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import mid_interval_deviation
    >>> mid_interval_deviation([2, 8], [[0, 10], [0, 10]])
    3.0
    """
    rows = Checked(y_true, interval, sample_weight)
    with np.errstate(invalid="ignore"):
        errors = rows.y - (rows.lower + rows.upper) / 2
    errors[np.isnan(errors)] = np.inf  # the whole line has no middle
    return rows.result(np.sqrt(rows.mean(errors**2)))


def cwc(
    y_true: Any,
    interval: Any,
    confidence_level: Any = 0.9,
    *,
    eta: float = 50.0,
    sample_weight: Any = None,
) -> Any:
    """Coverage width-based criterion: PINAW, with a penalty for too little coverage.

    That is ``PINAW * (1 + exp(-eta * (PICP - level)))`` if PICP is below the level.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    confidence_level : float or list of k floats, default=0.9
        The level that the interval was predicted at.
    eta : float, default=50
        How steeply the penalty grows.
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import cwc
    >>> cwc([0, 20], [[0, 10], [15, 25]], 0.9)
    0.5
    """
    rows = Checked(y_true, interval, sample_weight)
    shortfall = rows.levels(confidence_level) - rows.mean(rows.covered())
    penalty = (shortfall > 1e-12) * np.exp(eta * shortfall)
    return rows.result(rows.mean(rows.width()) / rows.target_range() * (1 + penalty))


def interval_score(
    y_true: Any,
    interval: Any,
    confidence_level: Any = 0.9,
    *,
    sample_weight: Any = None,
) -> Any:
    """Interval (Winkler) score: the width, plus ``2 / alpha`` times any miss.

    The true quantiles minimise it, so this is the metric to tune on.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    interval : array-like of shape (*y_true.shape, 2) or (*y_true.shape, 2, k)
    confidence_level : float or list of k floats, default=0.9
        The level that the interval was predicted at.
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float, or ndarray of shape (k,)
        Averaged over the outputs.

    Examples
    --------
    >>> from skpi.metrics import interval_score
    >>> round(interval_score([12], [[0, 10]], 0.9), 6)
    50.0
    """
    rows = Checked(y_true, interval, sample_weight)
    return rows.result(rows.mean(rows.interval_scores(confidence_level)))


def msis(
    y_true: Any,
    interval: Any,
    confidence_level: Any = 0.9,
    *,
    y_train: Any,
    season_length: int = 1,
    series: Any = None,
    series_train: Any = None,
) -> Any:
    """Mean scaled interval score, as in the M4 competition.

    Each series' interval score is divided by the mean absolute seasonal change of its
    training values. The results are averaged over the series.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    interval : array-like of shape (n, 2) or (n, 2, k)
    confidence_level : float or list of k floats, default=0.9
    y_train : array-like of shape (n_train,)
        The history, in time order within each series, with NaN for gaps.
    season_length : int, default=1
    series : array-like of shape (n,), default=None
        The series of each row of `y_true`; None if there is only one.
    series_train : array-like of shape (n_train,), default=None
        The same for `y_train`.

    Returns
    -------
    float, or ndarray of shape (k,)

    Examples
    --------
    >>> from skpi.metrics import msis
    >>> msis([5], [[0, 10]], y_train=[1, 3, 5])
    5.0
    """
    rows = Checked(y_true, interval, None)
    history = pd.Series(np.asarray(y_train, dtype=float).ravel())
    if rows.y.shape[1] > 1:
        raise ValueError(
            "msis takes one row for each step of each series: use `series`."
        )
    if (series is None) != (series_train is None):
        raise ValueError("Give both series and series_train, or neither.")
    if series is None:
        series, series_train = np.zeros(len(rows.y), int), np.zeros(len(history), int)
    series, series_train = np.asarray(series), np.asarray(series_train)
    changes = history.groupby(series_train).diff(season_length).abs()
    scores = rows.interval_scores(confidence_level)[:, 0]
    means = pd.DataFrame(scores).groupby(series).mean()
    scales = changes.groupby(series_train).mean().reindex(means.index)
    if not (usable := scales > 0).all():
        raise ValueError(
            f"The history of series {usable.idxmin()!r} is missing, too short or "
            f"unchanging at season_length={season_length}, so MSIS has no scale."
        )
    return rows.result(means.to_numpy() / scales.to_numpy()[:, None])
