"""Layer 1: skorch nets made into sound estimators."""

from ._base import BaseNetwork
from ._lube import LUBERegressor
from ._neural import NeuralRegressor
from ._quantile import QuantileNetRegressor
from ._rvfl import RVFLRegressor
from ._trained import TrainedNets
from ._wrapping import (
    as_estimator,
    holds_frozen,
    inherit_tags,
    is_frozen,
    is_network,
    seeded_clone,
)

__all__ = [
    "BaseNetwork",
    "LUBERegressor",
    "NeuralRegressor",
    "QuantileNetRegressor",
    "RVFLRegressor",
    "TrainedNets",
    "as_estimator",
    "holds_frozen",
    "inherit_tags",
    "is_frozen",
    "is_network",
    "seeded_clone",
]
