"""Handing weights and groups to an estimator, with metadata routing on or off."""

from typing import Any

from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ._unwrap import is_search


def fit_arguments(
    estimator: Any, sample_weight: Any = None, groups: Any = None
) -> dict[str, Any]:
    """Return the keywords by which `estimator.fit` receives these.

    Groups are left out where the estimator has no use for them. Weights never are.
    """
    arguments = {}
    if groups is not None and (keyword := _keyword(estimator, "groups")):
        arguments[keyword] = groups
    if sample_weight is not None:
        if not (keyword := _keyword(estimator, "sample_weight")):
            raise TypeError(
                f"{estimator!r} does not take sample_weight, or with metadata routing "
                "on has not requested it."
            )
        arguments[keyword] = sample_weight
    return arguments


def _keyword(estimator: Any, name: str) -> str | None:
    if has_fit_parameter(estimator, name):
        return name
    if get_config()["enable_metadata_routing"]:
        routing = get_routing_for_object(estimator)
        return name if routing.consumes("fit", [name]) else None
    if isinstance(estimator, Pipeline):
        step, final = estimator.steps[-1]
        return (inner := _keyword(final, name)) and f"{step}__{inner}"
    if isinstance(estimator, TransformedTargetRegressor):
        return _keyword(estimator.regressor, name)
    if is_search(estimator) and name == "sample_weight":
        return _keyword(estimator.estimator, name)
    return None
