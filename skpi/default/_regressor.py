"""Calibrated neural intervals from a raw table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from skpi.base import BaseIntervalRegressor
from skpi.calibration import ConformalRegressor
from skpi.distributions import Distribution, Quantiles
from skpi.encoding import TableEncoder
from skpi.inputs import Sample, next_seed
from skpi.networks import QuantileNetRegressor
from skpi.nn import TabularNet
from skpi.strategies import EnsembleRegressor, fit_one

from ._support import Support


class IntervalRegressor(BaseIntervalRegressor):
    """Calibrated prediction intervals from a raw table, with no tuning.

    This is an `EnsembleRegressor` of `QuantileNetRegressor` members, calibrated by
    `ConformalRegressor` on the folds that the members held out. X may hold strings,
    categories, dates and missing values. Intervals widen beyond the range of a
    column, in its gaps, and for categories and missing values unlike any in training.

    Parameters
    ----------
    net : skorch net, torch module or None, default=None
        None is the built-in `skpi.nn.TabularNet`. Your own is given the encoded table,
        or X as it is if that is all numbers.
    n_estimators : int, default=10
        The number of networks. Each holds out one of five folds.
    width : int or "auto", default="auto"
        The units in each hidden layer of the built-in net; "auto" grows with the rows.
    depth : int, default=3
        Its hidden layers.
    learning_rate : float, default=0.04
        Its peak learning rate.
    max_steps : int or "auto", default="auto"
        Its training steps; "auto" grows with the rows.
    device : str, default="cpu"
        Where it runs.
    window : int, default=None
    adaptation_rate : float, default=0
        How `update` follows drift, as in `ConformalRegressor`.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default="auto"
        Limits on intervals and samples. "auto" is zero if no target is negative.
    n_jobs : int, default=None
        For a `net` whose copies cannot be trained side by side.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimator_ : ConformalRegressor
        The fitted composition, which works on the encoded table.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import IntervalRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = IntervalRegressor(random_state=0).fit(X[:350], y[:350])
    >>> y_pred, interval = model.predict(X[350:], return_interval=True)
    >>> interval.shape
    (92, 2)
    """

    def __init__(
        self,
        net: Any = None,
        n_estimators: int = 10,
        *,
        width: int | str = "auto",
        depth: int = 3,
        learning_rate: float = 0.04,
        max_steps: int | str = "auto",
        device: str = "cpu",
        window: int | None = None,
        adaptation_rate: float = 0.0,
        confidence_level: Any = 0.9,
        bounds: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.net = net
        self.n_estimators = n_estimators
        self.width = width
        self.depth = depth
        self.learning_rate = learning_rate
        self.max_steps = max_steps
        self.device = device
        self.window = window
        self.adaptation_rate = adaptation_rate
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        ensemble = EnsembleRegressor(
            QuantileNetRegressor(self._net()),
            self.n_estimators,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        model = ConformalRegressor(
            ensemble,
            cv="oob",
            confidence_level=self.confidence_level,
            window=self.window,
            adaptation_rate=self.adaptation_rate,
            bounds=self.bounds,
        )
        self.counts_ = _are_counts(sample.y)
        self.encoder_ = TableEncoder(keeps_numbers=self.net is not None)
        encoded = replace(sample, X=self.encoder_.fit_transform(sample, rng))
        self.estimator_ = fit_one(model, encoded, next_seed(rng))
        self.support_ = None
        if encoded.X.ndim == 2:
            self.support_ = Support(encoded.X, self.estimator_.predict, rng)

    def _net(self) -> Any:
        if self.net is not None:
            return self.net
        return TabularNet(
            module__width=self.width,
            module__depth=self.depth,
            lr=self.learning_rate,
            max_steps=self.max_steps,
            device=self.device,
        )

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add realised errors to the calibration; see `ConformalRegressor.update`.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
        y : array-like of shape (n,) or (n, m)
        sample_weight : array-like of shape (n,), default=None

        Returns
        -------
        self
        """
        X = self._check_input(X)
        self.estimator_.update(self.encoder_.transform(X), y, sample_weight)
        self.bounds_ = self.estimator_.bounds_
        return self

    def _point(self, X: Any) -> np.ndarray:
        return self.estimator_._point(self.encoder_.transform(X))

    def _distribution(self, X: Any) -> Distribution:
        predicted = self._with_doubt(X, self.estimator_._distribution)
        assert isinstance(predicted.family, Quantiles)
        family = Quantiles(predicted.family.knots, whole=self.counts_)
        return replace(predicted, family=family)

    def _distribution_at(self, X: Any, levels: np.ndarray) -> Distribution:
        return self._with_doubt(
            X, partial(self.estimator_._distribution_at, levels=levels)
        )

    def _with_doubt(
        self, X: Any, predict: Callable[[Any], Distribution]
    ) -> Distribution:
        encoded, guessed = self.encoder_.transform_and_flag(X)
        if self.support_ is None:
            return predict(encoded)
        return self.support_.widen(predict(encoded), encoded, guessed)


def _are_counts(y: np.ndarray) -> bool:
    """Tell if y holds whole numbers, two of which are equal in over 2% of pairs."""
    if (y % 1).any():
        return False
    repeats = np.unique(y, return_counts=True)[1]
    return bool(repeats @ (repeats - 1) > 0.02 * y.size**2)
