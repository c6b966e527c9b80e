"""Monte Carlo dropout."""

import copy
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_scalar

from skpi.base import BaseIntervalRegressor
from skpi.distributions import Distribution, fit_shrinkage, fit_spread, pool
from skpi.inputs import Sample, hold_out, next_seed
from skpi.networks import BaseNetwork, as_estimator, inherit_tags, is_frozen
from skpi.nn import TabularNet
from skpi.wrappers import final_estimator, unwrap

from ._held_out import predict_held_out
from ._masks import MaskedModule, trace_dropout
from ._members import fit_members

_BUILT_IN_DROPOUT = 0.05
_MOST_ROWS_FOR_NOISE = 5000


class DropoutRegressor(BaseIntervalRegressor):
    """Monte Carlo dropout: one network, which predicts under many dropout masks.

    The masks are drawn in `fit` and shared by all rows, so predictions are repeatable
    and do not depend on the order of the rows. Their disagreement gives the band for
    the expected value. It is scaled down if it alone would explain the errors of
    held-out rows, and the noise is set to cover what is left of those.

    Parameters
    ----------
    estimator : network, skorch net, torch module or None, default=None
        Its module must use dropout, as a layer or as a function. It may end a Pipeline.
        None is the built-in net with a dropout of 0.05. ``FrozenEstimator(net)`` keeps
        a trained net; `fit` must then be given new rows.
    n_draws : int, default=50
        The number of masks.
    cv : float, default=0.2
        The share of rows held out to stop early and to set the noise.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimator_ : estimator
        The fitted network, which on its own predicts without dropout.
    shrinkage_ : float
        The factor, at most one, on the disagreement between the draws.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import DropoutRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = DropoutRegressor(random_state=0).fit(X, y)
    >>> model.predict_distribution(X[:3])
    Distribution(family='normal', shape=(3,), n_draws=50)
    """

    def __init__(
        self,
        estimator: Any = None,
        n_draws: int = 50,
        *,
        cv: float = 0.2,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_draws = n_draws
        self.cv = cv
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = inherit_tags(super().__sklearn_tags__(), self.estimator)
        tags.target_tags.multi_output = False
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_scalar(self.n_draws, "n_draws", Integral, min_val=2)
        check_scalar(
            self.cv, "cv", Real, min_val=0, max_val=1, include_boundaries="neither"
        )
        self.estimator_, rows = self._fit_network(sample, rng)
        nets = final_estimator(self.estimator_).trained_
        self.masked_ = MaskedModule(
            nets.nets[0].module_, nets.predictor.example, self.n_draws, next_seed(rng)
        )
        part = sample.take(rows[:: 1 + len(rows) // _MOST_ROWS_FOR_NOISE])
        # The dropout rate is chosen to regularise, and knows nothing of the errors.
        self.shrinkage_ = 1.0
        self.shrinkage_ = float(fit_shrinkage(self._draws(part.X), part.y, part.weight))
        self.spread_ = fit_spread(self._draws(part.X), part.y, part.weight)

    def _fit_network(
        self, sample: Sample, rng: np.random.Generator
    ) -> tuple[Any, np.ndarray]:
        """Return the fitted estimator, and the rows that it was not trained on."""
        estimator = _with_dropout(as_estimator(self.estimator))
        if is_frozen(estimator):
            fitted, [rows], _ = predict_held_out(estimator, sample, None, rng)
            return fitted, rows
        if isinstance(estimator, BaseNetwork):
            trace_dropout(*estimator.untrained_module(sample))
        split = hold_out(self.cv, sample, rng)
        members = fit_members(estimator, sample, [split], rng, verbose=self.verbose)
        return members.estimators[0], split.held_out

    def _draws(self, X: Any) -> Distribution:
        network, X, _ = unwrap(self.estimator_, X)
        inputs, size = network.trained_.inputs(network._check_input(X))
        outputs = self.masked_(inputs)
        outputs = outputs.mean(dim=0).lerp(outputs, self.shrinkage_)
        draws = network.trained_.from_outputs(outputs, size)
        return pool(draws.within(*network.bounds_))

    def _distribution(self, X: Any) -> Distribution:
        return self._draws(X).widen(self.spread_)


def _with_dropout(estimator: Any) -> Any:
    """Refuse all but networks, and give the built-in net its dropout."""
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        steps = [*estimator.steps[:-1], (name, _with_dropout(final))]
        return copy.copy(estimator).set_params(steps=steps)
    inner = estimator
    if isinstance(estimator, FrozenEstimator):
        inner = final_estimator(estimator)
    if not isinstance(inner, BaseNetwork):
        raise TypeError(
            "DropoutRegressor needs a network with dropout: a skorch net, a torch "
            "module, NeuralRegressor, QuantileNetRegressor or LUBERegressor. For "
            f"{type(inner).__name__}, use BootstrapRegressor."
        )
    if inner is estimator and inner.net is None:
        net = TabularNet(module__dropout=_BUILT_IN_DROPOUT)
        return copy.copy(inner).set_params(net=net)
    return estimator
