"""Prediction intervals for neural networks, as a scikit-learn plugin."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `import skpi.metrics` does not import torch.
_PACKAGE_OF = {
    "IntervalRegressor": "default",
    "NeuralRegressor": "networks",
    "QuantileNetRegressor": "networks",
    "LUBERegressor": "networks",
    "RVFLRegressor": "networks",
    "BootstrapRegressor": "strategies",
    "DeltaRegressor": "strategies.linearized",
    "DropoutRegressor": "strategies",
    "EnsembleRegressor": "strategies",
    "LaplaceRegressor": "strategies.linearized",
    "MeanVarianceRegressor": "strategies",
    "ConformalRegressor": "calibration",
    "JackknifePlusRegressor": "calibration",
    "ResidualRegressor": "calibration",
    "NeuralForecaster": "forecast",
    "TrendForecaster": "forecast",
    "backtest": "forecast",
    "cross_val_predict_interval": "wrappers",
    "predict_distribution": "wrappers",
    "predict_interval": "wrappers",
}
_SUBPACKAGES = (
    "datasets",
    "diagnostics",
    "distributions",
    "forecast",
    "metrics",
    "nn",
    "plot",
)

__all__ = sorted(_PACKAGE_OF)


def __getattr__(name: str) -> Any:
    if name in _PACKAGE_OF:
        return getattr(import_module(f"skpi.{_PACKAGE_OF[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"skpi.{name}")
    raise AttributeError(f"module 'skpi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
