"""Layer 1: skorch nets made into sound estimators."""

from ._base import BaseNetwork
from ._neural import NeuralRegressor
from ._quantile import QuantileNetRegressor
from ._trained import TrainedNets
from ._wrapping import as_estimator, inherit_tags, is_frozen, seeded_clone

__all__ = [
    "BaseNetwork",
    "NeuralRegressor",
    "QuantileNetRegressor",
    "TrainedNets",
    "as_estimator",
    "inherit_tags",
    "is_frozen",
    "seeded_clone",
]
