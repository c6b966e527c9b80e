"""An ensemble whose members train on resampled data."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skpi.base import distribution_of
from skpi.distributions import Distribution
from skpi.inputs import Sample, Split, check_choice, draw_splits
from skpi.networks import as_estimator

from ._ensemble import BaseEnsemble
from ._members import Members, fit_members
from ._resampling import resample_blocks, with_rows_as_groups

_RESIDUAL_FOLDS = 5


class BootstrapRegressor(BaseEnsemble):
    """An ensemble whose members each train on a bootstrap sample.

    The members' disagreement gives the band for the expected value. The noise is set on
    out-of-bag rows, which `MeanVarianceRegressor` and ``ConformalRegressor(...,
    cv="oob")`` can use again. Networks are trained side by side, and each stops early
    on rows that it does not train on.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        None is a `NeuralRegressor` on the built-in net. Any regressor or Pipeline
        works.
    n_estimators : int, default=20
    resampling : {"pairs", "residual", "block"}, default="pairs"
        "pairs" draws rows with replacement, and "block" runs of consecutive rows, for
        data in time order. Both draw whole groups. "residual" keeps X, and adds
        resampled out-of-fold errors to the predictions of a pilot model for each
        member, which doubles the training. With groups it flips the sign of each
        group's errors instead, and for counts, amounts and shares it draws from the
        fitted family.
    block_length : int, default=None
        The rows, or groups, in a block. None is the cube root of their number.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default=None
        Limits on intervals and samples. "auto" is zero if no target is negative.
    n_jobs : int, default=None
        For members that cannot be trained side by side.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    oob_rows_ : ndarray of shape (n_oob,)
        The positions of up to 50,000 rows that some member left out.
    oob_distribution_ : Distribution
        The prediction for each of them by those members alone.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpi import BootstrapRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapRegressor(Ridge(), random_state=0).fit(X, y)
    >>> y_pred, band = model.predict(X[:3], return_interval=True, kind="confidence")
    >>> band.shape
    (3, 2)
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 20,
        resampling: str = "pairs",
        *,
        block_length: int | None = None,
        confidence_level: Any = 0.9,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.resampling = resampling
        self.block_length = block_length
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_choice("resampling", self.resampling, ["pairs", "residual", "block"])
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=2)
        if self.block_length is not None:
            check_scalar(self.block_length, "block_length", Integral, min_val=1)
        if self.resampling == "residual":
            self._fit_on_residuals(sample, rng)
        else:
            super()._fit(with_rows_as_groups(sample), rng)

    def _plans(self, sample: Sample, rng: np.random.Generator) -> list[Split]:
        length = 1
        if self.resampling == "block":
            length = self.block_length or round((sample.units().max() + 1) ** (1 / 3))
        return [resample_blocks(sample, length, rng) for _ in range(self.n_estimators)]

    def _fit_on_residuals(self, sample: Sample, rng: np.random.Generator) -> None:
        """Give each member new targets around a pilot that holds out the same fold.

        One pilot for all would pass each row's target on to every member, and leave no
        row out of the bag.
        """

        def fit(rows: Sample, plans: list[Split]) -> Members:
            estimator = as_estimator(self.estimator)
            return fit_members(estimator, rows, plans, rng, self.n_jobs, self.verbose)

        folds: list[Split] = []
        while len(folds) < self.n_estimators:
            folds += draw_splits(_RESIDUAL_FOLDS, sample, rng)
        pilots = [distribution_of(m, sample.X) for m in fit(sample, folds).estimators]
        errors = np.empty_like(sample.y)
        for (_, rows), pilot in zip(folds, pilots, strict=True):
            errors[rows] = (sample.y - pilot.mean())[rows]

        # The members' rows follow the real ones, which they validate on.
        sources, targets, plans = [np.arange(len(sample))], [sample.y], []
        for (train, held_out), pilot in zip(
            folds[: self.n_estimators], pilots, strict=False
        ):
            start = sum(map(len, sources))
            plans.append(Split(np.arange(start, start + len(train)), held_out))
            sources.append(train)
            targets.append(_new_targets(pilot, errors, sample, train, rng))
        extended = sample.take(np.concatenate(sources))
        self.members_ = fit(replace(extended, y=np.concatenate(targets)), plans)
        self._fit_noise(sample, [plan.held_out for plan in plans], rng)


def _new_targets(
    pilot: Distribution,
    errors: np.ndarray,
    sample: Sample,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Simulate the targets of `rows` as if the pilot were the truth."""
    pilot, errors, family = pilot.take(rows), errors[rows], pilot.family
    if family.support != (-np.inf, np.inf):
        drawn = pilot.sample(random_state=rng)[0]
        low, high = family.support
        return drawn if family.discrete else drawn.clip(low + 1e-30, high - 1e-7)

    weight = np.ones(len(rows)) if sample.weight is None else sample.weight[rows]
    errors = errors - np.average(errors, axis=0, weights=weight)
    if sample.groups is None:
        errors = rng.choice(errors, len(rows), p=weight / weight.sum())
    else:
        signs = rng.choice([-1, 1], len(sample))[sample.units()[rows]]
        errors = (signs * errors.T).T
    # Members also differ by their pilot, and see fewer rows. With errors shrunk so, the
    # spread of linear members equals the standard error of a fit on all rows.
    shrinkage = np.sqrt(max(2 * len(rows) / len(sample) - 1, 0))
    return pilot.mean() + shrinkage * errors
