"""Setting each net's noise on the rows that it held out."""

import numpy as np

from skpi.distributions import concatenate, fit_spread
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
        rows = nets.held_out[k][:: 1 + len(nets.held_out[k]) // _MOST_ROWS_FOR_SPREAD]
        part = sample.take(rows)
        distribution = nets.select([k]).distribution(part.X)
        spreads.append(fit_spread(distribution, part.y, part.weight, level))
        predicted.append(distribution.widen(spreads[-1]))
        seen.append(rows)
    rows = np.concatenate(seen)
    n_repeats = len(rows) / len(np.unique(rows))
    held_out = concatenate(predicted)
    weight = None if sample.weight is None else sample.weight[rows]
    warn_if_constant(held_out, sample.y[rows], weight, n_repeats)
    warn_if_overdispersed(held_out, sample.y[rows])
    return np.stack(spreads, axis=-1)
