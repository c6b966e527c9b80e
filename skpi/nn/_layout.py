"""What a module's layers say about the input that it expects."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ._seeding import seeded

_CONVOLUTIONS = nn.Conv1d | nn.Conv2d | nn.Conv3d


class Layout(NamedTuple):
    """How to present X to a module.

    Attributes
    ----------
    channel_axis : int
        The axis along which X has different quantities, each with its own unit.
    n_ids : int
        Whole numbers from zero to below this may be ids for an embedding.
    needs_integers : bool
        Whether all of X is ids, and the module does not cast them itself.
    """

    channel_axis: int = -1
    n_ids: int = 0
    needs_integers: bool = False


def read_layout(module: nn.Module, X: np.ndarray) -> Layout:
    """Inspect a module that may be changed in the process."""
    layers = [layer for layer in module.modules() if list(layer.parameters(False))]
    channels_first = (
        bool(layers)
        and isinstance(layers[0], _CONVOLUTIONS)
        and X.shape[1] == layers[0].in_channels != X.shape[-1]
    )
    embeddings = [e for e in layers if isinstance(e, nn.Embedding | nn.EmbeddingBag)]
    n_ids = max((embedding.num_embeddings for embedding in embeddings), default=0)
    needs_integers = False
    if n_ids and not (X % 1).any():
        try:
            with seeded(0), torch.no_grad():
                module.cpu().float().eval()(torch.tensor(X[:4], dtype=torch.float32))
        except (RuntimeError, IndexError):
            needs_integers = True
    return Layout(1 if channels_first else -1, n_ids, needs_integers)
