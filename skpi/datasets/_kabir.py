"""The ten synthetic data sets of Kabir et al. (2023)."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_scalar

from skpi.inputs import check_choice, make_rng, next_seed

_SUBSETS = ("train", "validation", "test")
_N_FEATURES = {1: 1, 2: 2, 3: 3, 4: 3, 5: 3, 6: 1, 7: 1, 8: 1, 9: 1, 10: 1}
_RANDOM_INPUT_LIMITS = {3: [2 * np.pi] * 3, 4: [10, 1, 2 * np.pi], 5: [3.0, 5, 2]}


def make_kabir(
    k: int,
    subset: str = "train",
    *,
    n_samples: int | None = None,
    quantiles: Any = None,
    random_state: Any = None,
) -> tuple[np.ndarray, ...]:
    """Generate one of the ten data sets of Kabir et al. (2023).

    ==  ========  ================================================================
    k   Features  Difficulty
    ==  ========  ================================================================
    1   1         None: a sine with even noise
    2   2         Noise whose size and sign follow the second feature
    3   3         The same with random inputs, one of them irrelevant
    4   3         Skewed noise that grows with the mean
    5   3         Skewed noise that switches on and off
    6   1         Training rows that crowd at one end
    7   1         Training rows that thin out in the middle
    8   1         Thirteen periods of a cosine
    9   1         A gap in the training rows
    10  1         Test rows beyond the training rows
    ==  ========  ================================================================

    Inputs lie on a grid, in order, except in sets 3 to 5.

    Parameters
    ----------
    k : int
        Which set, from 1 to 10.
    subset : {"train", "validation", "test"}, default="train"
        The subsets are independent, even for one `random_state`.
    n_samples : int, default=None
        None is the published size: 5000 rows to train and 2000 otherwise, or 200 in
        sets 9 and 10.
    quantiles : float or list of q floats, default=None
        The probabilities at which to return the true quantiles too.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    true_quantiles : ndarray of shape (n_samples,) or (n_samples, q)
        Only if `quantiles` is given.

    See Also
    --------
    kabir_quantiles : The true quantiles at any rows.

    Examples
    --------
    >>> from skpi.datasets import make_kabir
    >>> from skpi.metrics import picp
    >>> X, y, oracle = make_kabir(4, quantiles=[0.05, 0.95], random_state=0)
    >>> X.shape, round(picp(y, oracle), 1)
    ((5000, 3), 0.9)
    """
    check_choice("k", k, _N_FEATURES)
    check_choice("subset", subset, _SUBSETS)
    if n_samples is None:
        n_samples = 200 if k >= 9 else 5000 if subset == "train" else 2000
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    rng = make_rng([next_seed(make_rng(random_state)), _SUBSETS.index(subset)])
    X = _inputs(k, subset, n_samples, rng)
    y = _target(k, X.T, rng.random(n_samples))
    return (X, y) if quantiles is None else (X, y, kabir_quantiles(k, X, quantiles))


def kabir_quantiles(k: int, X: Any, quantiles: Any) -> np.ndarray:
    """Return the true quantiles of y in one of the sets of `make_kabir`.

    Parameters
    ----------
    k : int
        Which set, from 1 to 10.
    X : array-like of shape (n, n_features)
    quantiles : float or list of q floats
        Probabilities from 0 to 1. Two of them give an interval for `skpi.metrics`.

    Returns
    -------
    ndarray of shape (n,) or (n, q)

    Examples
    --------
    >>> from skpi.datasets import kabir_quantiles
    >>> kabir_quantiles(1, [[0.0]], [0.05, 0.95])
    array([[-0.045,  0.045]])
    """
    check_choice("k", k, _N_FEATURES)
    X = check_array(X, dtype=np.float64)
    if X.shape[1] != _N_FEATURES[k]:
        raise ValueError(
            f"Set {k} has {_N_FEATURES[k]} feature(s), but X has {X.shape[1]}."
        )
    q = np.asarray(quantiles, dtype=float)
    if q.ndim > 1 or not ((q >= 0) & (q <= 1)).all():
        raise ValueError(f"quantiles must lie between 0 and 1, got {quantiles!r}.")
    columns = X.T[..., None]
    # y is monotone in the uniform noise, but in sets 2 and 3 it may fall.
    falls = _target(k, columns, 1.0) < _target(k, columns, 0.0)
    values = _target(k, columns, np.where(falls, 1 - q, q))
    return values if q.ndim else values[:, 0]


def _inputs(k: int, subset: str, n: int, rng: np.random.Generator) -> np.ndarray:
    if k in _RANDOM_INPUT_LIMITS:
        return rng.random((n, 3)) * _RANDOM_INPUT_LIMITS[k]
    unit = np.arange(n)[:, None] / n
    centred = 2 * unit - 1
    match k, subset:
        case 1, _:
            return 2 * np.pi * unit
        case 2, _:
            return 2 * np.pi * unit * [1, 2.5]
        case 6, _:
            return unit**5 if subset == "train" else unit
        case 7, "train":
            return np.sign(centred) * np.abs(centred) ** (2 / 3)
        case 8, _:
            return 5 * centred
        case 9, "train":
            return 0.9 * centred + np.where(centred < 0, -0.1, 0.1)
        case 10, "train" | "validation":
            return 0.9 * centred
    return centred


def _target(k: int, x: np.ndarray, u: Any) -> np.ndarray:
    """Return y for the columns `x`, and noise `u` that is uniform on (0, 1)."""
    match k:
        case 1:
            return np.sin(2 * x[0]) + 0.1 * (u - 0.5)
        case 2 | 3:
            return np.sin(2 * x[0]) + 0.5 * u * np.sin(2 * x[1] + np.pi / 4)
        case 4:
            return x[0] * (10 - x[0]) * (1 + 3 * u**2 * x[1] * (1 - x[1]))
        case 5:
            return np.abs(x[0] - x[0].round()) + 4 * u**2 * (x[1] > x[1].round())
    return np.cos(8 * x[0]) + (0.5 if k in (6, 7) else 0.2) * (u - 0.5)
