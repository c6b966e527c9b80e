"""Metrics and scorers for intervals. Importing them does not import torch."""

from ._distribution import crps
from ._intervals import (
    cwc,
    interval_score,
    mid_interval_deviation,
    mpiw,
    msis,
    picp,
    pinafd,
    pinaw,
)
from ._refit import NarrowestCovering
from ._scorer import interval_scorer

__all__ = [
    "NarrowestCovering",
    "crps",
    "cwc",
    "interval_score",
    "interval_scorer",
    "mid_interval_deviation",
    "mpiw",
    "msis",
    "picp",
    "pinafd",
    "pinaw",
]
