"""Ensembles: members that differ in their start and in their rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_scalar

from skpi.base import BaseIntervalRegressor
from skpi.distributions import (
    Distribution,
    Quantiles,
    concatenate,
    fit_shrinkage,
    fit_spread,
    pool,
)
from skpi.inputs import Sample, Split, draw_splits, row_chunks
from skpi.networks import as_estimator, inherit_tags, is_network

from ._members import Members, fit_members

_MOST_OOB_ROWS = 50_000


class BaseEnsemble(BaseIntervalRegressor):
    """The base of ensembles. A subclass says in `_plans` which rows a member gets."""

    estimator: Any
    n_estimators: int
    n_jobs: int | None
    verbose: int

    _keeps_held_out = True  # in `oob_rows_` and `oob_distribution_`
    _band_factor = 1.0  # from the spread of the members to the error of their mean

    def _plans(self, sample: Sample, rng: np.random.Generator) -> list[Split]:
        raise NotImplementedError

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        return self.members_.estimators

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), self.estimator)

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        plans = self._plans(sample, rng)
        self.members_: Members = fit_members(
            as_estimator(self.estimator), sample, plans, rng, self.n_jobs, self.verbose
        )
        nets = self.members_.nets
        if nets is not None and isinstance(nets.objective.family, Quantiles):
            self.members_ = replace(self.members_, nets=nets.as_trained())
        self._fit_noise(sample, [plan.held_out for plan in plans], rng)

    def _fit_noise(
        self, sample: Sample, held_out: list[np.ndarray], rng: np.random.Generator
    ) -> None:
        """Set the noise so that noise and disagreement together cover held-out rows.

        A member's own noise already includes its model error, which would count twice.
        """
        unseen = np.zeros((len(sample), len(held_out)), dtype=bool)
        for member, rows in enumerate(held_out):
            unseen[rows, member] = True
        rows = np.flatnonzero(unseen.any(axis=1))
        if len(rows) > _MOST_OOB_ROWS:
            rows = np.sort(rng.choice(rows, _MOST_OOB_ROWS, replace=False))
        part = sample.take(rows)
        self.shrinkage_ = np.ones(sample.y.shape[1:])
        predicted = self._pool_unseen(part.X, unseen[rows])
        self.shrinkage_ = fit_shrinkage(predicted, part.y, part.weight)
        if (self.shrinkage_ < 1).any():
            predicted = self._pool_unseen(part.X, unseen[rows])
        self.spread_ = fit_spread(predicted, part.y, part.weight)
        self.oob_rows_ = sample.given_positions(rows)
        self.oob_distribution_ = self._finish(predicted)

    def _pool_unseen(self, X: Any, unseen: np.ndarray) -> Distribution:
        """Predict each row with those members that were not trained on it."""
        chunks = row_chunks(X)
        return concatenate(
            [self._pool_chunk(part, unseen[rows]) for rows, part in chunks]
        )

    def _pool_chunk(self, X: Any, unseen: np.ndarray) -> Distribution:
        draws, inner_variance = self.members_.draws(X, unseen)
        n_all = unseen.shape[1]
        per_row = (len(unseen), *[1] * (len(draws.shape) - 1))
        weights = np.repeat(unseen, draws.n_draws // n_all, axis=1).reshape(
            *per_row, -1
        )
        if draws.weights is not None:
            weights = weights * draws.weights
        weights = weights / weights.sum(axis=-1, keepdims=True)
        weights = np.broadcast_to(weights, draws.params.shape[:-1])
        # A few members disagree less than all, and their average errs more. Stretching
        # their disagreement to make up for both lets the noise carry over.
        few = np.maximum(unseen.sum(axis=1), 2).reshape(per_row)
        stretch = np.sqrt((1 - 2 / max(n_all, 2) + 1 / few) / (1 - 1 / few))
        return pool(
            replace(draws, weights=weights), inner_variance, stretch * self.shrinkage_
        )

    def _distribution(self, X: Any) -> Distribution:
        return self._finish(pool(*self.members_.draws(X), self.shrinkage_))

    def _finish(self, pooled: Distribution) -> Distribution:
        if known := pooled.uncertainty:
            known = known._replace(scale=self._band_factor * known.scale)
        return replace(pooled.widen(self.spread_), uncertainty=known)


class EnsembleRegressor(BaseEnsemble):
    """A deep ensemble whose members each hold out a fold.

    Networks are trained side by side, and each stops early on its own fold. The
    members' disagreement gives the band for the expected value. The noise is set on the
    held-out rows, which ``ConformalRegressor(..., cv="oob")`` can use again.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        None is a `NeuralRegressor` on the built-in net. Any regressor or Pipeline
        works.
    n_estimators : int, default=10
    cv : int, float or splitter, default=5
        The folds, or the random share of rows, that members hold out. Splits are drawn
        anew until each member has one.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    n_jobs : int, default=None
        For members that cannot be trained side by side.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    oob_rows_ : ndarray of shape (n_oob,)
        The positions of up to 50,000 rows that some member held out.
    oob_distribution_ : Distribution
        The prediction for each of them by those members alone.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import EnsembleRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = EnsembleRegressor(n_estimators=5, random_state=0).fit(X, y)
    >>> y_pred, band = model.predict(X[:3], return_interval=True, kind="confidence")
    >>> band.shape
    (3, 2)
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        cv: Any = 5,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.cv = cv
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _plans(self, sample: Sample, rng: np.random.Generator) -> list[Split]:
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        plans: list[Split] = []
        while len(plans) < self.n_estimators:
            plans += draw_splits(cv, sample, rng)
        # Members share most rows, so they differ less than fits on new samples would:
        # by this ratio in variance, as in the jackknife. For networks, about half of
        # the difference comes from the start instead, and that averages out.
        ratio = np.mean([len(train) / len(held_out) for train, held_out in plans])
        if is_network(self.estimator):
            ratio /= 2
        self._band_factor = math.sqrt(max(float(ratio), 1))
        return plans[: self.n_estimators]
