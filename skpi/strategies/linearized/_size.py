"""Choosing the weights to linearise in, by what that costs."""

import os

from torch import Tensor, nn

from ._linearization import Linearization

# Multiplications for each predicted row: about 3,000 weights, or as many rows.
_MOST_WORK = 10**7


def linearize(
    module: nn.Module, example: Tensor, weights: str, n_rows: int
) -> Linearization:
    """Linearise in the `weights` asked for, or refuse if they cannot fit in memory."""
    chosen = Linearization(module, example, last_layer=weights == "last_layer")
    if weights == "auto" and sum(_held_values(chosen, n_rows)) > _MOST_WORK:
        chosen = Linearization(module, example, last_layer=True)
    matrix, gradients = _held_values(chosen, n_rows)
    # Factorising and stacking work on copies.
    needed = 8 * (4 * matrix + 2 * gradients)
    if needed > (memory := _memory()):
        advice = "weights='last_layer'" if weights == "all" else "a narrower last layer"
        raise ValueError(
            f"The Hessian of {chosen.n_weights:,} weights on {n_rows:,} rows needs "
            f"{needed / 1e9:,.0f} GB, but the memory is {memory / 1e9:,.0f} GB. Use "
            f"{advice}, or EnsembleRegressor."
        )
    return chosen


def _held_values(linearization: Linearization, n_rows: int) -> tuple[int, int]:
    """Return the sizes of the square matrix, and of the gradients kept beside it."""
    if linearization.n_weights <= n_rows:
        return linearization.n_weights**2, 0
    return n_rows**2, n_rows * linearization.row_width


def _memory() -> int:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):  # Windows does not say
        return 16 * 10**9
