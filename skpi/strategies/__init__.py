"""Layer 2: ways to learn how uncertain a model is."""

from ._ensemble import BaseEnsemble, EnsembleRegressor
from ._held_out import predict_held_out
from ._members import Members, fit_members, fit_one

__all__ = [
    "BaseEnsemble",
    "EnsembleRegressor",
    "Members",
    "fit_members",
    "fit_one",
    "predict_held_out",
]
