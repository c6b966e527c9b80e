"""Intervals from the plain errors of held-out rows."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import stats
from sklearn.utils import Tags, check_scalar

from skpi.distributions import Distribution
from skpi.inputs import Sample, check_choice

from ._base import BaseCalibrator
from ._history import History


class ResidualRegressor(BaseCalibrator):
    """Intervals from held-out errors: their quantiles, or the k-sigma rule.

    A new model has no record of errors. So `fit` splits the rows in three: a network
    trains on one part and stops on the second, and the third gives the first errors.
    `update` then adds realised ones.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        As in `ConformalRegressor`.
    method : {"quantile", "sigma"}, default="quantile"
        "quantile" adds the lower and upper quantile of the errors to the prediction, so
        it follows skew and bias. "sigma" adds and subtracts k root mean square errors,
        which assumes normal errors.
    n_sigma : float, default=None
        The k of the sigma rule, such as 2 or 3, for the interval at `confidence_level`.
        It implies ``method="sigma"``. None takes k from the level.
    cv : float, int, splitter or "oob", default=0.25
        As in `ConformalRegressor`.
    window : int, default=None
        How many of the latest errors `update` keeps. None keeps all.
    adaptation_rate : float, default=0
        As in `ConformalRegressor`.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    n_jobs : int, default=None
        For cross-fitting.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    residuals_ : ndarray of shape (n_errors,)
        The errors ``y - y_pred`` on record, oldest first.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import ResidualRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ResidualRegressor(Ridge(), n_sigma=2).fit(X[:400], y[:400])
    >>> len(model.residuals_), len(model.update(X[400:], y[400:]).residuals_)
    (100, 142)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "quantile",
        n_sigma: float | None = None,
        cv: Any = 0.25,
        window: int | None = None,
        adaptation_rate: float = 0.0,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.n_sigma = n_sigma
        self.cv = cv
        self.window = window
        self.adaptation_rate = adaptation_rate
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def residuals_(self) -> np.ndarray:
        """The errors on record, oldest first."""
        return self.history_.records

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_choice("method", self.method, ["quantile", "sigma"])
        if self.n_sigma is not None:
            check_scalar(
                self.n_sigma, "n_sigma", Real, min_val=0, include_boundaries="neither"
            )
        super()._fit(sample, rng)

    def _record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        return y - predicted.mean()

    def _ends(
        self, predicted: Distribution, group: History, level: float, adapted: float
    ) -> np.ndarray:
        tails = np.array([1 - adapted, 1 + adapted]) / 2
        errors, n_rows = group.records, group.n_effective
        if self.method == "quantile" and self.n_sigma is None:
            order = group.cache.get("order")
            if order is None:
                order = group.cache["order"] = np.argsort(errors)
            # The i-th of n errors exceeds a new one with probability i / (n + 1).
            shares = group.weight[order] / group.weight.sum()
            ranks = (shares.cumsum() - shares / 2) * n_rows + 0.5
            offsets = np.interp(tails * (n_rows + 1), ranks, errors[order])
        else:
            k = stats.t.ppf(tails, n_rows)
            if self.n_sigma is not None:
                k *= self.n_sigma / stats.t.ppf((1 + self.levels_.max()) / 2, n_rows)
            offsets = k * np.sqrt(np.average(errors**2, weights=group.weight))
        return predicted.mean() + offsets[:, None]
