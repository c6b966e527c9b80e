"""A network that predicts quantiles."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from skpi.distributions import Distribution, Family, Quantiles

from ._base import BaseNetwork
from ._warp import Warp

_TAILS = np.array([0.005, 0.025, 0.05, 0.1, 0.2, 0.35])


class QuantileNetRegressor(BaseNetwork):
    """A network that predicts many quantiles at once, which cannot cross.

    It assumes no shape for the noise, and outliers do not move it. Other levels are
    interpolated, so it gives a whole distribution, whose mean is the point prediction.
    The distance of the quantiles from the median is scaled on held-out rows.

    Parameters
    ----------
    net : skorch net, torch module or None, default=None
        As in `NeuralRegressor`.
    quantiles : array-like of float, default=None
        The probabilities to train on; the median is always added. None means 13 of
        them, from 0.005 to 0.995.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    net_ : skorch net
        The trained copy, with its `history`. It works on standardised data.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import QuantileNetRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = QuantileNetRegressor(random_state=0).fit(X, y)
    >>> model.predict(X[:3], return_interval=True, confidence_level=[0.5, 0.9])[1].shape
    (3, 2, 2)
    """

    def __init__(
        self,
        net: Any = None,
        *,
        quantiles: Any = None,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.net = net
        self.quantiles = quantiles
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    def _distribution(self, X: Any) -> Distribution:
        raw = self.trained_.as_trained().distribution(X)
        return replace(raw.widen(self.trained_.spreads[..., 0]), point=raw.mean())

    def _warp(self, y: np.ndarray) -> Warp | None:
        return Warp.fit(y)

    def _family(self) -> Family:
        given = np.r_[_TAILS, 1 - _TAILS] if self.quantiles is None else self.quantiles
        probabilities = np.union1d(given, 0.5)
        if not (0 < probabilities[0] < 0.5 < probabilities[-1] < 1):
            raise ValueError(
                "quantiles must lie strictly between 0 and 1, with some on each side "
                f"of 0.5; got {self.quantiles!r}."
            )
        return Quantiles(special.ndtri(probabilities))
