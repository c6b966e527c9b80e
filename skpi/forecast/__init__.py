"""Forecasts with intervals that hold at every step."""

from ._backtest import Backtest, backtest
from ._neural import NeuralForecaster
from ._trend import TrendForecaster

__all__ = ["Backtest", "NeuralForecaster", "TrendForecaster", "backtest"]
