"""The default estimator, composed from the three layers."""

from ._regressor import IntervalRegressor

__all__ = ["IntervalRegressor"]
