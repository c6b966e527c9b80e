"""Reading any fitted regressor's predictions as distributions."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import torch
from sklearn.dummy import DummyRegressor
from skorch import NeuralNet

from skpi.distributions import Distribution, Normal
from skpi.wrappers import untransform, unwrap

from ._regressor import BaseIntervalRegressor

_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])


class _Points(Normal):
    """Unit normals that stand in for a spread that the regressor does not have."""


def has_spread(distribution: Distribution) -> bool:
    """Tell whether a result of `distribution_of` is more than point predictions."""
    return not isinstance(distribution.family, _Points)


def distribution_of(estimator: Any, X: Any) -> Distribution:
    """Predict with any fitted regressor, however it is wrapped.

    One that only predicts points gives unit normals around them: see `has_spread`.
    """
    final, inputs, transformers = unwrap(estimator, X)
    std = None
    if isinstance(final, BaseIntervalRegressor):
        predicted = final._whole_distribution(inputs)
        return _untransformed(predicted, transformers) if transformers else predicted
    if transformers:
        mean = estimator.predict(X)
    elif "return_std" in signature(final.predict).parameters and not isinstance(
        final,
        DummyRegressor,  # whose standard deviation is always zero
    ):
        mean, std = final.predict(inputs, return_std=True)
    else:
        mean = final.predict(_as_skorch_needs(final, inputs))

    mean = np.asarray(mean, dtype=float)
    if mean.shape[1:] == (1,):
        mean = mean[:, 0]
    if not np.isfinite(mean).all():
        raise ValueError(f"{type(final).__name__} predicted NaN or infinity.")
    if std is None:
        return Distribution(_Points(), Distribution.normal(mean, 1.0).params)
    return Distribution.normal(mean, np.reshape(std, mean.shape))


def _as_skorch_needs(final: Any, X: Any) -> Any:
    """Give floats the precision of a trained skorch net, which does not cast them."""
    if not (isinstance(final, NeuralNet) and np.asarray(X).dtype.kind == "f"):
        return X
    return torch.tensor(np.asarray(X), dtype=next(final.module_.parameters()).dtype)


def _untransformed(predicted: Distribution, transformers: list[Any]) -> Distribution:
    point, interval = predicted.mean(), predicted.interval(_LEVELS)
    for transformer in transformers:
        point, interval = untransform(transformer, point, interval)
    return replace(Distribution.from_intervals(interval, _LEVELS), point=point)
