"""Interval metrics as scikit-learn scorers."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from skpi.inputs import check_choice, check_levels
from skpi.wrappers import confidence_level_of, predict_distribution, predict_interval

from ._distribution import crps
from ._intervals import (
    cwc,
    interval_score,
    mid_interval_deviation,
    mpiw,
    picp,
    pinafd,
    pinaw,
)

_METRICS: dict[str, Callable[..., Any]] = {
    metric.__name__: metric
    for metric in (
        picp,
        mpiw,
        pinaw,
        pinafd,
        mid_interval_deviation,
        cwc,
        interval_score,
        crps,
    )
}


class _IntervalScorer:
    def __init__(self, metric: str | list[str], confidence_level: Any) -> None:
        self.metric = metric
        self.confidence_level = confidence_level
        self._weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None
    ) -> Any:
        names = [self.metric] if isinstance(self.metric, str) else self.metric
        level = self.confidence_level
        if level is None:
            level = confidence_level_of(estimator)
        if names != ["crps"]:
            interval = predict_interval(estimator, X, level)[1]
        scores = {}
        for name in names:
            arguments: list[Any]
            if name == "crps":
                arguments = [predict_distribution(estimator, X)]
            else:
                arguments = [interval, level][: 1 + (name in ("cwc", "interval_score"))]
            value = _METRICS[name](y, *arguments, sample_weight=sample_weight)
            scores[name] = float(np.mean(value)) * (1 if name == "picp" else -1)
        return scores[self.metric] if isinstance(self.metric, str) else scores

    def _accept_sample_weight(self) -> bool:
        """Answer a search that was given a dict of scorers, with routing off."""
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether, or under which name, to receive weights when routing is on."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def __repr__(self) -> str:
        return f"interval_scorer({self.metric!r}, {self.confidence_level!r})"


def interval_scorer(
    metric: str | Sequence[str] = "interval_score", confidence_level: Any = None
) -> Callable[..., Any]:
    """Make a `scoring=` argument from interval metrics.

    Greater is better, so all metrics but "picp" are negated.

    Parameters
    ----------
    metric : str or list of str, default="interval_score"
        "interval_score", "picp", "mpiw", "pinaw", "pinafd", "mid_interval_deviation",
        "cwc" or "crps". A list gives a scorer that predicts once, and returns a dict
        under those names.
    confidence_level : float or list of float, default=None
        None means the estimator's own. Scores at several levels are averaged.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``, for any estimator that
        `skpi.predict_interval` takes.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_validate
    >>> from skpi import ConformalRegressor
    >>> from skpi.metrics import interval_scorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> scoring = interval_scorer(["picp", "mpiw"])
    >>> sorted(cross_validate(ConformalRegressor(Ridge()), X, y, scoring=scoring))
    ['fit_time', 'score_time', 'test_mpiw', 'test_picp']
    """
    names = [metric] if isinstance(metric, str) else list(metric)
    for name in names or [None]:  # type: ignore[list-item]
        check_choice("metric", name, _METRICS)
    if confidence_level is not None:
        check_levels(confidence_level)
    return _IntervalScorer(
        metric if isinstance(metric, str) else names, confidence_level
    )
