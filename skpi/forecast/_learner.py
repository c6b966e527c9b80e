"""Copies of a regressor that learn from windows, each without a fold of the time."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skpi.base import distribution_of, has_spread
from skpi.distributions import Distribution, concatenate, fit_spread, pool
from skpi.inputs import Sample, Split, row_chunks
from skpi.strategies import fit_members

Learn = Callable[[Sample, np.ndarray], "Learner"]


class Learner:
    """Fitted copies of `estimator`, given the `folds` of `label_folds`."""

    def __init__(
        self,
        estimator: Any,
        n_copies: int,
        sample: Sample,
        folds: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        splits = []
        for fold in np.unique(folds[0]):
            held = folds[0] == fold
            # A row whose target lies in the fold would give its outcomes away.
            unrelated = ~held & (folds[1] != fold)
            train = unrelated if unrelated.sum() > held.sum() else ~held
            splits.append(Split(np.flatnonzero(train), np.flatnonzero(held)))
        plans = [splits[k % len(splits)] for k in range(n_copies)]
        with warnings.catch_warnings():
            # The constant is a sound forecast here, and often cannot be beaten.
            warnings.filterwarnings("ignore", ".*than a constant", ConvergenceWarning)
            self.members = fit_members(estimator, sample, plans, rng, n_jobs, verbose)
        self.held_out = [plan.held_out for plan in plans[: len(splits)]]
        example = distribution_of(self.members.estimators[0], sample.X[:1])
        self.has_band = example.uncertainty is not None
        self.log_noise, self.trust = np.zeros(()), 1.0
        if not has_spread(example):
            # Nothing stops such a model early, so its corrections count only as far as
            # held-out rows bear them out.
            predicted, y = self._held_out(sample)
            mean = predicted.mean()
            self.trust = float(np.clip(mean @ y / (mean @ mean + 1e-300), 0, 1))
            self.log_noise = fit_spread(self._tempered(predicted), y)
            self.members = replace(self.members, noise=np.exp(self.log_noise))

    def predict(self, X: np.ndarray) -> Distribution:
        if len(self.members.estimators) == 1:
            return self.predict_with(0, X)
        draws, inner_variance = self.members.draws(X)
        return pool(self._tempered(draws), inner_variance)

    def residual_scores(self, sample: Sample) -> np.ndarray:
        """Return the normal scores of held-out errors, fold by fold in time order."""
        predicted, y = self._held_out(sample)
        scores = np.clip(predicted.to_normal(y), -20, 20)
        return scores - scores.mean()

    def predict_with(self, copy: int, X: np.ndarray) -> Distribution:
        predicted = distribution_of(self.members.estimators[copy], X)
        if has_spread(predicted):
            return predicted
        return self._tempered(predicted).widen(self.log_noise)

    def _tempered(self, normals: Distribution) -> Distribution:
        if self.trust == 1:
            return normals
        return replace(normals, params=normals.params * [self.trust, 1])

    def _held_out(self, sample: Sample) -> tuple[Distribution, np.ndarray]:
        parts = [
            self.predict_with(k, X)
            for k, rows in enumerate(self.held_out)
            for _, X in row_chunks(sample.X[rows])
        ]
        return concatenate(parts), sample.y[np.concatenate(self.held_out)]


def training_sample(
    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], folds: np.ndarray
) -> Sample:
    """Join the inputs, the targets and the weights from each series."""
    X, y, weight = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Sample(X, y, weight if np.ptp(weight) else None, folds[0])
