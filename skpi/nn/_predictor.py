"""Batched prediction, in float64 so that a row's result ignores its neighbours."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ._allocator import keep_freed_memory
from ._objective import as_matrix
from ._stack import ModuleStack, stack_modules

_BLOCK_ROWS = 1024  # keeps a small net's activations in the cache
_MOST_ROWS_TO_STACK = 64  # beyond this the overhead of a loop no longer matters


def float64_copy(module: nn.Module, example: Tensor) -> tuple[nn.Module, torch.dtype]:
    """Return a copy for prediction, and the type that its input must have.

    A module that cannot run in float64, say for a ``.float()`` in its `forward`, stays
    in float32.
    """
    ids = not example.is_floating_point()
    try:
        wide = copy.deepcopy(module).double().eval()
        dtype = example.dtype if ids else torch.float64
        run_module(wide, example.to(dtype))
    except (RuntimeError, TypeError, ValueError):
        return copy.deepcopy(module).eval(), example.dtype
    return wide, dtype


@torch.no_grad()
def run_module(module: nn.Module, X: Tensor) -> Tensor:
    """Return the outputs on the CPU, in float64 and of shape (n, n_outputs)."""
    device = next(module.parameters(), X).device
    blocks = [as_matrix(module(x.to(device)), len(x)) for x in X.split(_BLOCK_ROWS)]
    return torch.cat(blocks).cpu().double()


class Predictor:
    """Map scaled inputs (n, ...) to the outputs (K, n, n_outputs) of K modules.

    Parameters
    ----------
    nets : sequence of trained skorch nets
    example : Tensor
        A few rows as the modules saw them in training.
    """

    def __init__(self, nets: Sequence[Any], example: Tensor) -> None:
        self.nets = nets
        self.example = example

    def __getstate__(self) -> dict[str, Any]:
        return {"nets": self.nets, "example": self.example}

    def __call__(self, X: np.ndarray, wanted: np.ndarray | None = None) -> Tensor:
        """Run the modules; with `wanted`, of shape (n, K), other outputs are zero."""
        keep_freed_memory()
        modules = [module for module, _ in self._copies]
        inputs = torch.from_numpy(X).to(self._copies[0][1])
        if wanted is not None:
            n_outputs = run_module(modules[0], inputs[:1]).shape[1]
            outputs = torch.zeros(len(modules), len(X), n_outputs, dtype=torch.float64)
            for k in np.flatnonzero(wanted.any(axis=0)):
                rows = torch.from_numpy(np.flatnonzero(wanted[:, k]))
                outputs[k, rows] = run_module(modules[k], inputs[rows])
            return outputs
        if len(X) > _MOST_ROWS_TO_STACK or len(modules) == 1 or self._stack is None:
            return torch.stack([run_module(module, inputs) for module in modules])
        with torch.no_grad():
            inputs = inputs.to(self.nets[0].device).expand(len(modules), *X.shape)
            return self._stack(inputs).cpu().double()

    def select(self, members: Sequence[int]) -> "Predictor":
        """Return the predictor of some of the nets."""
        selected = Predictor([self.nets[k] for k in members], self.example)
        selected._copies = [self._copies[k] for k in members]
        return selected

    @cached_property
    def _copies(self) -> list[tuple[nn.Module, torch.dtype]]:
        return [float64_copy(net.module_, self.example) for net in self.nets]

    @cached_property
    def _stack(self) -> ModuleStack | None:
        example = self.example.to(self.nets[0].device, self._copies[0][1])
        return stack_modules([module for module, _ in self._copies], example)
