"""Conformal prediction around any regressor."""

from typing import Any

import numpy as np
import pandas as pd

from skpi.distributions import Distribution
from skpi.inputs import Sample, check_choice, column_of
from skpi.wrappers import final_estimator

from ._base import BaseCalibrator
from ._history import History
from ._rank import SortedScores
from ._scores import choose_score

_SCORES = ["auto", "absolute", "normalized", "cqr", "distributional"]


class ConformalRegressor(BaseCalibrator):
    """Conformal intervals for any regressor, at any level.

    The scores of held-out rows are kept, so the level can be chosen when predicting,
    and `update` can add realised errors.

    With one split or a frozen model, and exchangeable rows, coverage is guaranteed on
    average. With cross-fitting or ``cv="oob"`` no row is spent on calibration, but
    coverage is only measured, not guaranteed.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        None is a `NeuralRegressor` on the built-in net. Put preprocessing that learns
        from y in a Pipeline here, not in front of this estimator. A `FrozenEstimator`
        is calibrated as it is on all rows given to `fit`, which must be new to it.
    cv : float, int, splitter or "oob", default=0.25
        A float holds out that share of the rows. An integer or a splitter scores each
        fold with a model fitted on the others, then fits on all rows. "oob" uses the
        held-out rows of an ensemble.
    conformity_score : str, default="auto"
        "absolute" gives one width for all rows. "normalized" scales the estimator's
        standard deviation. "cqr" moves both ends of its interval by the same amount.
        "distributional" changes the level asked of its distribution. "auto" is absolute
        for point predictions, normalized for normal and t noise, CQR for an estimator
        that only has an interval, and otherwise distributional.
    group_by : str, int or callable, default=None
        A column of X, or a function of X, whose values are each calibrated apart.
    joint : bool, default=False
        Whether to cover all outputs of a row at once, and not each on its own.
    window : int, default=None
        How many of the latest errors `update` keeps, for each group. None keeps all.
    adaptation_rate : float, default=0
        How far each error given to `update` moves the level that is asked for, so that
        the share of misses stays right under drift. Try 0.01.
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
        The fitted model.
    conformity_score_ : str
        The score in use.
    conformity_scores_ : ndarray of shape (n_calibration,) or (n_calibration, m)
        The sorted scores; for CQR, those at the highest fitted level.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import ConformalRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalRegressor(Ridge(), random_state=0).fit(X, y)
    >>> model.predict(X[:3], return_interval=True, confidence_level=0.8)[1].shape
    (3, 2)
    """

    def __init__(
        self,
        estimator: Any = None,
        cv: Any = 0.25,
        conformity_score: str = "auto",
        *,
        group_by: Any = None,
        joint: bool = False,
        window: int | None = None,
        adaptation_rate: float = 0.0,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.conformity_score = conformity_score
        self.group_by = group_by
        self.joint = joint
        self.window = window
        self.adaptation_rate = adaptation_rate
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def conformity_scores_(self) -> np.ndarray:
        """The sorted scores of the calibration rows."""
        return np.sort(self._scores(self.history_, float(self.levels_.max())), axis=0)

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_choice("conformity_score", self.conformity_score, _SCORES)
        if self.group_by is not None:
            self.groups_ = pd.Index(pd.unique(self._group_values(sample.X)))
        super()._fit(sample, rng)

    def _start(self, predicted: Distribution, y: np.ndarray) -> None:
        tied = getattr(final_estimator(self.estimator_), "_tied_to_levels", False)
        self._score = choose_score(self.conformity_score, predicted, tied)
        self.conformity_score_ = self._score.name
        # One margin serves all outputs, so their scores need a common unit.
        self._unit: Any = 1.0
        if self.joint and y.ndim > 1 and self._score.in_units_of_y:
            self._unit = np.maximum(np.abs(y - predicted.mean()).mean(axis=0), 1e-150)

    def _record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        return self._score.record(predicted, y)

    def _scores(self, history: History, level: float) -> np.ndarray:
        scores = self._score.at(history.records, level) / self._unit
        return scores.max(axis=1) if self.joint and scores.ndim > 1 else scores

    def _ends(
        self, predicted: Distribution, group: History, level: float, adapted: float
    ) -> np.ndarray:
        key = "scores", level if self._score.depends_on_level else None
        if key not in group.cache:
            group.cache[key] = SortedScores(self._scores(group, level), group.weight)
        margin = group.cache[key].margin(adapted) * self._unit
        return self._score.bounds(predicted, margin, level)

    def _missed(self, ends: np.ndarray, y: np.ndarray) -> float:
        share = super()._missed(ends, y)
        return float(share > 0) if self.joint else share

    def _group_values(self, X: Any) -> np.ndarray:
        if callable(self.group_by):
            return np.asarray(self.group_by(X)).ravel()
        return column_of(X, self.group_by, "group_by")[1]

    def _labels(self, X: Any) -> np.ndarray:
        if self.group_by is None:
            return super()._labels(X)
        values = self._group_values(X)
        labels = self.groups_.get_indexer(values)
        if labels.min() < 0:
            raise ValueError(
                f"Group {values.tolist()[labels.argmin()]!r} was not seen in fit, so "
                "it has no calibration rows."
            )
        return labels

    def _group_name(self, label: int) -> str:
        return (
            ""
            if self.group_by is None
            else f" in group {self.groups_.tolist()[label]!r}"
        )
