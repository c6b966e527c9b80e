"""The loss of a family, as a skorch criterion."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from skpi.distributions import Family


class Objective(nn.Module):
    """Turn the outputs of K networks into parameters of a family, and into losses.

    Parameters
    ----------
    family : Family
    n_predicted : int
        How many of a target's parameters the network predicts. The others are
        constants, which are learned here.
    offset : ndarray of shape (n_targets,)
        Added to the mean on the link scale, so that training starts near the data.
    scale : float, default=1
        Multiplies the loss, to bring its curvature near one.
    point_loss : torch loss with ``reduction="none"``, default=None
        Replaces the family's loss; only the mean is then learned.
    """

    offset: Tensor

    def __init__(
        self,
        family: Family,
        n_predicted: int,
        offset: np.ndarray,
        scale: float = 1.0,
        point_loss: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.family = family
        self.n_predicted = n_predicted
        self.scale = scale
        self.point_loss = point_loss
        shifts = torch.zeros(len(offset), family.n_params)
        shifts[:, 0] = torch.as_tensor(offset)
        self.register_buffer("offset", shifts)
        self.has_offset = bool(np.any(offset))
        n_constants = family.n_params - n_predicted
        constants = torch.zeros(1, 1, len(offset), n_constants)
        learned = point_loss is None and n_constants > 0
        self.constants = nn.Parameter(constants, requires_grad=learned)

    @property
    def n_outputs(self) -> int:
        """The number of outputs that the network needs."""
        return len(self.offset) * self.n_predicted

    @classmethod
    def stack(cls, objectives: Sequence[Self]) -> Self:
        """Return one objective that holds the constants of all."""
        stacked = copy.deepcopy(objectives[0])
        stacked.constants.data = torch.cat([each.constants.data for each in objectives])
        return stacked

    def select(self, members: list[int]) -> Self:
        """Return the objective of some members of a stack."""
        selected = copy.deepcopy(self)
        selected.constants.data = self.constants.data[members]
        return selected

    def params(self, outputs: Tensor) -> Tensor:
        """Map outputs (K, n, n_outputs) to parameters (K, n, n_targets, n_params)."""
        params = outputs.unflatten(-1, (-1, self.n_predicted))
        if self.constants.numel():
            constants = self.constants.to(params).expand(*params.shape[:-1], -1)
            params = torch.cat([params, constants], dim=-1)
        if self.has_offset:
            params = params + self.offset.to(params)
        return self.family.activate(params)

    def losses(self, outputs: Tensor, y: Tensor, size: Any) -> Tensor:
        """Return the loss of each target, of shape (K, n, n_targets)."""
        if self.point_loss is not None:
            return self.point_loss(outputs, y)
        loss = self.family.loss if self.training else self.family.stopping_loss
        losses = loss(self.params(outputs), y, 1.0 if size is None else size)
        return losses if self.scale == 1 else self.scale * losses

    def forward(self, outputs: Any, y: Tensor) -> Tensor:
        """Return the mean loss of a batch from `Batches`."""
        outputs = as_matrix(outputs, len(y))
        losses = self.losses(outputs[None], y[None], getattr(y, "row_size", None))
        weight = getattr(y, "row_weight", None)
        return (losses if weight is None else losses * weight).mean()

    def point(self, outputs: Tensor) -> Tensor:
        """Return the mean of each target: what skorch's scoring callbacks compare."""
        params = self.params(as_matrix(outputs, len(outputs))[None])[0]
        return torch.as_tensor(self.family.mean(params.detach().cpu().numpy(), 1.0))


def as_matrix(outputs: Any, *rows: int) -> Tensor:
    """Give each row of the input one row of outputs, however the module shaped them."""
    if isinstance(outputs, tuple):
        outputs = outputs[0]
    return outputs.reshape(*rows, -1)
