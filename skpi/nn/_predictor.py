"""Batched prediction, in float64 so that a row's result ignores its neighbours."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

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
        self._ready: tuple[list[nn.Module], ModuleStack | None, torch.dtype] | None = (
            None
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_ready": None}

    def __call__(self, X: np.ndarray) -> Tensor:
        modules, stack, dtype = self._ready or self._prepare()
        inputs = torch.from_numpy(X).to(dtype)
        if stack is None or len(X) > _MOST_ROWS_TO_STACK:
            return torch.stack([run_module(module, inputs) for module in modules])
        with torch.no_grad():
            inputs = inputs.to(self.nets[0].device).expand(len(modules), *X.shape)
            return stack(inputs).cpu().double()

    def _prepare(self) -> tuple[list[nn.Module], ModuleStack | None, torch.dtype]:
        copies = [float64_copy(net.module_, self.example) for net in self.nets]
        modules, dtype = [module for module, _ in copies], copies[0][1]
        example = self.example.to(self.nets[0].device, dtype)
        stack = stack_modules(modules, example) if len(modules) > 1 else None
        self._ready = modules, stack, dtype
        return self._ready
