"""Layer 3: intervals corrected by errors on held-out rows."""

from ._conformal import ConformalRegressor
from ._jackknife import JackknifePlusRegressor
from ._residual import ResidualRegressor

__all__ = ["ConformalRegressor", "JackknifePlusRegressor", "ResidualRegressor"]
