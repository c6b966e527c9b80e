"""Generated tables with the faults of real ones, whose true quantiles are known.

Each problem maps a generator and a number of rows to a frame and to a function from
probabilities to each row's quantile. The truth itself does not depend on the generator.
"""

import numpy as np
import pandas as pd
from scipy import stats


def _normal_table(rng, n_rows, n_columns):
    X = rng.normal(size=(n_rows, n_columns))
    return X, pd.DataFrame(X, columns=[f"x{j}" for j in range(n_columns)])


def _signal(X):
    return X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3] + (X[:, 4] > 0.5)


def weak_signal(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 10)
    return frame, stats.norm(0.25 * _signal(X), 1).ppf


def irrelevant_columns(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 60)
    return frame, stats.norm(_signal(X), 0.5).ppf


def many_levels(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 3)
    effects = np.random.default_rng(0).normal(size=200)
    popularity = 1 / np.arange(10, 210)
    shop = rng.choice(200, n_rows, p=popularity / popularity.sum())
    region = rng.integers(5, size=n_rows)
    frame["shop"] = [f"shop {code}" for code in shop]
    frame["region"] = [f"region {code}" for code in region]
    return frame, stats.norm(X[:, 0] + effects[shop], 0.3 + 0.15 * region).ppf


def missing_values(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 6)
    missing = rng.random(X.shape) < 0.2
    slopes = np.array([1.5, 1.0, -0.5, 0.3, 0.0, 0.0])
    spread = np.sqrt(0.4**2 + missing @ slopes**2)
    return frame.mask(missing), stats.norm((X * ~missing) @ slopes, spread).ppf


def skewed(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 8)
    return np.exp(frame), stats.lognorm(0.5, scale=np.exp(0.6 * _signal(X))).ppf


def zero_heavy(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 8)
    zero = 1 / (1 + np.exp(1.5 * X[:, 0] - 0.5))
    amount = stats.gamma(2, scale=np.exp(0.5 * X[:, 1]))
    return frame, lambda q: amount.ppf(np.maximum(q - zero, 0) / (1 - zero))


def counts(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 8)
    return frame, stats.nbinom(5, 5 / (5 + np.exp(1 + 0.5 * _signal(X)))).ppf


def heavy_tails(rng, n_rows):
    X, frame = _normal_table(rng, n_rows, 8)
    return frame, stats.t(2.5, _signal(X), 0.3 * np.exp(0.5 * X[:, 5])).ppf


PROBLEMS = {
    problem.__name__: problem
    for problem in (
        weak_signal,
        irrelevant_columns,
        many_levels,
        missing_values,
        skewed,
        zero_heavy,
        counts,
        heavy_tails,
    )
}


def draw(name, n_rows, rng):
    """Return a frame, its targets, and its quantile function."""
    frame, quantile = PROBLEMS[name](rng, n_rows)
    return frame, quantile(rng.random(n_rows)), quantile
