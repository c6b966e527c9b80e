"""Mean-variance estimation: a second model for the noise."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special
from sklearn.utils import Tags

from skpi.base import BaseIntervalRegressor, distribution_of
from skpi.distributions import Distribution, concatenate, fit_spread
from skpi.inputs import Sample
from skpi.networks import as_estimator, inherit_tags

from ._ensemble import BaseEnsemble
from ._held_out import predict_held_out
from ._noise import NoiseModel

_MOST_ROWS_TO_CHECK = 5000
_LEVEL = 0.9
_Z = special.ndtri((1 + _LEVEL) / 2)


class MeanVarianceRegressor(BaseIntervalRegressor):
    """Normal noise whose size depends on X, learned from out-of-sample errors.

    The mean is fitted first, so the noise cannot starve it. A second model then learns
    the part of the held-out errors that the first one's own uncertainty leaves
    unexplained. Both variances are added, and the inner band is kept.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        None is a `NeuralRegressor` on the built-in net. Any regressor or Pipeline
        works. A `FrozenEstimator` is kept as it is; `fit` must then be given new rows.
    noise_estimator : estimator, skorch net or torch module, default=None
        Learns the size of the errors from X as it is. None is a small network that
        reads raw tables, and also sees the prediction.
    cv : "auto", int, float, splitter or "oob", default="auto"
        Where the errors come from, as in `ConformalRegressor`. "auto" is the held-out
        rows of an ensemble, which cost no further training, or else 5 folds.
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
        The fitted model of the mean.
    oob_rows_ : ndarray of shape (n_oob,)
        The positions of the rows that were held out.
    oob_distribution_ : Distribution
        The prediction for each by models of the mean and the noise that did not train
        on it. ``ConformalRegressor(..., cv="oob")`` calibrates on these.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import BootstrapRegressor, MeanVarianceRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MeanVarianceRegressor(BootstrapRegressor(Ridge()), random_state=0)
    >>> y_pred, std = model.fit(X, y).predict(X[:3], return_std=True)
    >>> std.shape
    (3,)
    """

    _keeps_held_out = True

    def __init__(
        self,
        estimator: Any = None,
        noise_estimator: Any = None,
        *,
        cv: Any = "auto",
        confidence_level: Any = 0.9,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.noise_estimator = noise_estimator
        self.cv = cv
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = inherit_tags(super().__sklearn_tags__(), self.estimator)
        tags.target_tags.multi_output = False
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        estimator, cv = as_estimator(self.estimator), self.cv
        if isinstance(cv, str) and cv == "auto":
            # None is five folds, or for a frozen model all rows.
            cv = "oob" if isinstance(estimator, BaseEnsemble) else None
        self.estimator_, parts, predictions = predict_held_out(
            estimator, sample, cv, rng, n_jobs=self.n_jobs, verbose=self.verbose
        )
        rows, once = np.unique(np.concatenate(parts), return_index=True)
        predicted, part = concatenate(predictions).take(once), sample.take(rows)
        errors, known = part.y - predicted.mean(), _model_std(predicted)

        unexplained = replace(part, y=_excess(errors, known))
        self.noise_ = NoiseModel(self.noise_estimator, unexplained, predicted, rng)
        judged, noise = self.noise_.rows, self.noise_.held_out
        self.spread_ = _fit_spread(part.take(judged), predicted.take(judged), noise)
        if len(parts) > 1:
            # The model of all rows is a new fit, whose training errors set a floor.
            seen = sample.take(rows[:: 1 + len(rows) // _MOST_ROWS_TO_CHECK])
            own = distribution_of(self.estimator_, seen.X)
            least = _fit_spread(seen, own, self.noise_(seen.X, own))
            self.spread_ = np.maximum(self.spread_, least)
        self.oob_rows_ = sample.given_positions(rows[judged])
        self.oob_distribution_ = self._with_noise(predicted.take(judged), noise)

    def _point(self, X: Any) -> np.ndarray:
        return distribution_of(self.estimator_, X).mean()

    def _distribution(self, X: Any) -> Distribution:
        predicted = distribution_of(self.estimator_, X)
        return self._with_noise(predicted, self.noise_(X, predicted))

    def _with_noise(self, predicted: Distribution, noise: np.ndarray) -> Distribution:
        std = np.hypot(np.exp(self.spread_) * noise, _model_std(predicted))
        normal = Distribution.normal(predicted.mean(), std)
        if predicted.family.support == normal.family.support:
            known, bounds = predicted.uncertainty, predicted.bounds
            return replace(normal, uncertainty=known, bounds=bounds)
        # The same quantiles, but within the support, and whole numbers for counts.
        levels = np.array([_LEVEL])
        return Distribution.from_intervals(normal.interval(levels), levels, predicted)


def _fit_spread(rows: Sample, predicted: Distribution, noise: np.ndarray) -> np.ndarray:
    # A row is covered just if the noise covers its error beyond the model's band.
    beyond = _excess(rows.y - predicted.mean(), _Z * _model_std(predicted))
    return fit_spread(Distribution.normal(0.0, noise), beyond, rows.weight)


def _model_std(predicted: Distribution) -> Any:
    return 0.0 if predicted.uncertainty is None else predicted.band_std()


def _excess(errors: np.ndarray, std: Any) -> np.ndarray:
    return np.sqrt(np.maximum(errors**2 - std**2, 0))
