"""Batched prediction, in which a row's result does not depend on its neighbours.

In float32 it would, by rounding, so modules run in float64 unless shown not to need it.
"""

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
from ._tabular_mlp import TabularMLP

_BLOCK_ROWS = 1024  # keeps a small net's activations in the cache
_STACK_ROWS = 256  # the same for a stack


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


@torch.no_grad()
def _run_stack(stack: ModuleStack, X: Tensor, n_members: int) -> Tensor:
    # Very few rows would take another route through the matrix product.
    padded = torch.cat([X, X[:1].expand(-len(X) % 8, *X.shape[1:])])
    outputs = []
    for block in padded.to(stack.device).split(_STACK_ROWS):
        features = stack.features(block)
        for_each = features.expand(n_members, *features.shape).flatten(0, 1)
        outputs.append(stack.from_features(for_each, n_members))
    return torch.cat(outputs, dim=1)[:, : len(X)].cpu().double()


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
        if wanted is None and self._float32_stack is not None:
            return _run_stack(
                self._float32_stack, torch.from_numpy(X).float(), self._size
            )
        modules = [module for module, _ in self._copies]
        inputs = torch.from_numpy(X).to(self._copies[0][1])
        if wanted is not None:
            n_outputs = run_module(modules[0], inputs[:1]).shape[1]
            outputs = torch.zeros(len(modules), len(X), n_outputs, dtype=torch.float64)
            for k in np.flatnonzero(wanted.any(axis=0)):
                rows = torch.from_numpy(np.flatnonzero(wanted[:, k]))
                outputs[k, rows] = run_module(modules[k], inputs[rows])
            return outputs
        if len(X) > _STACK_ROWS or len(modules) == 1 or self._stack is None:
            return torch.stack([run_module(module, inputs) for module in modules])
        return _run_stack(self._stack, inputs, self._size)

    def select(self, members: Sequence[int]) -> "Predictor":
        """Return the predictor of some of the nets."""
        selected = Predictor([self.nets[k] for k in members], self.example)
        selected._copies = [self._copies[k] for k in members]
        return selected

    @property
    def _size(self) -> int:
        return len(self.nets)

    @cached_property
    def _float32_stack(self) -> ModuleStack | None:
        """The built-in nets in float32, if here that gives a row one result always."""
        modules = [net.module_ for net in self.nets]
        if self._size == 1 or type(modules[0]) is not TabularMLP:
            return None
        stack = stack_modules(modules, self.example.to(self.nets[0].device))
        if stack is None:
            return None
        generator = torch.Generator().manual_seed(0)
        X = torch.randn(_STACK_ROWS + 9, self.example.shape[1], generator=generator)
        whole = _run_stack(stack, X, self._size)
        pieces = [_run_stack(stack, x, self._size) for x in X.tensor_split([1, 12, 60])]
        return stack if torch.equal(whole, torch.cat(pieces, dim=1)) else None

    @cached_property
    def _copies(self) -> list[tuple[nn.Module, torch.dtype]]:
        return [float64_copy(net.module_, self.example) for net in self.nets]

    @cached_property
    def _stack(self) -> ModuleStack | None:
        example = self.example.to(self.nets[0].device, self._copies[0][1])
        return stack_modules([module for module, _ in self._copies], example)
