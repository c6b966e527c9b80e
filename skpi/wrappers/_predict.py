"""The functions that predict intervals for wrapped and cross-validated models."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.model_selection import cross_validate

from skpi.inputs import Sample, draw_splits, make_rng, take_rows

from ._routing import fit_arguments
from ._target import untransform
from ._unwrap import final_estimator, unwrap

if TYPE_CHECKING:
    from skpi.distributions import Distribution


def _check_gives_intervals(final: Any) -> None:
    if not hasattr(final, "confidence_level"):
        raise TypeError(
            f"{type(final).__name__} does not predict intervals. Put it in "
            "skpi.ConformalRegressor."
        )


def confidence_level_of(estimator: Any) -> Any:
    """Return the level at which a fitted, perhaps wrapped, estimator predicts."""
    final = final_estimator(estimator)
    _check_gives_intervals(final)
    return final.confidence_level


def predict_interval(
    estimator: Any, X: Any, confidence_level: Any = None, kind: str = "prediction"
) -> tuple[np.ndarray, np.ndarray]:
    """Predict intervals with an skpi estimator, however it is wrapped.

    Parameters
    ----------
    estimator : fitted estimator
        An skpi estimator inside any nesting of `Pipeline`, a search,
        `TransformedTargetRegressor` and `FrozenEstimator`.
    X : array-like of shape (n, ...)
    confidence_level : float or list of k floats, default=None
        None means the estimator's own.
    kind : {"prediction", "confidence"}, default="prediction"
        The interval for an observation, or the band for the expected value.

    Returns
    -------
    y_pred : ndarray of shape (n,) or (n, m)
    interval : ndarray of shape (*y_pred.shape, 2) or (*y_pred.shape, 2, k)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skpi import ConformalRegressor, predict_interval
    >>> X, y = load_diabetes(return_X_y=True)
    >>> search = GridSearchCV(ConformalRegressor(Ridge()), {"estimator__alpha": [1, 9]})
    >>> y_pred, interval = predict_interval(search.fit(X, y), X[:3])
    >>> interval.shape
    (3, 2)
    """
    final, X, transformers = unwrap(estimator, X)
    _check_gives_intervals(final)
    y_pred, interval = final.predict(
        X, return_interval=True, confidence_level=confidence_level, kind=kind
    )
    for transformer in transformers:
        y_pred, interval = untransform(transformer, y_pred, interval)
    return y_pred, interval


def predict_distribution(estimator: Any, X: Any) -> "Distribution":
    """Predict distributions with an skpi estimator in a pipeline or a search.

    Parameters
    ----------
    estimator : fitted estimator
        As for `predict_interval`, but without `TransformedTargetRegressor`.
    X : array-like of shape (n, ...)

    Returns
    -------
    Distribution

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.pipeline import make_pipeline
    >>> from skpi import ConformalRegressor, predict_distribution
    >>> X, y = load_diabetes(return_X_y=True)
    >>> pipeline = make_pipeline(ConformalRegressor(Ridge())).fit(X, y)
    >>> predict_distribution(pipeline, X[:3]).sample(5).shape
    (5, 3)
    """
    final, X, transformers = unwrap(estimator, X)
    if transformers or not hasattr(final, "predict_distribution"):
        name = "TransformedTargetRegressor" if transformers else type(final).__name__
        raise TypeError(
            f"{name} does not predict a distribution. Put it in "
            "skpi.ConformalRegressor."
        )
    return final.predict_distribution(X)


def cross_val_predict_interval(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    confidence_level: Any = None,
    kind: str = "prediction",
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict each row's interval with a model that was fitted without it.

    Parameters
    ----------
    estimator : estimator
        As for `predict_interval`, but it need not be fitted.
    X : array-like of shape (n, ...)
    y : array-like of shape (n,) or (n, m)
    groups : array-like of shape (n,), default=None
        Rows that stay together, in these folds and in the estimator's own.
    cv : int, splitter or iterable of splits, default=None
        Must hold out each row once. An integer, or None for 5, gives shuffled folds
        that are the same in every call and keep copies of a row together.
    confidence_level : float or list of k floats, default=None
    kind : {"prediction", "confidence"}, default="prediction"
    n_jobs : int, default=None
    params : dict, default=None
        Passed to `fit`, as in `sklearn.model_selection.cross_validate`.

    Returns
    -------
    y_pred : ndarray of shape (n,) or (n, m)
    interval : ndarray of shape (*y_pred.shape, 2) or (*y_pred.shape, 2, k)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import ConformalRegressor, cross_val_predict_interval
    >>> X, y = load_diabetes(return_X_y=True)
    >>> cross_val_predict_interval(ConformalRegressor(Ridge()), X, y)[1].shape
    (442, 2)
    """
    sample = Sample.check(X, y, groups=groups)
    splits = draw_splits(cv, sample, make_rng(0))
    rows = np.concatenate([split.held_out for split in splits])
    if not np.array_equal(np.sort(rows), np.arange(len(sample))):
        raise ValueError("cv must hold out each row exactly once.")
    if groups is not None:
        params = {**fit_arguments(estimator, groups=groups), **(params or {})}
    fitted = cross_validate(
        estimator,
        X,
        y,
        cv=splits,
        scoring=_no_score,
        n_jobs=n_jobs,
        params=params,
        return_estimator=True,
        error_score="raise",
    )["estimator"]
    parts = [
        predict_interval(model, take_rows(X, split.held_out), confidence_level, kind)
        for model, split in zip(fitted, splits, strict=True)
    ]
    order = np.argsort(rows)
    y_pred, interval = (np.concatenate(p)[order] for p in zip(*parts, strict=True))
    return y_pred, interval


def _no_score(estimator: Any, X: Any, y: Any) -> float:
    return 0.0
