"""Fitting a user's module to the job: fresh weights and the right output layer."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from ._objective import as_matrix


@torch.no_grad()
def reset_weights(module: nn.Module) -> None:
    """Draw new values for all trainable parameters; frozen ones are kept."""
    ready = [p for p in module.parameters() if not nn.parameter.is_lazy(p)]
    frozen = [(p, p.clone()) for p in ready if not p.requires_grad]
    # Children first, so that a parent's own rule has the last word.
    for layer in reversed(list(module.modules())):
        if any(map(nn.parameter.is_lazy, layer.parameters(recurse=False))):
            continue
        for name in ("reset_parameters", "_reset_parameters"):
            if hasattr(layer, name):
                getattr(layer, name)()
                break
        else:
            # No rule is known for a bare parameter: keep its mean and spread only.
            for parameter in layer.parameters(recurse=False):
                if parameter.numel() > 1:
                    parameter.normal_(parameter.mean().item(), parameter.std().item())
    for parameter, values in frozen:
        parameter.copy_(values)


@torch.no_grad()
def size_output(module: nn.Module, example: Tensor, n_outputs: int) -> None:
    """Resize the last linear layer that runs, if the module's output needs it."""
    outputs, last = _trace(module, example)
    if outputs.shape[1] != n_outputs and last is not None:
        fresh = nn.Linear(last.in_features, n_outputs, bias=last.bias is not None)
        fresh.to(last.weight)
        last.weight, last.bias, last.out_features = fresh.weight, fresh.bias, n_outputs
        outputs, _ = _trace(module, example)
    if outputs.shape[1] != n_outputs:
        raise ValueError(
            f"{type(module).__name__} gives {outputs.shape[1]} outputs for a row, "
            f"where {n_outputs} are needed. Give it an `n_outputs` argument, or end "
            "it with an nn.Linear whose whole output is returned."
        )


@torch.no_grad()
def check_output_is_free(module: nn.Module, example: Tensor) -> None:
    """Refuse a module that ends in a ReLU, a sigmoid or the like."""
    outputs, last = _trace(module := copy.deepcopy(module), example)
    if last is None or last.bias is None or last.out_features != outputs.shape[1]:
        return
    reached = []
    for bias in (-1e4, 1e4):
        last.bias.fill_(bias)
        reached.append(_trace(module, example)[0])
    if torch.stack(reached).min() > -2 or torch.stack(reached).max() < 2:
        raise ValueError(
            f"{type(module).__name__} limits its output with a final activation, so it "
            "cannot reach standardised targets. Remove the activation, and use "
            "`bounds` or a `family` to limit the predictions."
        )


def _trace(module: nn.Module, example: Tensor) -> tuple[Tensor, Any]:
    """Return the outputs and the linear layer that ran last."""
    ran: list[nn.Module] = []
    hooks = [
        layer.register_forward_hook(lambda layer, *_: ran.append(layer))
        for layer in module.modules()
        if isinstance(layer, nn.Linear)
    ]
    try:
        outputs = as_matrix(module.eval()(example), len(example))
    except (RuntimeError, IndexError) as error:
        raise ValueError(
            f"{type(module).__name__} failed on a batch of shape "
            f"{tuple(example.shape)}: {error}. If the number of features is the cause, "
            "give the module an `n_features_in` argument or start it with "
            "nn.LazyLinear."
        ) from error
    finally:
        for hook in hooks:
            hook.remove()
    return outputs, ran[-1] if ran else None
