"""Forecasts with intervals that hold at every step."""

from ._backtest import Backtest, backtest
from ._neural import NeuralForecaster

__all__ = ["Backtest", "NeuralForecaster", "backtest"]
