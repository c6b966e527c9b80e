"""Finding row numbers among the columns."""

import numpy as np
import pandas as pd

from skpi.inputs import Sample

from ._effects import unexplained

_FEWEST_ROWS = 50
_MOST_STRIDE = 5  # between neighbouring numbers, after other rows were split off


def idle_keys(sample: Sample, numbers: np.ndarray) -> list[int]:
    """Return the columns that number the rows, and along which y shows no pattern.

    New rows have new numbers, at which a network would extrapolate its noise.
    """
    if len(sample) < _FEWEST_ROWS or not np.ptp(sample.y):
        return []
    keys = [j for j, column in enumerate(numbers.T) if _numbers_rows(column)]
    if len(keys) in (0, numbers.shape[1]):
        return []
    errors = unexplained(sample, np.delete(numbers, keys, axis=1))
    ranks = pd.DataFrame(np.hstack([errors, np.abs(errors)])).rank().to_numpy()
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-300)
    return [j for j in keys if not _has_pattern(ranks[np.argsort(numbers[:, j])])]


def _numbers_rows(column: np.ndarray) -> bool:
    dense = len(column) - 1 <= np.ptp(column) <= _MOST_STRIDE * len(column)
    return dense and not (column % 1).any() and pd.Series(column).is_unique


def _has_pattern(series: np.ndarray) -> bool:
    """Tell if standardised series drift, bend, or resemble their neighbours."""
    waves = np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, len(series))))
    sums = np.vstack([np.sqrt(2) * waves @ series, (series[1:] * series[:-1]).sum(0)])
    return bool(np.abs(sums).max() > 3 * np.sqrt(len(series)))
