"""Fitting copies of an estimator on different rows, and predicting with them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skpi.base import distribution_of, has_spread
from skpi.distributions import Distribution, Normal
from skpi.inputs import Sample, Split, next_seed
from skpi.networks import BaseNetwork, TrainedNets, holds_frozen, seeded_clone
from skpi.wrappers import fit_arguments


@dataclass(frozen=True)
class Members:
    """Fitted copies of one estimator.

    Attributes
    ----------
    estimators : list
    nets : TrainedNets or None
        The same models, if they are networks, which then predict in one pass.
    noise : ndarray of shape () or (m,)
        A first guess at the noise, for members that only predict points.
    """

    estimators: list[Any]
    nets: TrainedNets | None
    noise: np.ndarray

    def draws(
        self, X: Any, wanted: np.ndarray | None = None
    ) -> tuple[Distribution, Any]:
        """Predict with the draws of all members, which have equally many each.

        Also returns the model variance that members have beyond their draws. `wanted`,
        of shape (n, K), says which members matter for each row.
        """
        if self.nets is not None:
            return self.nets.distribution(X, wanted).within(
                *self.estimators[0].bounds_
            ), 0.0
        each = [distribution_of(estimator, X) for estimator in self.estimators]
        first = each[0]
        if any(type(one.family) is not type(first.family) for one in each):
            raise ValueError(
                "The members predict different families, which do not mix."
            )
        params = np.concatenate([one.params for one in each], axis=-2)
        weights = None
        if first.weights is not None:
            shares = [one.weights for one in each if one.weights is not None]
            weights = np.concatenate(shares, axis=-1) / len(each)
        draws = Distribution(
            first.family, params, first.size, weights, bounds=first.bounds
        )
        if not has_spread(first):
            draws = replace(draws, family=Normal()).widen(np.log(self.noise))
        if first.uncertainty is None or first.n_draws > 1:
            return draws, 0.0
        scales = [one.uncertainty.scale for one in each if one.uncertainty]
        return draws, np.mean(np.square(scales), axis=0)


def fit_one(estimator: Any, sample: Sample, seed: int, override: bool = False) -> Any:
    """Fit a seeded clone on all of `sample`, with its weights and groups."""
    arguments = fit_arguments(estimator, sample.weight, sample.groups)
    return seeded_clone(estimator, seed, override).fit(sample.X, sample.y, **arguments)


def fit_members(
    estimator: Any,
    sample: Sample,
    plans: Sequence[Split | np.ndarray],
    rng: np.random.Generator,
    n_jobs: int | None = None,
    verbose: int = 0,
    reseed: bool = True,
) -> Members:
    """Fit a copy for each plan; networks train together.

    A plan is the rows that a copy may see, or a `Split`, whose held-out rows a network
    may also use to stop early and to set its noise. Without `reseed`, an estimator that
    is no network keeps any `random_state` that it has.
    """
    if holds_frozen(estimator):
        raise ValueError(
            "A frozen model cannot be refitted on folds or resamples. Unfreeze it, or "
            "calibrate it as it is with ConformalRegressor and its default cv."
        )
    noise = np.maximum(sample.y.std(axis=0), 1e-30)
    if isinstance(estimator, BaseNetwork):
        nets = estimator.train_copies(sample, plans, rng, n_jobs, verbose)
        estimators = [clone(estimator) for _ in plans]
        for k, member in enumerate(estimators):
            member._begin_fit(sample.X, sample.y)
            member.trained_ = nets.select([k])
        return Members(estimators, nets, noise)

    rows = [plan.train if isinstance(plan, Split) else plan for plan in plans]
    seeds = [next_seed(rng) for _ in plans]
    jobs = (
        delayed(fit_one)(estimator, sample.take(part), seed, override=reseed)
        for part, seed in zip(rows, seeds, strict=True)
    )
    fitted = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    return Members(
        list(tqdm(fitted, "models", len(plans), disable=not verbose)), None, noise
    )
