"""Layer 2: ways to learn how uncertain a model is."""

from ._bootstrap import BootstrapRegressor
from ._dropout import DropoutRegressor
from ._ensemble import BaseEnsemble, EnsembleRegressor
from ._held_out import predict_held_out
from ._mean_variance import MeanVarianceRegressor
from ._members import Members, fit_members, fit_one
from ._resampling import split_by_draw, with_rows_as_groups

__all__ = [
    "BaseEnsemble",
    "BootstrapRegressor",
    "DropoutRegressor",
    "EnsembleRegressor",
    "MeanVarianceRegressor",
    "Members",
    "fit_members",
    "fit_one",
    "predict_held_out",
    "split_by_draw",
    "with_rows_as_groups",
]
