"""Metrics of whole distributions."""

from typing import Any

import numpy as np
from scipy import special

from skpi.inputs import check_weights

from ._checked import check_targets

# Quantiles are taken evenly in the normal score, where they are nearly linear.
_SCORES = np.linspace(-5, 5, 201)
_BLOCK = 2_000_000


def crps(y_true: Any, distribution: Any, *, sample_weight: Any = None) -> float:
    """Continuous ranked probability score: the pinball loss summed over all levels.

    It is integrated over 201 quantiles, which is accurate to about 0.1%.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, m)
    distribution : Distribution
        From `predict_distribution`, or a frozen `scipy.stats` distribution.
    sample_weight : array-like of shape (n,), default=None

    Returns
    -------
    float
        In the units of y, averaged over the outputs.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from skpi.metrics import crps
    >>> round(crps([0.0], norm([0.0], [1.0])), 3)
    0.234
    """
    y = check_targets(y_true)
    shape = np.shape(distribution.mean()) or y.shape
    if shape != y.shape and (*shape, 1) != y.shape:
        raise ValueError(
            f"y_true has shape {y.shape}, but the distribution has {shape}."
        )
    y = y.reshape(shape)
    density = np.exp(-(_SCORES**2) / 2)
    total = np.zeros(shape)
    n_blocks = min(1 + y.size * len(_SCORES) // _BLOCK, len(_SCORES))
    for block in np.array_split(np.arange(len(_SCORES)), n_blocks):
        q = special.ndtr(_SCORES[block]).reshape(-1, *[1] * y.ndim)
        errors = y - distribution.ppf(q)
        total += np.tensordot(density[block], errors * (q - (errors < 0)), axes=1)
    weight = check_weights(sample_weight, len(y))
    return float(2 * np.average(total, axis=0, weights=weight).mean() / density.sum())
