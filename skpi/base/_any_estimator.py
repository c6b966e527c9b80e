"""Reading any fitted regressor's predictions as distributions."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor

from skpi.distributions import Distribution, Normal
from skpi.wrappers import unwrap

from ._regressor import BaseIntervalRegressor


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
    if transformers:
        mean = estimator.predict(X)
    elif isinstance(final, BaseIntervalRegressor):
        return final._whole_distribution(inputs)
    elif "return_std" in signature(final.predict).parameters and not isinstance(
        final,
        DummyRegressor,  # whose standard deviation is always zero
    ):
        mean, std = final.predict(inputs, return_std=True)
    else:
        mean = final.predict(inputs)

    mean = np.asarray(mean, dtype=float)
    if mean.shape[1:] == (1,):
        mean = mean[:, 0]
    if not np.isfinite(mean).all():
        raise ValueError(f"{type(final).__name__} predicted NaN or infinity.")
    if std is None:
        return Distribution(_Points(), Distribution.normal(mean, 1.0).params)
    return Distribution.normal(mean, np.reshape(std, mean.shape))
