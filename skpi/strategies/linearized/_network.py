"""Finding and fitting the network inside the `estimator` of a linearised strategy."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from torch import Tensor, nn

from skpi.inputs import Sample, hold_out, next_seed
from skpi.networks import NeuralRegressor, as_estimator, is_frozen, seeded_clone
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
            f"{owner} needs the gradients of one network: a skorch net, a torch "
            "module, None, a NeuralRegressor, or a Pipeline that ends in one. Got "
            f"{type(network).__name__}, for which BootstrapRegressor or "
            "ConformalRegressor would work."
        )
    return estimator, network


def untrained_module(
    estimator: Any, network: NeuralRegressor, sample: Sample
) -> tuple[nn.Module, Tensor]:
    """Return a module of the size that training would give, and example rows."""
    X = _fit_steps(estimator, sample.X, sample.y)
    return network.untrained_module(replace(sample, X=X))


def fit_network(
    estimator: Any, sample: Sample, rng: np.random.Generator
) -> tuple[Any, Sample, Sample | None]:
    """Fit; also return the network's training rows and any held out, transformed."""
    unseen = None
    if is_frozen(estimator):
        # A copy, so that refitting the user's model cannot change this one.
        estimator = copy.deepcopy(estimator)
    elif _steps_need_y(estimator, sample.X):
        # Such steps also learn from the rows that the network holds out.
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


def _steps_need_y(estimator: Any, X: Any) -> bool:
    """Try to fit the steps before the network without y; their tags do not tell."""
    try:
        _fit_steps(estimator, X, None)
    except (TypeError, ValueError, AttributeError):
        return True
    return False


def _fit_steps(estimator: Any, X: Any, y: np.ndarray | None) -> Any:
    """Return X as the network would get it from copies of the steps before it."""
    while isinstance(estimator, Pipeline):
        if len(estimator) > 1:
            X = seeded_clone(estimator[:-1], 0).fit_transform(X, y)
        estimator = estimator[-1]
    return X
