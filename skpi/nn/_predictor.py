"""Batched prediction, in which a row's result does not depend on its neighbours.

In float32 it would, by rounding, so modules run in float64 unless shown not to need it.
"""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ._allocator import keep_freed_memory
from ._objective import Objective, as_matrix
from ._stack import ModuleStack, stack_modules
from ._tabular_mlp import TabularMLP

_BLOCK_ROWS = 1024  # keeps a small net's activations in the cache
_STACK_ROWS = 512  # the same for a stack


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
def _run_stack(
    stack: ModuleStack, X: Tensor, head: Callable[[Tensor], Tensor] = lambda x: x
) -> Tensor:
    # Very few rows would take another route through the matrix product.
    if n_missing := -len(X) % 8:
        X = torch.cat([X, X[:1].expand(n_missing, *X.shape[1:])])
    blocks = [head(stack.for_all(x)) for x in X.to(stack.device).split(_STACK_ROWS)]
    return torch.cat(blocks, dim=1)[:, : len(X) - n_missing].cpu().double()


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
        if len(X) > _STACK_ROWS or len(modules) == 1 or self._stack is None:
            return torch.stack([run_module(module, inputs) for module in modules])
        return _run_stack(self._stack, inputs)

    def params(
        self, X: np.ndarray, objective: Objective, wanted: np.ndarray | None = None
    ) -> Tensor:
        """Run the modules, and then `objective`, which is the nets' own, stacked."""
        if wanted is None and self._in_float32 is not None:
            keep_freed_memory()
            return self._in_float32(torch.from_numpy(X).float())
        with torch.no_grad():
            return objective.params(self(X, wanted))

    def select(self, members: Sequence[int]) -> "Predictor":
        """Return the predictor of some of the nets."""
        selected = Predictor([self.nets[k] for k in members], self.example)
        selected._copies = [self._copies[k] for k in members]
        return selected

    @cached_property
    def _in_float32(self) -> Callable[[Tensor], Tensor] | None:
        """The built-in nets' `params`, if here float32 gives a row one result."""
        modules = [net.module_ for net in self.nets]
        if len(modules) == 1 or type(modules[0]) is not TabularMLP:
            return None
        stack = stack_modules(modules, self.example.to(self.nets[0].device))
        if stack is None:
            return None
        objective = Objective.stack([net.criterion_ for net in self.nets])
        run = partial(_run_stack, stack, head=objective.params)
        generator = torch.Generator().manual_seed(0)
        X = torch.randn(_STACK_ROWS + 9, self.example.shape[1], generator=generator)
        pieces = torch.cat([run(x) for x in X.tensor_split([1, 12, 60])], dim=1)
        return run if torch.equal(run(X), pieces) else None

    @cached_property
    def _copies(self) -> list[tuple[nn.Module, torch.dtype]]:
        return [float64_copy(net.module_, self.example) for net in self.nets]

    @cached_property
    def _stack(self) -> ModuleStack | None:
        example = self.example.to(self.nets[0].device, self._copies[0][1])
        return stack_modules([module for module, _ in self._copies], example)
