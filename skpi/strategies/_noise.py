"""Learning how the size of a model's errors depends on X."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skpi.distributions import Distribution
from skpi.encoding import TableEncoder
from skpi.inputs import Sample, next_seed
from skpi.networks import NeuralRegressor, as_estimator
from skpi.nn import TabularNet

from ._ensemble import EnsembleRegressor
from ._members import fit_one

_N_MODELS = 5
_MOST_FEATURES = 500
_OUTLIERS = 0.02  # the share of errors that count as no larger than the rest
_FLOOR = 0.02  # of the mean error; a gamma target must be positive


def _default_network(n_rows: int) -> NeuralRegressor:
    # Errors say little about their own size, so a small net learns all there is.
    net = TabularNet(
        max_steps=int(np.clip(n_rows // 10, 100, 1000)),
        lr=0.01,
        module__width=16,
        module__depth=2,
    )
    return NeuralRegressor(net, family="gamma")


class NoiseModel:
    """Predict the mean size of errors with an ensemble, each member without one fold.

    The built-in network reads any table, and also the predictions whose errors these
    are. A user's `estimator` gets X as it is.

    Attributes
    ----------
    rows : ndarray of shape (n_held_out,)
    held_out : ndarray of shape (n_held_out,)
        The prediction for each of these rows by the member that did not see it.
    """

    def __init__(
        self,
        estimator: Any,
        errors: Sample,
        predicted: Distribution,
        rng: np.random.Generator,
    ) -> None:
        sizes = np.minimum(errors.y, np.quantile(errors.y, 1 - _OUTLIERS))
        self.unit = sizes.mean() or errors.y.mean() or 1e-30
        errors = replace(errors, y=sizes / self.unit + _FLOOR)
        self.is_built_in = estimator is None
        with warnings.catch_warnings():
            # Constant noise is no fault, and nor is text that only the model can read.
            warnings.filterwarnings("ignore", ".*than a constant", ConvergenceWarning)
            warnings.filterwarnings("ignore", ".*text that seldom repeats")
            if self.is_built_in:
                estimator = _default_network(len(errors))
                X = self._fit_encoder(errors, rng)
                errors = replace(errors, X=_beside(predicted, X))
            ensemble = EnsembleRegressor(as_estimator(estimator), _N_MODELS)
            self.ensemble = fit_one(ensemble, errors, next_seed(rng))
        self.rows = self.ensemble.oob_rows_
        self.held_out = self._in_units(self.ensemble.oob_distribution_.mean())

    def __call__(self, X: Any, predicted: Distribution) -> np.ndarray:
        if self.is_built_in:
            X = _beside(predicted, self.encoder and self.encoder.transform(X))
        return self._in_units(self.ensemble.predict(X))

    def _fit_encoder(self, errors: Sample, rng: np.random.Generator) -> Any:
        """Return X as numbers, or None if it is no table or is too wide to help."""
        self.encoder: TableEncoder | None = None
        if sparse.issparse(errors.X) and errors.X.shape[1] > _MOST_FEATURES:
            return None
        with suppress(TypeError, ValueError):
            X = (encoder := TableEncoder()).fit_transform(errors, rng)
            if np.prod(X.shape[1:]) <= _MOST_FEATURES:
                self.encoder = encoder
                return X
        return None

    def _in_units(self, sizes: np.ndarray) -> np.ndarray:
        # Far from the data a log link can give anything.
        return self.unit * np.clip(sizes, _FLOOR, 1 / _FLOOR)


def _beside(predicted: Distribution, X: Any) -> np.ndarray:
    """Join the predicted mean and spread to the encoded X, if there is one."""
    columns = [predicted.mean(), predicted.std()]
    if X is not None:
        X = X.reshape(len(X), -1)
        columns.append(np.nan_to_num(X))
    return np.column_stack(columns)
