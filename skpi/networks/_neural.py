"""A network trained by likelihood."""

from typing import Any

import numpy as np
from torch import nn

from skpi.distributions import FAMILIES, Family
from skpi.inputs import check_choice, column_of
from skpi.nn import Objective

from ._base import BaseNetwork


class NeuralRegressor(BaseNetwork):
    """A network that predicts a distribution, trained by likelihood.

    It takes care of types, shapes, scaling, seeding and fresh weights. The amount of
    noise is set on rows that the net was not trained on, because training residuals are
    too small.

    Parameters
    ----------
    net : skorch net, torch module or None, default=None
        None is the built-in `skpi.nn.TabularNet`. A skorch net keeps its optimizer,
        callbacks and device. Its output layer is sized through the module's
        `n_features_in` and `n_outputs` arguments, or else by replacing the last
        `nn.Linear`. ``FrozenEstimator(net)`` keeps a trained net on its own scale;
        `fit` then only measures its noise, and must be given new rows.
    family : str, default="normal"
        "normal", "student_t" or "mixture" (three normals) for any numbers; "poisson" or
        "negative_binomial" for counts; "gamma" for positive amounts; "beta" for shares;
        "binomial" or "beta_binomial" for successes out of `trials`.
    dispersion : {"constant", "network"}, default="constant"
        Whether the spread and the shape of the noise depend on X.
    exposure : str or int, default=None
        The column of X that the mean is proportional to, for "poisson",
        "negative_binomial" and "gamma". It is not fed to the net.
    trials : str or int, default=None
        The column of X with the number of trials, for "binomial" and "beta_binomial".
        It is not fed to the net. None means one trial.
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
    >>> from skpi import NeuralRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = NeuralRegressor(family="student_t", random_state=0).fit(X, y)
    >>> y_pred, interval = model.predict(X[:3], return_interval=True)
    >>> interval.shape
    (3, 2)
    """

    def __init__(
        self,
        net: Any = None,
        *,
        family: str = "normal",
        dispersion: str = "constant",
        exposure: str | int | None = None,
        trials: str | int | None = None,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.net = net
        self.family = family
        self.dispersion = dispersion
        self.exposure = exposure
        self.trials = trials
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    def _family(self) -> Family:
        check_choice("family", self.family, FAMILIES)
        return FAMILIES[self.family]

    def _size_column(self, X: Any) -> int | None:
        position = None
        for name, column in [("exposure", self.exposure), ("trials", self.trials)]:
            if column is None:
                continue
            if name != self._family().size_name:
                users = [f.name for f in FAMILIES.values() if f.size_name == name]
                raise ValueError(
                    f"{name} is for the families {users}, not {self.family!r}."
                )
            position = column_of(X, column, name)[0]
        return position

    def _objective(self, y: np.ndarray, size: np.ndarray | None) -> Objective:
        check_choice("dispersion", self.dispersion, ["constant", "network"])
        family = self._family()
        n_predicted = family.n_params if self.dispersion == "network" else 1
        if family.link.name == "identity":
            only_mean = family.name == "normal" and n_predicted == 1
            point_loss = nn.MSELoss(reduction="none") if only_mean else None
            return Objective(family, n_predicted, np.zeros(y.shape[1]), 1.0, point_loss)

        mean_size = 1.0 if size is None else size.mean()
        # Half an event keeps the link finite if there are none, or nothing else.
        prior = 0.5 / len(y) if family.discrete else 0.0
        offset = family.link.apply((y.mean(axis=0) + prior) / (mean_size + 2 * prior))
        # Where the mean fixes the variance, the curvature of the loss grows with it.
        curvature = 1.0
        if family.n_params == 1:
            curvature = max(1.0, family.variance(offset[:, None], mean_size).mean())
        return Objective(family, n_predicted, offset, 1 / curvature)
