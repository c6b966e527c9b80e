"""Running averages that skip gaps and never look ahead."""

import numpy as np
from scipy.signal import lfilter


def running_sum(values: np.ndarray, rate: float) -> np.ndarray:
    """Sum along the first axis, forgetting a share `rate` at each step."""
    return lfilter([1.0], [1.0, rate - 1], values, axis=0)


def smooth(values: np.ndarray, rate: float, period: int = 1) -> np.ndarray:
    """Average each value with those whole periods before it; NaN until there is one.

    A `rate` of one gives the last value seen, and a rate of zero the mean of all.
    """
    if period > 1:
        padding = np.full((-len(values) % period, *values.shape[1:]), np.nan)
        padded = np.concatenate([values, padding])
        cycles = padded.reshape(len(padded) // period, period, *values.shape[1:])
        return smooth(cycles, rate).reshape(padded.shape)[: len(values)]
    seen = ~np.isnan(values)
    steps = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    if seen.all():
        return running_sum(values, rate) / running_sum(np.ones(steps.shape), rate)
    if rate < 1:
        weights = running_sum(seen, rate)
        sums = running_sum(np.where(seen, values, 0), rate)
        values = sums / np.where(seen, weights, np.nan)
    return np.take_along_axis(values, np.maximum.accumulate(seen * steps), axis=0)


def delay(values: np.ndarray, n_steps: int) -> np.ndarray:
    """Return for each step the value `n_steps` before it, or NaN."""
    delayed = np.full(values.shape, np.nan)
    delayed[n_steps:] = values[: max(len(values) - n_steps, 0)]
    return delayed


def typical_change(x: np.ndarray, rate: float) -> np.ndarray:
    """Return the running size of the changes; at first, a fifth of the level."""
    size = smooth(np.abs(x - delay(smooth(x, 1), 1)), rate)
    return np.where(np.isnan(size), 0.2 * np.abs(x[0]), size)


def fill_gaps(x: np.ndarray, season: int) -> np.ndarray:
    """Replace each missing value by a forecast from the values before it."""
    if not np.isnan(x).any():
        return x
    last = smooth(x, 1)
    if season > 1:
        usual = delay(smooth(x, 0.3, season), season)
        seasonal = usual + smooth(x - usual, 0.7)
        last = np.where(np.isnan(seasonal), last, seasonal)
    return np.where(np.isnan(x), last, x)
