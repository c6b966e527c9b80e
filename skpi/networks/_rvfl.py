"""A random vector functional link network."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_scalar

from skpi.base import BaseIntervalRegressor
from skpi.distributions import Distribution, Uncertainty, fit_spread
from skpi.inputs import Sample, Split, draw_splits, hold_out, row_chunks
from skpi.nn import Layout

from ._ridge import PENALTIES, RidgePath, moments_of, predict_unseen
from ._scaling import InputScaler, numeric_inputs, target_scale

_GAINS = 2.0 ** np.arange(-2, 6)
_MOST_ROWS_TO_CHOOSE = 5000
_GROUP_FOLDS = 10


class RVFLRegressor(BaseIntervalRegressor):
    """Fixed random hidden units beside the raw inputs, with a ridge read-out.

    Nothing is trained by gradient. Leave-one-out errors, in closed form, choose the
    ridge penalty and the steepness of the units, and set the noise. With groups or
    repeated rows, ten folds do. The band is that of Bayesian ridge regression.

    Parameters
    ----------
    n_hidden : int, default=300
        The number of tanh units. Zero leaves a linear ridge regression.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    alpha_ : ndarray of shape () or (m,)
        The ridge penalty of each output, on standardised data.
    gain_ : float
        The factor on the random weights.
    noise_ : ndarray of shape () or (m,)
        The standard deviation of the noise.
    n_calibration_ : int
        The number of rows that set it: all, or about 5,000 of a larger table.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import RVFLRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = RVFLRegressor(random_state=0).fit(X, y)
    >>> model.predict(X[:3], return_interval=True, kind="confidence")[1].shape
    (3, 2)
    """

    def __init__(
        self,
        n_hidden: int = 300,
        *,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_scalar(self.n_hidden, "n_hidden", Integral, min_val=0)
        X = _table(sample.X)
        self.scaler_ = InputScaler.fit(X, None, Layout())
        X = self.scaler_.transform(X)[0]
        self.shift_, self.scale_ = target_scale(sample.y)
        y = ((sample.y - self.shift_) / self.scale_).reshape(len(X), -1)
        weight = np.ones(len(X)) if sample.weight is None else sample.weight
        whole = Sample(X, y, weight / weight.mean(), sample.groups)
        self._draw_units(X, rng)

        part = whole
        if len(whole) > _MOST_ROWS_TO_CHOOSE:
            share = _MOST_ROWS_TO_CHOOSE / len(whole)
            drawn = whole.take(hold_out(share, whole, rng).held_out)
            part = drawn if drawn.units().max() >= _GROUP_FOLDS else whole
        folds = draw_splits(_GROUP_FOLDS, part, rng)
        unseen = None if sample.groups is None else folds

        losses: list[float] = []
        for gain in _GAINS[: None if self.n_hidden else 1]:
            self.gain_ = gain
            losses.append(self._fit_read_out(part, part, unseen))
            if len(losses) - np.argmin(losses) > 2:
                break
        self.gain_ = _GAINS[np.argmin(losses)]
        self._fit_read_out(whole, part, unseen)
        self.n_calibration_ = len(part)

    def _draw_units(self, X: np.ndarray, rng: np.random.Generator) -> None:
        n_varying = np.count_nonzero(self.scaler_.factor) or 1
        weights = rng.normal(size=(X.shape[1], self.n_hidden))
        self.hidden_weights_ = weights / np.sqrt(n_varying)
        # Each unit turns near a training row, so that none is wasted on empty space.
        anchors = X[rng.integers(len(X), size=self.n_hidden)]
        anchors = anchors + rng.normal(scale=0.3, size=anchors.shape)
        self.hidden_biases_ = -(anchors * self.hidden_weights_.T).sum(axis=1)

    def _features(self, X: np.ndarray) -> np.ndarray:
        hidden = self.gain_ * (X @ self.hidden_weights_ + self.hidden_biases_)
        return np.hstack([X, np.tanh(hidden)])

    def _fit_read_out(
        self, train: Sample, part: Sample, folds: list[Split] | None
    ) -> float:
        """Fit on `train`, judged on `part` of it. Return the log held-out error."""
        assert train.weight is not None and part.weight is not None
        moments: Any = sum(
            moments_of(self._features(X), train.y[rows], train.weight[rows])
            for rows, X in row_chunks(train.X)
        )
        mean, variance = predict_unseen(
            moments, self._features(part.X), part.y, part.weight, folds
        )
        losses = np.average((part.y[:, None] - mean) ** 2, axis=0, weights=part.weight)
        best, targets = losses.argmin(axis=0), np.arange(part.y.shape[1])
        unseen = Distribution.normal(
            mean[:, best, targets], np.sqrt(1 + variance[:, best, 0])
        )
        noise = np.exp(fit_spread(unseen, part.y, part.weight))
        self.noise_ = self.scale_ * noise.reshape(self.scale_.shape)
        self.alpha_ = PENALTIES[best].reshape(self.scale_.shape)
        self.read_out_ = RidgePath(moments, len(targets))
        return float(np.log(losses.min(axis=0) + 1e-30).sum())

    def _distribution(self, X: Any) -> Distribution:
        Z = self._features(self.scaler_.transform(_table(X))[0])
        mean, variance = (
            values.reshape(len(Z), *self.scale_.shape)
            for values in self.read_out_.predict(Z, self.alpha_.reshape(1, -1))
        )
        mean = self.shift_ + self.scale_ * mean
        band = Uncertainty(mean, self.noise_ * np.sqrt(variance))
        std = self.noise_ * np.sqrt(1 + variance)
        return Distribution.normal(mean, std, uncertainty=band)


def _table(X: Any) -> np.ndarray:
    values = numeric_inputs(X)
    return values.reshape(len(values), -1)
