"""The Bayesian method, by the Laplace approximation."""

from typing import Any

from ._base import BaseLinearized


class LaplaceRegressor(BaseLinearized):
    """Bayesian intervals from a normal posterior around one trained network's weights.

    With the Jacobian J on the training rows, the gradient g at a new row and
    ``H = J'J / noise**2 + prior_precision``, the expected value has the variance
    ``g' H^-1 g``. Other families use the Gauss-Newton matrix on the link scale. For a
    linear module this is Bayesian ridge regression.

    Parameters
    ----------
    estimator : skorch net, torch module, NeuralRegressor or Pipeline, default=None
        None is the built-in net. A `NeuralRegressor` may have any family, and a
        Pipeline must end in a network. ``FrozenEstimator(net)`` keeps a trained net or
        a fitted `NeuralRegressor`; give `fit` the rows that it was trained on.
    weights : {"auto", "all", "last_layer"}, default="auto"
        The weights that count as uncertain. "auto" takes all while they, or the rows,
        number less than about 3,000.
    prior_precision : float or "auto", default="auto"
        One over the prior variance of a weight, on the scale that the net works on. It
        does not change the training. "auto" chooses it by the evidence.
    noise : {"auto", "training"} or float, default="auto"
        "auto" sets the noise on the rows that the net held out or, if there are none,
        on linearised leave-one-out errors. "training" is the textbook estimate from
        training residuals, which is too small for a net that overfits. A number is the
        known standard deviation of normal noise, in the units of y.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show the progress of the Hessian.

    Attributes
    ----------
    estimator_ : NeuralRegressor, Pipeline or FrozenEstimator
        The fitted network.
    n_weights_ : int
        How many weights count as uncertain.
    prior_precision_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import LaplaceRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = LaplaceRegressor(random_state=0).fit(X, y)
    >>> y_pred, band = model.predict(X[:3], return_interval=True, kind="confidence")
    >>> band.shape
    (3, 2)
    """

    _sandwich = False
    _penalty = "prior_precision"

    def __init__(
        self,
        estimator: Any = None,
        *,
        weights: str = "auto",
        prior_precision: Any = "auto",
        noise: Any = "auto",
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.weights = weights
        self.prior_precision = prior_precision
        self.noise = noise
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    @property
    def prior_precision_(self) -> float:
        """The prior precision in use."""
        return self.covariance_.decay / self.dispersion_

    def _given_decay(self, dispersion: float) -> float | None:
        if self.prior_precision == "auto":
            return None
        return self.prior_precision * dispersion
