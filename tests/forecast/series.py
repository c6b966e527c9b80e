"""Series and quick forecasters that the forecasting tests share."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

from skpi import NeuralForecaster, TrendForecaster

OBSERVED = ["observed_lower", "observed_upper"]
every_kind = pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])


def linear(horizon=6, **params):
    return NeuralForecaster(Ridge(), horizon, **{"random_state": 0, **params})


def quick(kind, horizon=6, **params):
    if kind == "trend":
        return TrendForecaster(horizon, **{"random_state": 0, **params})
    return linear(horizon, strategy=kind, **params)


def ar1(n, phi, seed=0):
    return lfilter([1], [1, -phi], np.random.default_rng(seed).normal(size=n))


def seasonal(n, period=12, seed=0, noise=1.0):
    steps = np.arange(n)
    errors = noise * np.random.default_rng(seed).normal(size=n)
    return 50 + 0.05 * steps + 8 * np.sin(2 * np.pi * steps / period) + errors


def stacked(series):
    """Return X and y for a dict of series that all start at step zero."""
    X = pd.concat(
        [pd.DataFrame({"t": range(len(y)), "id": name}) for name, y in series.items()],
        ignore_index=True,
    )
    return X, np.concatenate(list(series.values()))


def widths(frame):
    return (frame["observed_upper"] - frame["observed_lower"]).to_numpy()


def covered(frame):
    return frame["y"].between(frame["observed_lower"], frame["observed_upper"])
