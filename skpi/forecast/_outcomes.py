"""From continuous quantiles to the values that a series can take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from skpi.distributions import Distribution, Quantiles

from ._model import KNOTS
from ._scale import Support
from ._series import Query

_NODES = special.ndtri((np.arange(200) + 0.5) / 200)[:, None]
_CHUNK_ROWS = 1000
_LINKED_ZERO = -1000.0  # finite, yet exactly zero under a log or a logit link


def as_outcomes(
    raw: Distribution, quantiles: np.ndarray, queries: Sequence[Query], support: Support
) -> Distribution:
    """Give `raw` these quantiles at `KNOTS`: bounded, whole for counts, or closed."""
    floors = [support.floor(query.series.y) for query in queries]
    low = np.repeat(floors, [len(query.steps) for query in queries])
    high = np.full(len(low), support.high)
    if raw.size is not None:
        high = np.minimum(high, raw.size)

    mean, shift = np.empty((2, len(low)))
    for start in range(0, len(low), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        values = Quantiles(KNOTS).from_normal(_NODES, quantiles[rows])
        mean[rows], shift[rows] = _mean(values, low[rows], high[rows], support.whole)
    knots, params = KNOTS, quantiles + shift[:, None]
    if max(floors) > support.low:
        # Bounds hold for all rows, so a series' own is built into its quantiles.
        knots = np.r_[-9, -3.5, KNOTS]
        params = Quantiles(KNOTS).from_normal(knots[:, None], params).T
        params = np.maximum(params, low[:, None] - 0.49 * support.whole)
    family = Quantiles(knots)
    family.discrete = support.whole
    family.size_name = None if raw.size is None else "trials"

    closed = np.concatenate([query.closed for query in queries])
    point = np.where(closed, 0, mean if raw.point is None else raw.point)
    if band := raw.uncertainty:
        loc = point
        if band.link is not None and band.link.name != "identity":
            loc = np.where(closed, _LINKED_ZERO, band.loc)
        band = band._replace(loc=loc, scale=np.where(closed, 0, band.scale))
    return replace(
        raw,
        family=family,
        params=np.where(closed[:, None], 0, params)[:, None],
        uncertainty=band,
        point=point,
        bounds=support[:2],
    )


def _mean(
    values: np.ndarray, low: np.ndarray, high: np.ndarray, whole: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each column, and the shift that keeps it through rounding.

    The quantiles of a small count bend sharply at each half. Straight lines between
    knots cut those corners, which hardly moves the mean, but rounds far too much up.
    """
    shift = np.zeros(len(low))
    if not whole:
        return values.clip(low, high).mean(axis=0), shift
    mean = values.clip(low - 0.5, high + 0.5).mean(axis=0).clip(low, high)
    for step in 0.5 ** np.arange(3, 9):
        rounded = (values + shift).round().clip(low, high).mean(axis=0)
        shift += step * np.sign(mean - rounded)
    return mean, shift
