"""Differentiating a module's first output in its weights, row by row."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skpi.nn import float64_copy

from ._jacobian import Jacobian

_BLOCK_VALUES = 2**23
_MOST_BLOCK_ROWS = 1024


class Linearization:
    """The gradient of the predicted mean, on the link scale, in a module's weights.

    Linear layers that see each row once need only one backward pass for all rows. The
    other weights go through `torch.func.vmap`, or where that fails, as it does for
    recurrent layers, through a loop over the rows.

    Parameters
    ----------
    module : torch module
        Left untouched.
    example : Tensor
        A few rows as the module takes them.
    last_layer : bool
        Whether to keep only the linear layer that runs last, if there is one.

    Attributes
    ----------
    weights : list of ndarray
        In the order and the shapes of the factors of a `Jacobian`.
    n_weights : int
    row_width : int
        How many numbers hold the gradient of one row.
    """

    def __init__(self, module: nn.Module, example: Tensor, last_layer: bool) -> None:
        self.module, self.dtype = float64_copy(module, example)
        example = example.to("cpu", self.dtype)
        named = dict(self.module.cpu().named_parameters())
        weights = {name: w for name, w in named.items() if w.requires_grad} or named
        with _differentiable(self.module) as module, _taps(module) as taps:
            _mean(module(example), example)
        if last_layer and taps:
            last = set(self.module.get_submodule(taps[-1][0]).parameters())
            weights = {name: w for name, w in named.items() if w in last}

        self._layers = self._factorable_layers(example, list(weights))
        factored = _weights_of(self.module, self._layers)
        self._others = [name for name in weights if name not in factored]
        self._vectorize = bool(self._others) and self._can_vectorize(example)

        layers = [self.module.get_submodule(name) for name in self._layers]
        matrices = [torch.column_stack(list(layer.parameters())) for layer in layers]
        if self._others:
            others = [weights[name].flatten() for name in self._others]
            matrices.append(torch.cat(others)[:, None])
        self.weights = [matrix.detach().double().numpy() for matrix in matrices]
        self.n_weights = sum(matrix.size for matrix in self.weights)
        self.row_width = sum(sum(matrix.shape) for matrix in self.weights)

    def __call__(self, inputs: np.ndarray) -> Jacobian:
        """Return the gradients of the rows of `inputs`."""
        with _differentiable(self.module) as module:
            X = torch.tensor(inputs, dtype=self.dtype)
            factors = list(_linear_factors(module, X, self._layers).values())
            if self._others:
                each = _vectorized if self._vectorize else _row_by_row
                factors.append((each(module, X, self._others), torch.ones(len(X), 1)))
        return Jacobian([(a.double().numpy(), b.double().numpy()) for a, b in factors])

    def blocks(self, inputs: np.ndarray) -> Iterator[tuple[slice, Jacobian]]:
        """Yield positions and gradients in pieces of bounded size."""
        size = int(np.clip(_BLOCK_VALUES // self.row_width, 1, _MOST_BLOCK_ROWS))
        for start in range(0, len(inputs), size):
            rows = slice(start, start + size)
            yield rows, self(inputs[rows])

    def _factorable_layers(self, example: Tensor, weights: list[str]) -> list[str]:
        """Return the linear layers whose factors give their true gradients.

        They do not if the layer runs twice, shares its weights, or sees sequences.
        """
        with _differentiable(self.module) as module:
            with _taps(module) as taps:
                means = _mean(module(example), example)
            ran = [name for name, *_ in taps]
            candidates = [
                name
                for name, inputs, _ in taps
                if ran.count(name) == 1
                and inputs.shape[:-1] == example.shape[:1]
                and {*_weights_of(module, [name])} <= {*weights}
                and type(module.get_submodule(name)) is nn.Linear
            ]
            factors = _linear_factors(module, example, candidates)
            mixing = torch.linspace(1, 2, len(means), dtype=means.dtype)

            def is_exact(name: str) -> bool:
                left, right = factors[name]
                layer = list(module.get_submodule(name).parameters())
                true = torch.column_stack(_gradients(mixing @ means, layer))
                error = (left.T * mixing) @ right - true
                return bool(error.abs().max() <= 1e-5 * true.abs().max())

            return [name for name in candidates if is_exact(name)]

    def _can_vectorize(self, example: Tensor) -> bool:
        with _differentiable(self.module) as module, warnings.catch_warnings():
            # Where torch lacks a batching rule, it warns and loops slowly.
            warnings.simplefilter("error")
            try:
                _vectorized(module, example, self._others)
            except (RuntimeError, TypeError, ValueError, UserWarning):
                return False
        return True


@contextmanager
def _differentiable(module: nn.Module) -> Iterator[nn.Module]:
    """Yield a copy, since hooks and `functional_call` are not thread-safe."""
    with torch.inference_mode(False), torch.enable_grad():
        yield copy.deepcopy(module).requires_grad_()


@contextmanager
def _taps(module: nn.Module) -> Iterator[list[tuple[str, Tensor, Tensor]]]:
    """Record the name, the input and the output of each linear layer as it runs."""
    names = {layer: n for n, layer in module.named_modules()}
    taps = []

    def tap(layer: nn.Module, args: Any, kwargs: Any, output: Tensor) -> Tensor:
        taps.append((names[layer], [*args, *kwargs.values()][0].detach(), output))
        return output.clone()  # an activation may work in place

    hooks = [
        layer.register_forward_hook(tap, with_kwargs=True)
        for layer in names
        if isinstance(layer, nn.Linear)
    ]
    yield taps
    for hook in hooks:
        hook.remove()


def _mean(outputs: Any, X: Tensor) -> Tensor:
    first = outputs[0] if isinstance(outputs, tuple) else outputs
    return first.reshape(len(X), -1)[:, 0]


def _weights_of(module: nn.Module, layers: list[str]) -> list[str]:
    return [
        name
        for layer in layers
        for name, _ in module.get_submodule(layer).named_parameters(layer)
    ]


def _gradients(output: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
    found = torch.autograd.grad(
        output, inputs, retain_graph=True, materialize_grads=True
    )
    return [gradient.to_dense() for gradient in found]


def _linear_factors(
    module: nn.Module, X: Tensor, layers: list[str]
) -> dict[str, tuple[Tensor, Tensor]]:
    if not layers:
        return {}
    with _taps(module) as taps:
        total = _mean(module(X), X).sum()
    taps = [tap for tap in taps if tap[0] in layers]
    gradients = _gradients(total, [output for *_, output in taps])
    factors = {}
    for (name, inputs, _), gradient in zip(taps, gradients, strict=True):
        if module.get_submodule(name).bias is not None:
            inputs = nn.functional.pad(inputs, (0, 1), value=1.0)
        factors[name] = gradient, inputs
    return factors


def _vectorized(module: nn.Module, X: Tensor, names: list[str]) -> Tensor:
    def mean(weights: dict[str, Tensor], row: Tensor) -> Tensor:
        outputs = torch.func.functional_call(module, weights, row[None])
        return _mean(outputs, row[None])[0]

    weights = {name: module.get_parameter(name).detach() for name in names}
    with torch.no_grad():
        found = torch.func.vmap(torch.func.grad(mean), (None, 0))(weights, X)
    return torch.cat([found[name].reshape(len(X), -1) for name in names], dim=1)


def _row_by_row(module: nn.Module, X: Tensor, names: list[str]) -> Tensor:
    weights = [module.get_parameter(name) for name in names]
    found = (_gradients(_mean(module(row), row)[0], weights) for row in X.split(1))
    return torch.stack([torch.cat([g.flatten() for g in each]) for each in found])
