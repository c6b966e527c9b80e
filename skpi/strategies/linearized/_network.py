"""Finding and fitting the network inside the `estimator` of a linearised strategy."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags
from torch import Tensor, nn

from skpi.inputs import Sample, hold_out, next_seed
from skpi.networks import NeuralRegressor, as_estimator, is_frozen
from skpi.strategies import fit_one
from skpi.wrappers import final_estimator, unwrap


def as_network(estimator: Any, owner: str) -> tuple[Any, NeuralRegressor]:
    """Return an estimator that ends in a `NeuralRegressor`, and that regressor."""
    if isinstance(estimator, FrozenEstimator):
        inner = estimator.estimator
        if isinstance(inner, Pipeline):
            # Frozen step by step, so that a trained net at its end can be wrapped.
            steps = [inner[:-1], inner[-1]] if len(inner) > 1 else [inner[-1]]
            estimator = make_pipeline(*map(FrozenEstimator, steps))
    network = estimator = as_estimator(estimator)
    while isinstance(network, Pipeline | FrozenEstimator):
        network = network[-1] if isinstance(network, Pipeline) else network.estimator
    if not isinstance(network, NeuralRegressor):
        raise TypeError(
            f"{owner} needs the gradients of one network: a skorch net, a torch module, "
            "None, a NeuralRegressor, or a Pipeline that ends in one. Got "
            f"{type(network).__name__}, for which BootstrapRegressor or "
            "ConformalRegressor would work."
        )
    return estimator, network


def untrained_module(
    estimator: Any, network: NeuralRegressor, sample: Sample
) -> tuple[nn.Module, Tensor]:
    """Return a module of the size that training would give, and example rows."""
    while isinstance(estimator, Pipeline):
        if len(estimator) > 1:
            X = clone(estimator[:-1]).fit_transform(sample.X, sample.y)
            sample = replace(sample, X=X)
        estimator = estimator[-1]
    return network.untrained_module(sample)


def fit_network(
    estimator: Any, sample: Sample, rng: np.random.Generator
) -> tuple[Any, Sample, Sample | None]:
    """Fit; also return the rows trained on and any held out, as the network gets them."""
    unseen = None
    if is_frozen(estimator):
        # A copy, so that refitting the user's model cannot change this one.
        estimator = copy.deepcopy(estimator)
    elif _has_supervised_step(estimator):
        # Such a step also learns from the rows that the network holds out.
        sample, unseen = map(sample.take, hold_out(0.2, sample, rng))
    if not isinstance(estimator, FrozenEstimator):
        given = sample
        if is_frozen(estimator):
            given = replace(sample, weight=None, groups=None)
        estimator = fit_one(estimator, given, next_seed(rng))

    held_out = final_estimator(estimator).trained_.held_out[0]
    if len(held_out) and not is_frozen(estimator):
        unseen = unseen or sample.take(held_out)
        sample = sample.take(np.setdiff1d(np.arange(len(sample)), held_out))

    def transformed(part: Sample) -> Sample:
        return replace(part, X=unwrap(estimator, part.X)[1])

    return estimator, transformed(sample), transformed(unseen) if unseen else None


def _has_supervised_step(estimator: Any) -> bool:
    if not isinstance(estimator, Pipeline):
        return False
    parts = estimator[:-1].get_params().values() if len(estimator) > 1 else []
    return _has_supervised_step(estimator[-1]) or any(
        isinstance(part, BaseEstimator)
        and not isinstance(part, FrozenEstimator)
        and get_tags(part).target_tags.required
        for part in parts
    )
