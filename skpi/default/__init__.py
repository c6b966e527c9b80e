"""The default estimator, composed from the three layers."""

from ._encoder import TableEncoder
from ._regressor import IntervalRegressor

__all__ = ["IntervalRegressor", "TableEncoder"]
