"""One step of many paths at once, each path with its own draw of the parameters."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor

from skpi.distributions import Distribution, Normal, concatenate
from skpi.networks import TrainedNets
from skpi.nn import stack_modules

from ._learner import Learner

Step = Callable[[int, np.ndarray], np.ndarray]

_N_DRAWS = 20  # taken from a single model that knows its own uncertainty


class Stepper:
    """Shares paths out among the copies of a learner, or the draws of a single one.

    Of n paths, draw k takes the k-th part.
    """

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        n_copies = len(learner.members.estimators)
        self.n_draws = _N_DRAWS if n_copies == 1 and learner.has_band else n_copies

    def __getstate__(self) -> dict[str, Any]:
        return {"learner": self.learner, "n_draws": self.n_draws}

    def along(self, scores: np.ndarray) -> Step:
        """Return the map from a step and its inputs (n, n_features) to its outcomes.

        `scores`, of shape (n_steps, n), are the normal scores that the outcomes get.
        """
        nets = self.learner.members.nets
        if nets is None:
            return lambda step, inputs: self._ask_estimators(inputs, scores[step])
        if (
            isinstance(nets.objective.family, Normal)
            and nets.objective.n_predicted == 1
        ):
            # Noise that ignores the inputs can be made for all steps at once.
            at_zero = nets.from_outputs(torch.zeros(self.n_draws, 1, 1), None)
            loc, log_scale = at_zero.params[0].T.repeat(
                scores.shape[1] // self.n_draws, 1
            )
            rest, scale = loc + np.exp(log_scale) * scores, float(nets.scale)
            return lambda step, inputs: (
                scale * self._run(inputs).numpy().ravel() + rest[step]
            )
        return lambda step, inputs: self._ask_nets(nets, inputs, scores[step])

    def _ask_nets(
        self, nets: TrainedNets, inputs: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        mixed = nets.from_outputs(self._run(inputs), None)
        params = mixed.params.swapaxes(0, 1).reshape(len(inputs), 1, -1)
        return Distribution(mixed.family, params).from_normal(scores)

    def _ask_estimators(self, inputs: np.ndarray, scores: np.ndarray) -> np.ndarray:
        parts = np.split(inputs, len(self.learner.members.estimators))
        predicted = concatenate(
            [self.learner.predict_with(k, part) for k, part in enumerate(parts)]
        )
        if len(parts) == self.n_draws:
            return predicted.from_normal(scores)
        rows = np.arange(len(inputs))
        draws = rows * self.n_draws // len(inputs)
        if predicted.n_draws > 1 and predicted.weights is None:
            params = predicted.params[rows, draws % predicted.n_draws]
            return Distribution(predicted.family, params[:, None]).from_normal(scores)
        shift = predicted.band_std() * special.ndtri((draws + 0.5) / self.n_draws)
        return predicted.from_normal(scores) + shift

    @cached_property
    def _run(self) -> Callable[[np.ndarray], Tensor]:
        """Map inputs (n, n_features) to outputs (K, n / K, n_outputs), in float32."""
        nets = self.learner.members.nets
        assert nets is not None
        device, modules = nets.nets[0].device, [net.module_.eval() for net in nets.nets]
        factor = np.asarray(nets.scaler.factor, dtype=np.float32)
        shift = np.asarray(nets.scaler.shift, dtype=np.float32)
        stack = stack_modules(modules, nets.predictor.example.to(device))

        @torch.inference_mode()
        def run(inputs: np.ndarray) -> Tensor:
            inputs -= shift
            inputs *= factor
            scaled = torch.from_numpy(np.ascontiguousarray(inputs)).to(device)
            parts = scaled.view(len(modules), -1, len(factor))
            if stack is not None and len(modules) > 1:
                return stack(parts).cpu()
            outputs = [
                module(part) for module, part in zip(modules, parts, strict=True)
            ]
            outputs = [each[0] if isinstance(each, tuple) else each for each in outputs]
            return torch.stack(outputs).view(*parts.shape[:2], -1).cpu()

        return run
