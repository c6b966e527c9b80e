"""The delta method."""

from typing import Any

from ._base import BaseLinearized


class DeltaRegressor(BaseLinearized):
    """Intervals as in nonlinear regression, from the gradients of one trained network.

    With the Jacobian J on the training rows, the gradient g at a new row and
    ``A = J'J + weight_decay``, the expected value has the variance
    ``s**2 g' A^-1 J'J A^-1 g``. For a linear module these are the intervals of least
    squares, or under another family those of a generalised linear model.

    Parameters
    ----------
    estimator : skorch net, torch module, NeuralRegressor or Pipeline, default=None
        None is the built-in net. A `NeuralRegressor` may have any family, and a
        Pipeline must end in a network. ``FrozenEstimator(net)`` keeps a trained net or
        a fitted `NeuralRegressor`; give `fit` the rows that it was trained on.
    weights : {"auto", "all", "last_layer"}, default="auto"
        The weights that count as uncertain. "auto" takes all while they, or the rows,
        number less than about 3,000.
    weight_decay : float or "auto", default="auto"
        The penalty on the squared weights, beside the sum of squared errors on the
        scale that the net works on. It does not change the training. "auto" chooses it
        by the evidence.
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
    weight_decay_ : float
    df_ : float
        The degrees of freedom of the t distribution, in the normal family.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpi import DeltaRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = DeltaRegressor(random_state=0).fit(X, y)
    >>> y_pred, band = model.predict(X[:3], return_interval=True, kind="confidence")
    >>> band.shape
    (3, 2)
    """

    _sandwich = True
    _penalty = "weight_decay"

    def __init__(
        self,
        estimator: Any = None,
        *,
        weights: str = "auto",
        weight_decay: Any = "auto",
        noise: Any = "auto",
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.weights = weights
        self.weight_decay = weight_decay
        self.noise = noise
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    @property
    def weight_decay_(self) -> float:
        """The weight decay in use."""
        return self.covariance_.decay

    def _given_decay(self, dispersion: float) -> float | None:
        return None if self.weight_decay == "auto" else self.weight_decay
