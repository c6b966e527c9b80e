"""Quantiles of a mixture, found from its distribution function."""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

# Takes flat outcomes and the flat positions that they belong to.
Cdf = Callable[[np.ndarray, np.ndarray], np.ndarray]


def invert_cdf(
    cdf: Cdf,
    q: np.ndarray,
    mean: np.ndarray,
    std: np.ndarray,
    support: tuple[float, float],
    discrete: bool,
) -> np.ndarray:
    """Return, for flat arrays, the least outcome at which `cdf` reaches `q`."""
    inner = np.clip(q, 1e-13, 1 - 1e-13)
    # Cantelli's inequality brackets the quantiles of any distribution.
    odds = np.sqrt(inner / (1 - inner))
    low = np.maximum(mean - 1.01 * std / odds, support[0])
    high = np.minimum(mean + 1.01 * std * odds, support[1])
    search = _bisect_counts if discrete else _find_roots
    found = search(cdf, inner, low, high)
    return np.where(q == 0, support[0], np.where(q == 1, support[1], found))


def _bisect_counts(
    cdf: Cdf, q: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    low, high = np.floor(low), np.ceil(high)
    while True:
        middle = np.floor((low + high) / 2)
        # Past 2**53 whole numbers run out, and `middle` stops moving.
        todo = np.flatnonzero((middle < high) & (middle + 1 > low))
        if not len(todo):
            return high
        reached = cdf(middle[todo], todo) >= q[todo]
        high[todo[reached]] = middle[todo[reached]]
        low[todo[~reached]] = middle[todo[~reached]] + 1


def _find_roots(
    cdf: Cdf, q: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    # Normal scores are nearly linear in the outcome, so few steps are needed.
    def gap(y: np.ndarray, positions: np.ndarray, z: np.ndarray) -> np.ndarray:
        return special.ndtri(np.clip(cdf(y, positions), 1e-16, 1 - 1e-16)) - z

    result = find_root(
        gap,
        (low, high),
        args=(np.arange(len(q)), special.ndtri(q)),
        tolerances={"fatol": 1e-10},
        maxiter=200,
    )
    # A bracket too narrow for float64 to resolve is itself the answer.
    return np.where(np.isnan(result.x), (low + high) / 2, result.x)
