"""Dropout with masks that are drawn once, and shared by all rows."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from skpi.nn import float64_copy, run_module, seeded

_DROPOUTS = (
    functional.dropout,
    functional.dropout1d,
    functional.dropout2d,
    functional.dropout3d,
    functional.alpha_dropout,
    functional.feature_alpha_dropout,
)
Dropout = Callable[[Tensor], Tensor]


class _ReplaceDropout(TorchFunctionMode):
    """Hand each dropout call, by a layer or by `forward` itself, to `replacement`.

    The module stays in evaluation mode, so BatchNorm is left alone. A mode only holds
    in the thread that entered it.
    """

    def __init__(self, replacement: Callable[[Tensor, Dropout], Tensor]) -> None:
        super().__init__()
        self.replacement = replacement

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _DROPOUTS and kwargs["p"] > 0:
            dropout = partial(func, p=kwargs["p"], training=True)
            return self.replacement(args[0], dropout)
        return func(*args, **(kwargs or {}))


def trace_dropout(module: nn.Module, X: Tensor) -> list[tuple[Dropout, torch.Size]]:
    """Return the dropouts that `X` passes, with their shapes; refuse if it is none."""
    calls = []

    def record(x: Tensor, dropout: Dropout) -> Tensor:
        calls.append((dropout, x.shape))
        return x

    with _ReplaceDropout(record):
        run_module(module.eval(), X)
    if not calls:
        raise ValueError(
            f"DropoutRegressor needs dropout, but {type(module).__name__} has none "
            "(dropout inside a recurrent or attention layer does not count). Add "
            "nn.Dropout(p) with p > 0, or use EnsembleRegressor or LaplaceRegressor."
        )
    return calls


class MaskedModule:
    """Map scaled inputs (n, ...) to outputs (n_draws, n, n_outputs).

    Each draw is one thinned network, so a row's result ignores the other rows.
    """

    def __init__(
        self, module: nn.Module, example: Tensor, n_draws: int, seed: int
    ) -> None:
        self.module, self.dtype = float64_copy(module, example)
        self.n_draws = n_draws
        few, more = (
            trace_dropout(self.module, example[:n].to(self.dtype)) for n in (2, 3)
        )
        self.masks = []
        for call, ((dropout, a), (_, b)) in enumerate(zip(few, more, strict=True)):
            # The axis that grows with the batch is the one to share the mask along.
            shape = [i if i == j else 1 for i, j in zip(a, b, strict=True)]
            # Every dropout is affine, so its values at 0 and at 1 describe it.
            at_zero, at_one = (
                _draw(dropout, torch.full(shape, value).double(), n_draws, seed + call)
                for value in (0.0, 1.0)
            )
            self.masks.append((at_zero if at_zero.any() else None, at_one - at_zero))

    def __call__(self, X: np.ndarray) -> Tensor:
        inputs = torch.from_numpy(X).to(self.dtype)
        return torch.stack([self._run(inputs, draw) for draw in range(self.n_draws)])

    def _run(self, inputs: Tensor, draw: int) -> Tensor:
        calls = count()

        def thin(x: Tensor, _: Dropout) -> Tensor:
            shift, gain = self.masks[next(calls) % len(self.masks)]
            x = x * gain[draw].to(x)
            return x if shift is None else x + shift[draw].to(x)

        with _ReplaceDropout(thin):
            return run_module(self.module, inputs)


def _draw(dropout: Dropout, x: Tensor, n_draws: int, seed: int) -> Tensor:
    with seeded(seed):
        return torch.stack([dropout(x) for _ in range(n_draws)])
