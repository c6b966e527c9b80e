"""Strategies that treat one trained network as linear in its weights."""

from ._delta import DeltaRegressor
from ._laplace import LaplaceRegressor

__all__ = ["DeltaRegressor", "LaplaceRegressor"]
