"""K copies of a module as one module.

The rows of all copies pass through the user's own `forward` as one long batch. Each
layer with weights is swapped for one that applies copy k's weights to the k-th part.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ._objective import as_matrix
from ._tabular_mlp import GatedLinear


class _StackedLayer(nn.Module):
    weight: Tensor
    bias: Tensor | None

    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        self.register_parameter("weight", None)
        self.register_parameter("bias", None)
        for name, first in layers[0].named_parameters():
            values = torch.stack([getattr(layer, name).data for layer in layers])
            self.register_parameter(name, nn.Parameter(values, first.requires_grad))


class _BatchedLinear(torch.autograd.Function):
    """K linear layers. Autograd's own gradients would need a transposed copy."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        n_members, n_out, n_in = weight.shape
        parts = x.reshape(n_members, -1, n_in)
        context.save_for_backward(parts, weight)
        result = x.new_empty((*x.shape[:-1], n_out))
        out = result.view(n_members, -1, n_out)
        if n_out == 1:
            # A row times a matrix is several times as fast as a matrix times a column.
            torch.bmm(weight, parts.mT, out=result.view(n_members, 1, -1))
        else:
            torch.bmm(parts, weight.mT, out=out)
        if bias is not None:
            out.add_(bias[:, None])
        return result

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        parts, weight = context.saved_tensors
        n_members, n_out, n_in = weight.shape
        shape, grad = grad.shape[:-1], grad.reshape(n_members, -1, n_out)
        for_x, _, for_bias = context.needs_input_grad
        grad_x = None
        if for_x:
            grad_x = (grad * weight if n_out == 1 else grad.bmm(weight)).view(
                *shape, -1
            )
        # The product is fastest with its narrow side first.
        if n_in < min(n_out, 16):
            grad_weight = parts.mT.bmm(grad).mT
        else:
            across = grad.view(n_members, 1, -1) if n_out == 1 else grad.mT
            grad_weight = across.bmm(parts)
        return grad_x, grad_weight, grad.sum(1) if for_bias else None


class _StackedLinear(_StackedLayer):
    def forward(self, x: Tensor) -> Tensor:
        weight = self._weight()
        if len(weight) > 1:
            return _BatchedLinear.apply(x, weight, self.bias)
        bias = None if self.bias is None else self.bias.squeeze(0)
        return nn.functional.linear(x, weight.squeeze(0), bias)

    def _weight(self) -> Tensor:
        return self.weight


class _StackedGatedLinear(_StackedLinear):
    gate: Tensor

    def _weight(self) -> Tensor:
        return self.weight * self.gate[:, None]


class _StackedLayerNorm(_StackedLayer):
    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__(layers)
        self.eps = layers[0].eps

    def forward(self, x: Tensor) -> Tensor:
        n_members, *shape = self.weight.shape
        out = nn.functional.layer_norm(x, shape, eps=self.eps)
        out = out.reshape(n_members, -1, *shape) * self.weight[:, None]
        return (out if self.bias is None else out + self.bias[:, None]).view(x.shape)


class _StackedEmbedding(_StackedLayer):
    def forward(self, ids: Tensor) -> Tensor:
        members = torch.arange(len(self.weight), device=ids.device)[:, None]
        return self.weight[members, ids.reshape(len(members), -1)].view(*ids.shape, -1)


_STACKED: dict[type, type[_StackedLayer]] = {
    nn.Linear: _StackedLinear,
    GatedLinear: _StackedGatedLinear,
    nn.LayerNorm: _StackedLayerNorm,
    nn.Embedding: _StackedEmbedding,
}


class ModuleStack(nn.Module):
    """Map inputs (K, n, ...) to outputs (K, n, n_outputs), each through its own copy.

    The parameters of `module` keep their names, and gain a first axis of length K.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.module = copy.deepcopy(modules[0])
        for name, layer in modules[0].named_modules():
            if _owns_weights(layer):
                stacked = _STACKED[type(layer)](
                    [m.get_submodule(name) for m in modules]
                )
                self.set_submodule(f"module.{name}".rstrip("."), stacked)

    def forward(self, x: Tensor) -> Tensor:
        n_members, n_rows = x.shape[:2]
        outputs = as_matrix(self.module(x.flatten(0, 1)), n_members * n_rows)
        return outputs.view(n_members, n_rows, -1)


def stack_modules(modules: Sequence[nn.Module], example: Tensor) -> ModuleStack | None:
    """Return the stack, or None if it would not compute what the modules do."""
    names = [name for name, _ in modules[0].named_parameters(remove_duplicate=False)]
    tied = len(names) > len(list(modules[0].parameters()))
    if tied or not all(map(_can_stack, modules[0].modules())):
        return None
    # `forward` is arbitrary code, so the proof is to try it, on unequal batches.
    batches = torch.stack([example[k % 2 :][:3] for k in range(len(modules))])
    stack = ModuleStack(modules).eval()
    with torch.no_grad():
        try:
            together = stack(batches)
        except (RuntimeError, AttributeError, IndexError, ValueError):
            return None
        for k in {0, len(modules) - 1}:
            alone = as_matrix(modules[k].eval()(batches[k]), batches.shape[1])
            if alone.shape != together[k].shape or not torch.allclose(
                alone, together[k], rtol=1e-4, atol=1e-5
            ):
                return None
    return stack


def _owns_weights(layer: nn.Module) -> bool:
    return next(layer.parameters(recurse=False), None) is not None


def _can_stack(layer: Any) -> bool:
    if hasattr(layer, "track_running_stats"):  # BatchNorm mixes rows
        return False
    if not _owns_weights(layer):
        return True
    if isinstance(layer, nn.Embedding) and (
        layer.padding_idx is not None
        or any([layer.max_norm, layer.sparse, layer.scale_grad_by_freq])
    ):
        return False
    # Other names mean a hook, such as weight normalisation.
    plain = set(layer.state_dict()) <= {"weight", "bias", "gate"}
    return plain and type(layer) in _STACKED
