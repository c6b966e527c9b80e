"""Reaching the estimator inside pipelines, searches and other wrappers."""

from collections.abc import Iterator
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def is_search(estimator: Any) -> bool:
    """Tell whether this is a parameter search, of scikit-learn or one like it."""
    own = getattr(estimator, "__dict__", {})
    return {"estimator", "refit", "scoring"} <= own.keys()


def _layers(estimator: Any) -> Iterator[Any]:
    """Yield a fitted estimator and all that it wraps, from the outside in."""
    while True:
        yield estimator
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        elif isinstance(estimator, TransformedTargetRegressor):
            check_is_fitted(estimator)
            estimator = estimator.regressor_
        elif is_search(estimator):
            check_is_fitted(estimator)
            if not hasattr(estimator, "best_estimator_"):
                raise ValueError("The search has no best estimator: set `refit`.")
            estimator = estimator.best_estimator_
        else:
            return


def final_estimator(estimator: Any) -> Any:
    """Return the fitted estimator that makes the predictions."""
    *_, final = _layers(estimator)
    return final


def unwrap(estimator: Any, X: Any) -> tuple[Any, Any, list[Any]]:
    """Return the final estimator, its input, and the transformers of its target.

    The transformers are listed from the inside out.
    """
    transformers: list[Any] = []
    for layer in _layers(estimator):
        if isinstance(layer, Pipeline) and len(layer) > 1:
            X = layer[:-1].transform(X)
        elif isinstance(layer, TransformedTargetRegressor):
            transformers.insert(0, layer.transformer_)
    return layer, X, transformers
