"""Correcting each step's intervals, and joining the steps into paths."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from skpi.distributions import Distribution

from ._model import KNOTS
from ._origins import Errors
from ._outcomes import as_outcomes
from ._scale import Support
from ._series import Query

_UPPER = KNOTS[KNOTS > 0]
_LEVELS = 2 * special.ndtr(_UPPER) - 1
_CREDIT_TO_NARROW = 15.0  # a quiet spell must not pass for a good model
_SPELL = 0.25  # the log factor by which a calm or a stormy spell can move all errors


class Calibration:
    """What the errors from rolling origins say about future ones.

    The size of the errors is measured for each step, and their shape on all steps
    together. Errors from neighbouring origins overlap, so a short series has few
    independent ones; each estimate then leans on the coarser one behind it.

    Parameters
    ----------
    errors : Errors
    lengths : ndarray of shape (n_series,)
        How long each series is by now.
    memory : int
        The steps for which an error counts in full. It then halves in as many again.
    credit : float
        The number of independent errors that the model's own spread counts for.
    """

    def __init__(
        self, errors: Errors, lengths: np.ndarray, memory: int, credit: float
    ) -> None:
        self.errors, self.memory, self.credit = errors, memory, credit
        ages = (lengths[errors.series] - errors.origins) / memory
        self.weight = errors.weight * 0.5 ** np.clip(ages - 1, 0, 50)[:, None]
        self.seen = ~np.isnan(errors.scores)
        self.margins = self._margins()

    def apply(
        self, raw: Distribution, queries: Sequence[Query], support: Support
    ) -> Distribution:
        """Return calibrated distributions, of whole numbers for counts."""
        steps = np.concatenate([query.steps for query in queries])
        margins = self.margins[np.minimum(steps, len(self.margins)) - 1]
        scores = np.hstack([-margins[:, ::-1], np.zeros((len(steps), 1)), margins])
        return as_outcomes(raw, raw.from_normal(scores.T).T, queries, support)

    def draw_scores(
        self, steps: np.ndarray, n_paths: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return normal scores (n_paths, n) that move together as errors did."""
        horizon = len(self.margins)
        scores = rng.standard_normal((n_paths, horizon)) @ self._mixing.T
        # A series that ended early is asked for later steps than were calibrated.
        return scores[:, np.maximum(steps - 1 - max(steps.max() - horizon, 0), 0)]

    @cached_property
    def _n_independent(self) -> float:
        """Roughly how many independent errors would say as much about their size."""
        if not self.seen.any():
            return 0.0
        overlap = np.mean(np.nan_to_num(self._observed_correlation) ** 2)
        n_steps = self.seen.shape[1]
        return self.errors.n_outcomes(self.weight) / max(overlap * n_steps, 1)

    def _margins(self) -> np.ndarray:
        """Return the normal scores that stand in for `_UPPER` at each step."""
        sizes, weight = np.abs(self.errors.scores), self.weight
        if not self.seen.any():
            return np.tile(_UPPER, (sizes.shape[1], 1))
        n = self._n_independent
        factors = self._step_factors(sizes, n)
        found = _quantiles((sizes / factors)[self.seen], weight[self.seen], _LEVELS)
        ratios = np.log(np.maximum(found / _UPPER, 1e-6))
        ratios -= np.clip(ratios, -_SPELL, _SPELL) * self._share_of_luck()
        overall = np.average(ratios, weights=_LEVELS**2 * (1 - _LEVELS) ** 0.5)
        # A tail is believed as far as errors have reached into it.
        n_beyond = n * (1 - _LEVELS)
        shape = (ratios - overall) * n_beyond / (n_beyond + 1)
        # The model's own spread counts too, unless the errors clearly contradict it.
        credit = self.credit if overall > 0 else max(self.credit, _CREDIT_TO_NARROW)
        credit /= 1 + (n * overall**2 / 3) ** 2
        overall *= n / (n + credit)
        # As in Student's t, an estimated spread fattens the tails.
        unsure = 1 + (1 + _UPPER**2) * n / (4 * (n + credit) ** 2)
        margins = np.maximum.accumulate(_UPPER * unsure * np.exp(overall + shape))
        return factors[:, None] * margins

    def _share_of_luck(self) -> float:
        """Return how far a modest miss may be due to the times, which series share."""
        origins = pd.Series(self.errors.origins).groupby(self.errors.series)
        span = (origins.max() - origins.min()).max() + 1
        n_horizons = span / self.seen.shape[1]
        return self.credit / (self.credit + 7 * n_horizons)

    def _step_factors(self, sizes: np.ndarray, n_independent: float) -> np.ndarray:
        levels = np.array([0.7, 0.8, 0.9, 0.95])
        weight, counts = self.weight, self.seen.sum(axis=0)
        logs = np.zeros(len(counts))
        for step in np.flatnonzero(counts):
            rows = self.seen[:, step]
            found = _quantiles(sizes[rows, step], weight[rows, step], levels)
            logs[step] = np.log(np.maximum(found, 1e-6)).mean()
        logs -= np.average(logs, weights=counts)
        # Steps share their evidence, unless one departs by more than chance would.
        places = np.log(np.arange(len(counts)) + 1)
        kernel = counts * np.exp(-np.abs(places[:, None] - places) / 0.6)
        centred = places - np.average(places, weights=counts)
        line = centred * ((counts * centred) @ logs) / (counts @ centred**2 + 1e-9)
        shared = line + kernel @ (logs - line) / kernel.sum(axis=1)
        shared *= n_independent / (n_independent + 15)
        # Errors at step h overlap with those from the next h origins.
        n_apart = self.errors.n_outcomes(self.weight) / np.exp(places)
        chance = 1.5**2 / (np.minimum(counts, n_apart) + 1e-9)
        own = 1 - chance / np.maximum((logs - shared) ** 2, chance)
        return np.exp(shared + own * (logs - shared))

    @cached_property
    def _observed_correlation(self) -> np.ndarray:
        """The rank correlation between steps; NaN where there are no scores."""
        counts = self.seen.sum(axis=0)
        ranks = np.abs(self.errors.scores).argsort(axis=0).argsort(axis=0)
        # Ranking sizes keeps a bias that all steps share, as a total would.
        sizes = special.ndtri(0.5 + np.minimum((ranks + 1) / (counts + 1), 0.9999) / 2)
        scores = np.where(self.seen, np.sign(self.errors.scores) * sizes, 0)
        squares = (scores**2).T @ self.seen
        with np.errstate(invalid="ignore"):
            return scores.T @ scores / np.sqrt(squares * squares.T)

    @cached_property
    def _mixing(self) -> np.ndarray:
        """A square root of the correlation between the steps."""
        observed, n_pairs = self._observed_correlation, self.seen.T @ (self.seen * 1.0)
        smooth = _smooth_correlation(np.nan_to_num(observed), n_pairs)
        n = n_pairs * self._n_independent / max(n_pairs.max(), self._n_independent, 1)
        correlation = smooth + n / (n + 200) * np.nan_to_num(observed - smooth)
        values, vectors = np.linalg.eigh(correlation)
        root = vectors * np.sqrt(np.maximum(values, 1e-9))
        return root / np.linalg.norm(root, axis=1, keepdims=True)


def _quantiles(
    values: np.ndarray, weight: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    order = values.argsort()
    shares = weight[order] / weight.sum()
    # As in conformal prediction, the next error counts as one more.
    return np.interp(levels * (1 + shares @ shares), shares.cumsum(), values[order])


def _smooth_correlation(observed: np.ndarray, n_pairs: np.ndarray) -> np.ndarray:
    """Fit a blend of a random walk, a fading memory and white noise."""
    steps = np.arange(1, len(observed) + 1)
    apart = np.abs(steps[:, None] - steps)
    ratio = np.minimum.outer(steps, steps) / np.maximum.outer(steps, steps)
    weight, best, least = n_pairs * (apart > 0), np.eye(len(steps)), np.inf
    for growth, fading in product(
        [0, 0.1, 0.25, 0.5, 0.8], 1 - np.r_[0, 2.0 ** -np.arange(1, 8)]
    ):
        shape = ratio**growth * fading**apart
        share = np.sum(weight * shape * observed) / (np.sum(weight * shape**2) + 1e-9)
        fitted = np.where(apart > 0, np.clip(share, 0, 1) * shape, 1)
        if (loss := np.sum(weight * (observed - fitted) ** 2)) < least:
            best, least = fitted, loss
    return best
