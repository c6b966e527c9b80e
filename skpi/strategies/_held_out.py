"""Fitting a model and predicting rows that it has not seen."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from skpi.base import distribution_of
from skpi.distributions import Distribution
from skpi.inputs import Sample, draw_splits, next_seed, take_rows
from skpi.networks import is_frozen

from ._members import fit_members, fit_one


class HeldOut(NamedTuple):
    """A fitted estimator, and out-of-sample predictions: one for each set of rows."""

    estimator: Any
    rows: list[np.ndarray]
    predicted: list[Distribution]


def predict_held_out(
    estimator: Any,
    sample: Sample,
    cv: Any,
    rng: np.random.Generator,
    check_rows: Callable[[np.ndarray], None] = lambda rows: None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> HeldOut:
    """Fit `estimator`, and predict rows held out as `cv` says.

    With one split, the model fitted on it is kept. With several, one more is fitted on
    all rows. "oob" takes an ensemble's own held-out rows, and a frozen model is given
    all rows. `check_rows` sees the held-out positions before any training.
    """
    everything = np.arange(len(sample))
    if is_frozen(estimator) and (cv is None or isinstance(cv, float)):
        check_rows(everything)
        # A copy, so that refitting the user's model cannot undo the calibration.
        frozen = _fit_wrapper(copy.deepcopy(estimator), sample)
        return HeldOut(frozen, [everything], [distribution_of(frozen, sample.X)])

    if isinstance(cv, str):
        if cv != "oob" or not getattr(estimator, "_keeps_held_out", False):
            raise ValueError(
                f"cv={cv!r} does not suit {type(estimator).__name__}. Give a share of "
                "rows, a number of folds or a splitter. 'oob' needs an "
                "EnsembleRegressor or a BootstrapRegressor, or a "
                "MeanVarianceRegressor, with any Pipeline inside it. For a model that "
                "is already fitted, use FrozenEstimator(model)."
            )
        check_rows(everything)
        ensemble = fit_one(estimator, sample, next_seed(rng))
        predicted = ensemble.oob_distribution_.within(*ensemble.bounds_)
        return HeldOut(ensemble, [ensemble.oob_rows_], [predicted])

    splits = draw_splits(cv, sample, rng)
    rows = [split.held_out for split in splits]
    check_rows(np.unique(np.concatenate(rows)))
    if len(splits) == 1 and not is_frozen(estimator):
        models = [fit_one(estimator, sample.take(splits[0].train), next_seed(rng))]
    else:
        plans = [*(split.train for split in splits), everything]
        models = fit_members(estimator, sample, plans, rng, n_jobs, verbose).estimators
    predictions = [
        distribution_of(model, take_rows(sample.X, held_out))
        for model, held_out in zip(models, rows, strict=False)
    ]
    return HeldOut(models[-1], rows, predictions)


def _fit_wrapper(frozen: Any, sample: Sample) -> Any:
    """Fit the `NeuralRegressor` around a frozen net; check that all else is fitted."""
    if isinstance(frozen, Pipeline):
        X = frozen[:-1].transform(sample.X) if len(frozen) > 1 else sample.X
        _fit_wrapper(frozen[-1], replace(sample, X=X))
        return frozen
    return frozen.fit(sample.X, sample.y)
