"""A network whose bounds are trained directly on width and coverage."""

import math
from numbers import Real
from typing import Any

import numpy as np
import torch
from scipy import special
from sklearn.utils import check_scalar
from torch import Tensor

from skpi.distributions import Quantiles
from skpi.inputs import Sample, check_levels, hold_out
from skpi.nn import Objective, as_net, validation_cv

from ._base import BaseNetwork

# At full weight the jumpy gradient of the bounds drowns that of the centre.
_SHARE_OF_BOUNDS = 0.1


class QualityDriven(Objective):
    """The quality-driven loss at each level, plus the absolute error of the centre."""

    family: Quantiles

    def __init__(
        self, family: Quantiles, n_targets: int, penalty: float, steepness: float
    ) -> None:
        super().__init__(family, family.n_params, np.zeros(n_targets))
        self.penalty = penalty
        self.steepness = steepness

    def losses(self, outputs: Tensor, y: Tensor, size: Any) -> Tensor:
        """Return each row's share of the loss of its batch: (K, n, n_targets)."""
        middle = self.family.middle
        lower, centre, upper = self.params(outputs).split([middle, 1, middle], dim=-1)
        lower, y = lower.flip(-1), y[..., None]
        alpha = y.new_tensor(2 - 2 * self.family.probabilities[middle + 1 :])
        width, error = upper - lower, (y - centre).abs()
        missed_by = torch.maximum(lower - y, y - upper).relu()
        if not self.training:
            # Stop on the interval score, which does not jump with each miss.
            return (width + 2 / alpha * missed_by + error).mean(-1)

        captured = (missed_by == 0).to(y)
        captured_width = width * captured / captured.mean(1, True).clamp(min=1e-3)
        # In units of the mean width, one setting suits precise and noisy targets alike.
        unit = width.detach().mean(1, keepdim=True).clamp(min=1e-6)
        slope = self.steepness / unit
        soft = (slope * (upper - y)).sigmoid() * (slope * (y - lower)).sigmoid()
        coverage = soft.detach().mean(1, keepdim=True)
        gap = (1 - alpha - coverage).relu()
        # Over a batch this has the value and the gradient of gap ** 2, but row by row,
        # so that sample weights apply.
        shortfall = gap * (gap + 2 * (coverage - soft))
        penalty = self.penalty * math.sqrt(y.shape[1]) * unit * shortfall
        # The sigmoids only hear of rows right beside a bound. The distance of the
        # misses and the error of the centre lead the bounds to all the others.
        quality = captured_width + penalty + missed_by / alpha
        return (_SHARE_OF_BOUNDS * quality + error).mean(-1)


class LUBERegressor(BaseNetwork):
    """Lower upper bound estimation, with the quality-driven loss.

    The net predicts two bounds and a centre between them. It minimises the mean width
    of the intervals that capture their target, plus a penalty on the square of how far
    a smooth count of the batch's coverage falls short of the level. The distance of the
    misses and the absolute error of the centre are added, to keep training stable. The
    bounds are then scaled to cover held-out rows: a fifth, if the net holds out none.

    It is tied to the levels that it is fitted with, and has no distribution. It aims at
    coverage on average, and may give up on noisy regions to be narrow elsewhere.

    Parameters
    ----------
    net : skorch net, torch module or None, default=None
        As in `NeuralRegressor`.
    penalty : float, default=4
        The weight of coverage against width, before a factor of the square root of the
        batch size.
    steepness : float, default=20
        The slope of the sigmoids that count coverage, per mean width of the intervals.
    confidence_level : float or list of float, default=0.9
        With several levels the intervals nest, and the highest sets their scale.
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals. "auto" is zero if no target is negative.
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
    >>> from skpi import LUBERegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = LUBERegressor(confidence_level=0.8, random_state=0).fit(X, y)
    >>> y_pred, interval = model.predict(X[:3], return_interval=True)
    >>> interval.shape
    (3, 2)
    """

    _tied_to_levels = True

    def __init__(
        self,
        net: Any = None,
        *,
        penalty: float = 4.0,
        steepness: float = 20.0,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.net = net
        self.penalty = penalty
        self.steepness = steepness
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        if validation_cv(as_net(self.net)) is not None:
            super()._fit(sample, rng)
            return
        # Width swings from one step to the next under this loss, so the scale that
        # suits one net does not carry over to a second that trains on all rows.
        self.trained_ = self.train_copies(sample, [hold_out(0.2, sample, rng)], rng)

    def _family(self) -> Quantiles:
        levels = np.unique(check_levels(self.confidence_level))
        return Quantiles(special.ndtri(np.r_[1 - levels[::-1], 1, 1 + levels] / 2))

    def _objective(self, y: np.ndarray, size: np.ndarray | None) -> Objective:
        for name in ("penalty", "steepness"):
            check_scalar(
                getattr(self, name), name, Real, min_val=0, include_boundaries="neither"
            )
        return QualityDriven(self._family(), y.shape[1], self.penalty, self.steepness)
