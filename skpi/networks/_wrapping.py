"""Preparing the `estimator` of a meta-estimator."""

import copy
from typing import Any

from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from skorch import NeuralNet
from torch import nn

from skpi.base import BaseIntervalRegressor
from skpi.inputs import make_rng, next_seed
from skpi.wrappers import is_search

from ._base import BaseNetwork
from ._neural import NeuralRegressor


def as_estimator(estimator: Any) -> Any:
    """Put a skorch net, a torch module or None in a `NeuralRegressor`.

    That includes a frozen net, and one that ends a Pipeline. All else is returned as
    is.
    """
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        if (wrapped := as_estimator(final)) is final:
            return estimator
        steps = [*estimator.steps[:-1], (name, wrapped)]
        return copy.copy(estimator).set_params(steps=steps)
    if (
        isinstance(estimator, TransformedTargetRegressor)
        and estimator.regressor is not None
    ):
        if (wrapped := as_estimator(estimator.regressor)) is estimator.regressor:
            return estimator
        return copy.copy(estimator).set_params(regressor=wrapped)
    inner = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    kind = inner if isinstance(inner, type) else type(inner)
    if inner is None or issubclass(kind, NeuralNet | nn.Module):
        return NeuralRegressor(estimator)
    searched = estimator.estimator if is_search(estimator) else None
    if searched is not None and as_estimator(searched) is not searched:
        raise TypeError(
            "A skorch net inside a search would train on unscaled data of the wrong "
            "shape. Search over NeuralRegressor(net), whose parameters start with "
            "`net__`."
        )
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise TypeError(
            "estimator must be a regressor, a skorch net, a torch module or None, got "
            f"{estimator!r}."
        )
    return estimator


def is_network(estimator: Any) -> bool:
    """Tell whether a skorch net makes the predictions, perhaps after a Pipeline."""
    if isinstance(estimator, Pipeline):
        return is_network(estimator[-1])
    return isinstance(as_estimator(estimator), BaseNetwork)


def is_frozen(estimator: Any) -> bool:
    """Tell whether fitting leaves the predicting model as it is."""
    if isinstance(estimator, Pipeline):
        return is_frozen(estimator[-1])
    if isinstance(estimator, NeuralRegressor):
        return is_frozen(estimator.net)
    return isinstance(estimator, FrozenEstimator)


def holds_frozen(estimator: Any) -> bool:
    """Like `is_frozen`, but also look inside strategies and calibrators."""
    if isinstance(estimator, Pipeline):
        return holds_frozen(estimator[-1])
    if isinstance(estimator, BaseIntervalRegressor) and hasattr(estimator, "estimator"):
        return holds_frozen(estimator.estimator)
    return is_frozen(estimator)


def seeded_clone(estimator: Any, seed: int, override: bool = False) -> Any:
    """Clone, and seed each `random_state` inside that is None (or, if asked, all)."""
    estimator, rng = clone(estimator), make_rng(seed)
    return estimator.set_params(
        **{
            name: next_seed(rng)
            for name, value in sorted(estimator.get_params().items())
            if name.split("__")[-1] == "random_state" and (override or value is None)
        }
    )


def inherit_tags(tags: Tags, estimator: Any) -> Tags:
    """Declare that a meta-estimator takes the same X as the estimator inside it."""
    inner = get_tags(as_estimator(estimator))
    tags.input_tags = inner.input_tags
    tags.target_tags.multi_output = True
    return tags
