"""Sound models and planted faults. Each scenario returns a model and new rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skpi import ConformalRegressor


def linear(rng, n_rows, noise=1.0):
    X = rng.normal(size=(n_rows, 4))
    return X, X @ [1.0, 0.7, -0.5, 0.0] + noise * rng.normal(size=n_rows)


def conformal(X, y, estimator=None):
    estimator = LinearRegression() if estimator is None else estimator
    return ConformalRegressor(estimator, random_state=0).fit(X, y)


def even_noise(rng, n_rows=1000):
    return conformal(*linear(rng, 1000)), *linear(rng, n_rows)


def little_calibration(rng, n_rows=1000):
    return conformal(*linear(rng, 120)), *linear(rng, n_rows)


def heavy_skewed_noise(rng, n_rows=1000):
    X, y = linear(rng, 1000 + n_rows, noise=0)
    y += rng.lognormal(size=len(y))
    return conformal(X[:1000], y[:1000]), X[1000:], y[1000:]


def counts_with_ties(rng, n_rows=1000):
    X = rng.integers(4, size=(1000 + n_rows, 2))
    y = X[:, 0] + rng.poisson(1.0, len(X))
    return conformal(X[:1000], y[:1000]), X[1000:], y[1000:]


def slight_imperfection(rng, n_rows=1000):
    X, y = linear(rng, 1000 + n_rows)
    y += 0.3 * np.sin(3 * X[:, 0])
    y[1000:] += 0.05
    return conformal(X[:1000], y[:1000]), X[1000:], y[1000:]


def repeated_rows(rng, n_rows=1000):
    model, X, y = even_noise(rng, n_rows // 5)
    return model, X.repeat(5, axis=0), y.repeat(5)


def doubled_noise(rng):
    return conformal(*linear(rng, 1000)), *linear(rng, 1000, noise=2)


def drifting_mean(rng):
    model, X, y = even_noise(rng)
    return model, X, y + np.linspace(0, 1.5, 1000)


def drifting_noise(rng):
    return conformal(*linear(rng, 1000)), *linear(rng, 1000, np.linspace(1, 2.5, 1000))


def wrong_slope(rng):
    model, X, y = even_noise(rng)
    return model, X, y + rng.choice([-0.25, 0.25]) * model.predict(X)


def one_wrong_coefficient(rng):
    model, X, y = even_noise(rng)
    return model, X, y + X[:, 1]


def shifted_level(rng):
    model, X, y = even_noise(rng)
    return model, X, y + 0.5


def memorised_rows(rng):
    return conformal(*linear(rng, 1000), KNeighborsRegressor(1)), *linear(rng, 1000)


def missed_curve(rng):
    X, y = linear(rng, 2000)
    y += X[:, 3] ** 2
    return conformal(X[:1000], y[:1000]), X[1000:], y[1000:]


def no_signal(rng):
    X, y = rng.normal(size=(2000, 4)), rng.normal(size=2000)
    return conformal(X[:1000], y[:1000]), X[1000:], y[1000:]


def noisy_category(rng):
    shop = rng.choice(list("abcde"), 2000)
    X, y = linear(rng, 2000, np.where(shop == "d", 2.0, 1.0))
    X = pd.DataFrame(X, columns=list("pqrs")).assign(shop=shop)
    numbers = make_column_transformer(("passthrough", list("pqrs")))
    model = conformal(X[:1000], y[:1000], make_pipeline(numbers, LinearRegression()))
    return model, X[1000:], y[1000:]


def noisy_range(rng):
    model, X, y = even_noise(rng)
    return model, X, y + (X[:, 3] > 1) * np.sqrt(3) * rng.normal(size=1000)


SOUND = [
    even_noise,
    little_calibration,
    heavy_skewed_noise,
    counts_with_ties,
    slight_imperfection,
    repeated_rows,
]
ASPECT_OF_FAULT = {
    doubled_noise: "reliability",
    drifting_mean: "reliability",
    drifting_noise: "reliability",
    noisy_category: "reliability",
    noisy_range: "reliability",
    wrong_slope: "correctness",
    one_wrong_coefficient: "correctness",
    shifted_level: "correctness",
    memorised_rows: "quality",
    missed_curve: "quality",
    no_signal: "quality",
}


@dataclass
class Backtest:
    predictions: pd.DataFrame
    confidence_level: float = 0.9

    def by_step(self):
        raise AssertionError("The diagnostics work from the predictions.")


def exact_backtest(rng, n_origins, horizon=8, step=8, n_series=1, phi=0.9):
    """The true forecasts of AR(1) series that share half of their shocks."""
    n_times = n_origins * step + horizon
    shocks = rng.normal(size=(n_times, 1)) + rng.normal(size=(n_times, n_series))
    values = signal.lfilter([0.5**0.5], [1, -phi], shocks, axis=0)
    origin, ahead, series = np.indices([n_origins, horizon, n_series]).reshape(3, -1)
    origin, ahead, scale = origin * step, ahead + 1, 10.0 ** (series % 4)
    yhat = phi**ahead * values[origin, series]
    half = 1.6449 * np.sqrt(np.cumsum(phi ** (2 * np.arange(horizon))))[ahead - 1]
    columns = {
        "origin": origin,
        "step": ahead,
        "time": origin + ahead,
        "series": series,
        "y": scale * values[origin + ahead, series],
        "yhat": scale * yhat,
        "observed_lower": scale * (yhat - half),
        "observed_upper": scale * (yhat + half),
    }
    return Backtest(pd.DataFrame(columns))
