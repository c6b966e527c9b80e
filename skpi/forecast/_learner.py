"""Copies of a regressor that learn from windows, each without a fold of the time."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from skpi.base import distribution_of, has_spread
from skpi.distributions import Distribution, concatenate, fit_spread, pool
from skpi.inputs import Sample, Split, row_chunks
from skpi.nn import stack_modules
from skpi.strategies import fit_members

Learn = Callable[[Sample, np.ndarray], "Learner"]

_N_DRAWS = 20  # taken from a single model that knows its own uncertainty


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
        self.has_uncertainty = example.uncertainty is not None
        self.log_noise = np.zeros(())
        if not has_spread(example):
            predicted, y = self._held_out(sample)
            self.log_noise = fit_spread(predicted, y)
            self.members = replace(self.members, noise=np.exp(self.log_noise))

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "_run_nets"}

    @property
    def n_draws(self) -> int:
        """The number of parameter draws that paths are shared out among."""
        n_copies = len(self.members.estimators)
        return _N_DRAWS if n_copies == 1 and self.has_uncertainty else n_copies

    def predict(self, X: np.ndarray) -> Distribution:
        if len(self.members.estimators) == 1:
            return self._predict_with(0, X)
        return pool(*self.members.draws(X))

    def residual_scores(self, sample: Sample) -> np.ndarray:
        """Return the normal scores of held-out errors, fold by fold in time order."""
        predicted, y = self._held_out(sample)
        scores = np.clip(predicted.to_normal(y), -20, 20)
        return scores - scores.mean()

    def step(self, inputs: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the outcomes with these normal scores, one part for each draw.

        `inputs` has shape (n, n_features). Draw k answers the k-th part of the rows.
        """
        n_draws = self.n_draws
        if (nets := self.members.nets) is not None:
            with torch.inference_mode():
                outputs = self._run_nets(torch.from_numpy(inputs))
            mixed = nets.from_outputs(outputs, None)
            params = mixed.params.swapaxes(0, 1).reshape(len(inputs), 1, -1)
            return Distribution(mixed.family, params).from_normal(scores)
        if len(self.members.estimators) == n_draws:
            parts = np.split(inputs, n_draws)
            each = [self._predict_with(k, part) for k, part in enumerate(parts)]
            return concatenate(each).from_normal(scores)

        predicted = self._predict_with(0, inputs)
        draws = np.arange(len(inputs)) * n_draws // len(inputs)
        if predicted.n_draws > 1 and predicted.weights is None:
            params = predicted.params[np.arange(len(inputs)), draws % predicted.n_draws]
            return Distribution(predicted.family, params[:, None]).from_normal(scores)
        shift = predicted.band_std() * special.ndtri((draws + 0.5) / n_draws)
        return predicted.from_normal(scores) + shift

    def _predict_with(self, copy: int, X: np.ndarray) -> Distribution:
        predicted = distribution_of(self.members.estimators[copy], X)
        return predicted if has_spread(predicted) else predicted.widen(self.log_noise)

    def _held_out(self, sample: Sample) -> tuple[Distribution, np.ndarray]:
        parts = [
            self._predict_with(k, X)
            for k, rows in enumerate(self.held_out)
            for _, X in row_chunks(sample.X[rows])
        ]
        return concatenate(parts), sample.y[np.concatenate(self.held_out)]

    @cached_property
    def _run_nets(self) -> Callable[[Tensor], Tensor]:
        """Map inputs (n, n_features) to outputs (K, n / K, n_outputs), in float32."""
        nets = self.members.nets
        assert nets is not None
        device, modules = nets.nets[0].device, [net.module_.eval() for net in nets.nets]
        factor = torch.tensor(nets.scaler.factor, dtype=torch.float32)
        offset = -factor * torch.tensor(nets.scaler.shift, dtype=torch.float32)
        stack = stack_modules(modules, nets.predictor.example.to(device))

        def run(inputs: Tensor) -> Tensor:
            scaled = inputs.contiguous().mul_(factor).add_(offset).to(device)
            parts = scaled.view(len(modules), -1, scaled.shape[1])
            if stack is not None:
                return stack(parts).cpu()
            outputs = [
                module(part) for module, part in zip(modules, parts, strict=True)
            ]
            outputs = [each[0] if isinstance(each, tuple) else each for each in outputs]
            return torch.stack(outputs).view(*parts.shape[:2], -1).cpu()

        return run


def training_sample(
    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], folds: np.ndarray
) -> Sample:
    """Join the inputs, the targets and the weights from each series."""
    X, y, weight = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Sample(X, y, weight if np.ptp(weight) else None, folds[0])
