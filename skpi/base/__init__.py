"""The contract that every skpi estimator keeps."""

from ._any_estimator import distribution_of, has_spread
from ._regressor import BaseIntervalRegressor

__all__ = ["BaseIntervalRegressor", "distribution_of", "has_spread"]
