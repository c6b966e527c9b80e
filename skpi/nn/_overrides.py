"""Checking that a subclass of skorch's net trains as skpi will predict."""

from typing import Any

import torch
from skorch import NeuralNet

from ._batches import TensorRows
from ._objective import as_matrix


@torch.no_grad()
def check_overrides(net: NeuralNet, batch: TensorRows) -> None:
    """Refuse an initialised net whose `infer` or `get_loss` would undo skpi's work."""
    name, (X, y) = type(net).__name__, batch[:]
    outputs = net.module_.eval()(X)
    inferred = net.infer(X)
    ours, theirs = (as_matrix(each, len(X)) for each in (outputs, inferred))
    if ours.shape != theirs.shape or not torch.allclose(ours, theirs):
        raise ValueError(
            f"{name}.infer does more than call the module, which is all that skpi "
            "does to predict. Move that into the module's `forward`."
        )

    heard: list[Any] = []
    hook = net.criterion_.register_forward_pre_hook(lambda _, args: heard.append(args))
    try:
        net.get_loss(inferred, y, X=X, training=True)
    finally:
        hook.remove()
    if not heard:
        raise ValueError(
            f"{name}.get_loss does not use the criterion, which is where skpi puts the "
            "loss that its intervals need. Call super().get_loss, and add only "
            "penalties to it."
        )
    given = heard[0][1]
    same = given.shape == y.shape and torch.equal(given, y)
    if not same or vars(given).keys() != vars(y).keys():
        raise ValueError(
            f"{name}.get_loss changes y_true, which loses its meaning, its weights or "
            "its exposure. Pass it on as it is: skpi sets its type and its shape."
        )
