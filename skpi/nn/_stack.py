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
from ._tabular_mlp import GatedLinear, TabularMLP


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


class _StackedLinear(_StackedLayer):
    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__(layers)
        # Stored in the order in which its gradient arrives, which spares a copy.
        self.weight.data = self.weight.data.mT.contiguous().mT

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self._weight(), self.bias
        n_members, n_out, n_in = weight.shape
        is_split = x.shape[:-2] == (n_members,)  # views cost as much as small products
        parts = x if is_split else x.reshape(n_members, -1, n_in)
        if n_out == 1:  # for which a batched matrix product is several times slower
            out = (parts * weight).sum(-1, keepdim=True)
            out = out if bias is None else out + bias.unsqueeze(1)
        elif bias is None:
            out = parts.bmm(weight.mT)
        else:
            out = torch.baddbmm(bias.unsqueeze(1), parts, weight.mT)
        return out if is_split else out.view(*x.shape[:-1], n_out)

    def _weight(self) -> Tensor:
        return self.weight


class _StackedGatedLinear(_StackedLinear):
    gate: Tensor

    def _weight(self) -> Tensor:
        return self.weight * self.gate.unsqueeze(1)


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

    The parameters of `module` keep their names. For K > 1 they gain a first axis.

    Attributes
    ----------
    n_members : int
    device : torch.device
    features : torch module
        The start of the module that has no weights, and so is the same for all copies.
        `forward` is this and then `from_features`.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.module = copy.deepcopy(modules[0])
        self.n_members = len(modules)
        self.device = next(self.module.parameters()).device
        self.features: nn.Module = nn.Identity()
        if type(self.module) is TabularMLP:
            self.features = self.module.features
        for name, layer in modules[0].named_modules():
            if _owns_weights(layer) and len(modules) > 1:
                stacked = _STACKED[type(layer)](
                    [m.get_submodule(name) for m in modules]
                )
                self.set_submodule(f"module.{name}".rstrip("."), stacked)

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(x.flatten(0, 1))
        return self.from_features(features.unflatten(0, x.shape[:2]))

    def for_all(self, x: Tensor) -> Tensor:
        """Return each copy's outputs for the same inputs (n, ...)."""
        features = self.features(x)
        return self.from_features(features.expand(self.n_members, *features.shape))

    def from_features(self, features: Tensor) -> Tensor:
        """Return the outputs for features (K, n, ...)."""
        if type(self.module) is TabularMLP:
            return self.module.layers(features)
        return as_matrix(self.module(features.flatten(0, 1)), *features.shape[:2])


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
