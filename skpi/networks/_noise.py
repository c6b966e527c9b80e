"""Setting each net's noise from its errors."""

import numpy as np

from skpi.distributions import Distribution, concatenate, fit_spread
from skpi.inputs import Sample

from ._skill import warn_if_constant, warn_if_overdispersed
from ._trained import TrainedNets

_MOST_ROWS_FOR_SPREAD = 10_000


def fit_spreads(
    nets: TrainedNets, judges: list[int], sample: Sample, level: float = 0.9
) -> np.ndarray:
    """Set the noise of each of the `judges` on the rows that it held out."""
    spreads, predicted, seen = [], [], []
    for k in judges:
        rows = _thinned(nets.held_out[k])
        spread, distribution = _fit_one(nets, k, sample.take(rows), level)
        spreads.append(spread)
        predicted.append(distribution.widen(spreads[-1]))
        seen.append(rows)
    rows = np.concatenate(seen)
    n_repeats = len(rows) / len(np.unique(rows))
    held_out = concatenate(predicted)
    weight = None if sample.weight is None else sample.weight[rows]
    warn_if_constant(held_out, sample.y[rows], weight, n_repeats)
    warn_if_overdispersed(held_out, sample.y[rows])
    return np.stack(spreads, axis=-1)


def training_spread(
    nets: TrainedNets, k: int, sample: Sample, rows: np.ndarray, level: float
) -> np.ndarray:
    """Return the least noise that net k can have: that of its own training rows."""
    return _fit_one(nets, k, sample.take(_thinned(rows)), level)[0]


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // _MOST_ROWS_FOR_SPREAD]


def _fit_one(
    nets: TrainedNets, k: int, part: Sample, level: float
) -> tuple[np.ndarray, Distribution]:
    distribution = nets.select([k]).distribution(part.X)
    return fit_spread(distribution, part.y, part.weight, level), distribution
