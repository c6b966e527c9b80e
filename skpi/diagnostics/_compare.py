"""Several estimators on the same folds."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from skpi.inputs import Sample, Split, draw_splits, make_rng, take_rows
from skpi.metrics import interval_score, mid_interval_deviation, picp, pinafd, pinaw
from skpi.wrappers import fit_arguments, predict_interval

from ._fitted import level_of
from ._sampling import effective_rows, share_interval


def compare(
    estimators: Mapping[str, Any] | Sequence[Any],
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    confidence_level: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Cross-validate estimators on the same folds, and tabulate their intervals.

    Parameters
    ----------
    estimators : dict or list
        Estimators as for `skpi.predict_interval`, by name. In a list, each is named by
        its class, or given as a pair (name, estimator). Clones are fitted.
    X : array-like of shape (n, ...)
    y : array-like of shape (n,) or (n, m)
    cv : int, float, splitter or iterable of splits, default=5
        An integer gives shuffled folds, and a float holds out that share once. Copies
        of a row stay together.
    groups : array-like of shape (n,), default=None
        Rows that stay together, in these folds and in the estimators' own.
    confidence_level : float, default=None
        None means the estimators' own, which must agree.
    n_jobs : int, default=None
        How many folds to fit at once.
    random_state : int, RandomState or None, default=0
        For the folds.

    Returns
    -------
    DataFrame
        A row for each estimator, over all held-out rows: `confidence_level`,
        `coverage` with its 95% confidence interval from `coverage_low` to
        `coverage_high`, `pinaw`, `pinafd`, `mid_interval_deviation`, `interval_score`,
        and the mean seconds for a fold in `fit_time` and `predict_time`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.linear_model import LinearRegression
    >>> from skpi import ConformalRegressor
    >>> from skpi.diagnostics import compare
    >>> X, y = load_diabetes(return_X_y=True)
    >>> estimators = {
    ...     "constant": ConformalRegressor(DummyRegressor(), random_state=0),
    ...     "linear": ConformalRegressor(LinearRegression(), random_state=0),
    ... }
    >>> compare(estimators, X, y)["interval_score"].idxmin()
    'linear'
    """
    named = _by_name(estimators)
    sample = Sample.check(X, y, groups=groups)
    splits = draw_splits(cv, sample, make_rng(random_state))
    rows = np.concatenate([split.held_out for split in splits])
    y = sample.y[rows]
    independent = sample.groups is None and len(np.unique(rows)) == len(rows)
    units = None if independent else sample.units()[rows]
    table: dict[str, dict[str, float]] = {}
    seen_levels: set[float] = set()
    for name, estimator in named.items():
        folds = Parallel(n_jobs=n_jobs)(
            delayed(_run_fold)(estimator, sample, split, groups, confidence_level)
            for split in splits
        )
        intervals, levels, fit_times, predict_times = zip(*folds, strict=True)
        seen_levels.update(levels)
        if len(seen_levels) > 1:
            raise ValueError(
                f"The estimators predict at different levels, {sorted(seen_levels)}. "
                "Pass confidence_level."
            )
        interval = np.concatenate(intervals)
        covered = (interval[..., 0] <= y) & (y <= interval[..., 1])
        n_rows = effective_rows(units, covered.reshape(len(y), -1).mean(axis=1))
        low, high = share_interval(covered.mean(), n_rows)
        table[name] = {
            "confidence_level": levels[0],
            "coverage": picp(y, interval),
            "coverage_low": float(low),
            "coverage_high": float(high),
            "pinaw": pinaw(y, interval),
            "pinafd": pinafd(y, interval),
            "mid_interval_deviation": mid_interval_deviation(y, interval),
            "interval_score": interval_score(y, interval, levels[0]),
            "fit_time": np.mean(fit_times),
            "predict_time": np.mean(predict_times),
        }
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("estimator")


def _by_name(estimators: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if not isinstance(estimators, Mapping | list | tuple) or not estimators:
        raise ValueError("estimators must be a dict or a list with at least one.")
    if isinstance(estimators, Mapping):
        return dict(estimators)
    pairs = [e if isinstance(e, tuple) else (type(e).__name__, e) for e in estimators]
    names = [name for name, _ in pairs]
    return {
        f"{name}-{names[: k + 1].count(name)}" if names.count(name) > 1 else name: model
        for k, (name, model) in enumerate(pairs)
    }


def _run_fold(
    estimator: Any, sample: Sample, split: Split, groups: Any, confidence_level: Any
) -> tuple[np.ndarray, float, float, float]:
    """Return the intervals, their level, and the seconds to fit and to predict."""
    train, X_test = sample.take(split.train), take_rows(sample.X, split.held_out)
    arguments = fit_arguments(
        estimator, groups=None if groups is None else train.groups
    )
    start = time.perf_counter()
    model = clone(estimator).fit(train.X, train.y, **arguments)
    fitted = time.perf_counter()
    level = level_of(model, confidence_level)
    interval = predict_interval(model, X_test, level)[1]
    return interval, level, fitted - start, time.perf_counter() - fitted
