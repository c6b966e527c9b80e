"""Setting the amount of noise from held-out rows."""

import numpy as np

from ._distribution import Distribution

_MOST_ROWS = 20_000
_LARGEST_MODEL_SHARE = 0.8  # of the width, that disagreement may take up


def fit_spread(
    distribution: Distribution,
    y: np.ndarray,
    weight: np.ndarray | None = None,
    level: float = 0.9,
) -> np.ndarray:
    """Find how much to widen distributions for their intervals to cover `y`.

    Matching coverage agrees with maximum likelihood where the family is right. Unlike
    it, it is not inflated by outliers or heavy tails.

    Parameters
    ----------
    distribution : Distribution
        Predicted for rows that the model was not trained on.
    y : ndarray of shape (n,) or (n, m)
    weight : ndarray of shape (n,), default=None
    level : float, default=0.9
        The confidence level at which to match coverage.

    Returns
    -------
    log_factor : ndarray of shape () or (m,)
        The argument for `Distribution.widen`.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.distributions import Distribution, fit_spread
    >>> y = np.random.default_rng(0).normal(0, 3, size=10_000)
    >>> float(np.exp(fit_spread(Distribution.normal(0 * y, 1), y)).round(1))
    3.0
    """
    family = distribution.family
    if family.n_params == 1:
        return np.zeros(y.shape[1:])
    rows = slice(None, None, -(-len(y) // _MOST_ROWS))
    distribution, y = distribution.take(rows), y[rows]
    shares = np.ones(len(y)) if weight is None else weight[rows]
    shares = shares / shares.sum()
    # As in conformal prediction, the next row counts as one more.
    wanted = min(level * (1 + shares @ shares), 1) - 1e-9
    tail = (1 - level) / 2

    def coverage(log_factor: np.ndarray) -> np.ndarray:
        widened = distribution.widen(log_factor)
        top = widened._mixture_cdf(y)
        if not family.discrete:
            return shares @ ((tail <= top) & (top <= 1 - tail))
        # A count is covered by the share of its probability that lies in the middle.
        bottom = widened._mixture_cdf(y - 1)
        middle = np.clip(top, tail, 1 - tail) - np.clip(bottom, tail, 1 - tail)
        return shares @ (middle / np.maximum(top - bottom, 1e-300))

    # Coverage rises with the spread, but under a log or logit link it falls again
    # once the mass is pressed against the limits. So the search keeps below that.
    low = np.full(y.shape[1:], -20.0)
    high = np.full(y.shape[1:], 20.0)
    if family.link.name != "identity":
        grid = np.arange(-8, 4.1, 0.5)
        covered = np.array([coverage(np.full(y.shape[1:], step)) for step in grid])
        high = np.asarray(grid[np.minimum(covered, wanted).argmax(axis=0)])
        low = high - 0.5
    while (high - low).max() > 1e-4:
        middle = np.asarray((low + high) / 2)
        enough = coverage(middle) >= wanted
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


def fit_shrinkage(
    pooled: Distribution, y: np.ndarray, weight: np.ndarray | None = None
) -> np.ndarray:
    """Find how far to draw pooled models together to leave room for noise.

    Models can disagree by more than their average errs. No amount of noise then gives
    the right coverage.

    Parameters
    ----------
    pooled : Distribution
        From `pool`, for rows that the models were not trained on.
    y : ndarray of shape (n,) or (n, m)
    weight : ndarray of shape (n,), default=None

    Returns
    -------
    factor : ndarray of shape () or (m,)
        At most one.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.distributions import FAMILIES, Distribution, fit_shrinkage, pool
    >>> rng = np.random.default_rng(0)
    >>> draws = Distribution(FAMILIES["normal"], rng.normal(size=(100, 20, 2)))
    >>> float(fit_shrinkage(pool(draws), rng.normal(0, 5, size=100)))
    1.0
    """
    if pooled.uncertainty is None:
        return np.ones(y.shape[1:])
    disagreement = Distribution.normal(pooled.mean(), pooled.band_std())
    enough = np.exp(fit_spread(disagreement, y, weight))
    return np.minimum(1.0, _LARGEST_MODEL_SHARE * enough)
