"""CV+, jackknife+ and jackknife+-after-bootstrap, as an estimator."""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from mapie.conformity_scores import StdConformityScore
from mapie.subsample import Subsample
from sklearn.utils import Tags

from skpi.base import BaseIntervalRegressor, distribution_of, has_spread
from skpi.distributions import Distribution
from skpi.inputs import Sample, Split, check_choice, draw_splits, next_seed, take_rows
from skpi.networks import as_estimator, inherit_tags
from skpi.strategies import fit_members, split_by_draw, with_rows_as_groups

from ._mapie import PlusBounds, as_mapie_score, level_of_each_bound
from ._rank import check_enough_rows, effective_rows

_MOST_SCORES = 10_000


class JackknifePlusRegressor(BaseIntervalRegressor):
    """MAPIE's CV+, jackknife+ and jackknife+-after-bootstrap.

    Each row's score is added to the prediction of the models that did not see it, and
    the bounds are quantiles of those sums. No row is spent on calibration. At a level
    of 1 - alpha, coverage of about 1 - 2 alpha is guaranteed; 1 - alpha is usual.

    skpi draws the splits and trains the models, networks side by side; MAPIE computes
    the scores and the bounds. The time to predict an interval grows with the scores,
    so at most 10,000 are kept, at random. The estimator is tied to the levels that it
    is fitted with.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        None is a `NeuralRegressor` on the built-in net. Any regressor or Pipeline
        works.
    cv : int, splitter, "loo", "bootstrap" or Subsample, default=5
        A number of folds or a splitter gives CV+. "loo" (or -1, as in MAPIE) gives
        jackknife+, with a model for each row or group. "bootstrap" gives
        jackknife+-after-bootstrap on 30 resamples; for another number, pass a
        `mapie.subsample.Subsample`.
    conformity_score : str or BaseRegressionScore, default="absolute"
        "absolute", "gamma" (relative errors of positive targets), "std_normalized" (for
        an estimator with a standard deviation), or a MAPIE score that does not read X.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals. "auto" is zero if no target is negative.
    n_jobs : int, default=None
        For models that cannot be trained side by side.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimators_ : list
        The fitted models, one for each split. The point prediction is their mean.
    conformity_scores_ : ndarray of shape (n_calibration,)
        The scores of the rows that some model held out, in their order. MAPIE does not
        weight scores, so weighted rows are repeated in proportion instead.
    n_calibration_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import JackknifePlusRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = JackknifePlusRegressor(Ridge(), random_state=0).fit(X, y)
    >>> y_pred, interval = model.predict(X[:3], return_interval=True)
    >>> interval.shape
    (3, 2)
    """

    _tied_to_levels = True
    _chunk_rows = 2048

    def __init__(
        self,
        estimator: Any = None,
        cv: Any = 5,
        *,
        conformity_score: Any = "absolute",
        confidence_level: Any = 0.9,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.conformity_score = conformity_score
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def conformity_scores_(self) -> np.ndarray:
        """The scores of the calibration rows."""
        return self.plus_.scores

    def __sklearn_tags__(self) -> Tags:
        tags = inherit_tags(super().__sklearn_tags__(), self.estimator)
        tags.target_tags.multi_output = False
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        score, levels = as_mapie_score(self.conformity_score), self.levels_.ravel()
        splits = self._draw_splits(sample, rng)
        rows = np.unique(np.concatenate([split.held_out for split in splits]))
        if sample.weight is not None:
            rows = _repeat_by_weight(rows, sample.weight[rows])
        if len(rows) > _MOST_SCORES:
            rows = np.sort(rng.choice(rows, _MOST_SCORES, replace=False))
        where = "" if score.sym else " for each bound of this conformity_score"
        check_enough_rows(len(rows), level_of_each_bound(score, levels.max()), where)

        # A model is not shown its held-out rows, not even to stop early.
        plans = [split.train for split in splits]
        if any(len(np.unique(plan)) < len(plan) for plan in plans):
            sample = with_rows_as_groups(sample)
        estimator = as_estimator(self.estimator)
        self.estimators_ = fit_members(
            estimator, sample, plans, rng, self.n_jobs, self.verbose, reseed=False
        ).estimators

        table = np.full((len(sample), len(splits), 2), np.nan)
        for k, (_, held_out) in enumerate(splits):
            X = take_rows(sample.X, held_out)
            predicted = distribution_of(self.estimators_[k], X)
            if isinstance(score, StdConformityScore) and not has_spread(predicted):
                raise ValueError(
                    "conformity_score='std_normalized' needs an estimator that "
                    "predicts its own spread, such as MeanVarianceRegressor. Use "
                    "'absolute'."
                )
            table[held_out, k] = _mean_and_std(predicted)
        self.plus_ = PlusBounds(table[rows], sample.y[rows], levels, score)
        self.n_calibration_ = len(rows)

    def _draw_splits(self, sample: Sample, rng: np.random.Generator) -> list[Split]:
        cv, units = self.cv, sample.units()
        if isinstance(cv, str):
            check_choice("cv", cv, ["loo", "bootstrap"])
            cv = -1 if cv == "loo" else Subsample()
        if isinstance(cv, Integral) and cv == -1:
            cv = max(len(sample), 2)
        if isinstance(cv, Subsample):
            cv = copy.copy(cv)
            if cv.random_state is None:
                cv.random_state = next_seed(rng)
            draws = [split_by_draw(units, d) for d, _ in cv.split(np.unique(units))]
            splits = [split for split in draws if len(split.held_out)]
        else:
            splits = draw_splits(cv, sample, rng)
        if len(splits) < 2:
            raise ValueError(
                f"JackknifePlusRegressor needs several splits, but cv={self.cv!r} gave "
                f"{len(splits)} on n_samples={len(sample)}. For one split, use "
                "ConformalRegressor."
            )
        return splits

    def _predictions(self, X: Any) -> tuple[list[Distribution], np.ndarray]:
        each = [distribution_of(estimator, X) for estimator in self.estimators_]
        return each, np.stack([_mean_and_std(one) for one in each], axis=1)

    def _point(self, X: Any) -> np.ndarray:
        return self.plus_.point(self._predictions(X)[1])

    def _distribution(self, X: Any) -> Distribution:
        each, table = self._predictions(X)
        # Models on overlapping folds agree too well to give a band: keep their own.
        if known := each[0].uncertainty:
            bands = np.array([one.uncertainty[:2] for one in each if one.uncertainty])
            loc, scale = np.tensordot(self.plus_.shares, bands, 1)
            known = known._replace(loc=loc, scale=scale)
        like = replace(each[0], point=self.plus_.point(table), uncertainty=known)
        interval = self.plus_.interval(table)
        return Distribution.from_intervals(interval, self.levels_.ravel(), like)


def _mean_and_std(predicted: Distribution) -> np.ndarray:
    return np.stack([predicted.mean(), predicted.std()], axis=-1)


def _repeat_by_weight(rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Pick as many rows as the weights are worth, at even steps through their sum."""
    n_rows = int(effective_rows(weight))
    steps = (np.arange(n_rows) + 0.5) / n_rows * weight.sum()
    return rows[np.searchsorted(weight.cumsum(), steps)]
