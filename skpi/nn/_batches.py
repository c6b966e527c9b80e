"""Batches cut from tensors by index, in place of a DataLoader."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset


@dataclass
class TensorRows(Dataset):
    """Scaled training data.

    Attributes
    ----------
    X : Tensor of shape (n, ...)
    y : Tensor of shape (n, n_targets)
    weight, size : Tensor of shape (n, 1) or None
        Weights with a mean of one; the exposure or the trials.
    """

    X: Tensor
    y: Tensor
    weight: Tensor | None = None
    size: Tensor | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> tuple[Tensor, Tensor]:
        y = self.y[rows]
        # skorch hands only y to the criterion, and scoring callbacks need it plain.
        for name, values in [("row_weight", self.weight), ("row_size", self.size)]:
            if values is not None:
                setattr(y, name, values[rows])
        return self.X[rows], y

    def few(self) -> "TensorRows":
        """Return a few rows, to try a net on."""
        return self.take(np.arange(4) % len(self))

    @property
    def example(self) -> Tensor:
        """A few rows of X, to try a module on."""
        return self.few().X

    def _map(self, function: Any) -> "TensorRows":
        tensors = {name: function(t) for name, t in vars(self).items() if t is not None}
        return TensorRows(**tensors)

    def take(self, rows: np.ndarray) -> "TensorRows":
        """Return some of the rows."""
        return self._map(lambda tensor: tensor[torch.tensor(rows)])

    def to(self, device: Any) -> "TensorRows":
        """Return the rows on a device."""
        return self._map(lambda tensor: tensor.to(device))


class Epoch(NamedTuple):
    """The batches in an epoch, and the rows in it if not each row once."""

    n_batches: int
    n_rows: int | None = None


def plan_epoch(net: Any, n_rows: int) -> Epoch:
    options = net.get_params_for("iterator_train")
    if "epoch" in options:
        return options["epoch"]
    size = options.get("batch_size", net.batch_size)
    return Epoch(1 if size == -1 else math.ceil(n_rows / size))


def shuffled_epochs(n_rows: int, epoch: Epoch, seed: int) -> Iterator[np.ndarray]:
    """Yield, for ever, the positions of one epoch's rows in random order."""
    rng = np.random.default_rng(seed)
    wanted = epoch.n_rows or n_rows
    queue = np.empty(0, dtype=np.int64)
    while True:
        passes = math.ceil((wanted - len(queue)) / n_rows)
        queue = np.concatenate(
            [queue, *(rng.permutation(n_rows) for _ in range(passes))]
        )
        yield queue[:wanted]
        queue = queue[wanted:]


class Batches:
    """A skorch iterator over `TensorRows`.

    Rows are dealt out in turn, so batches differ by one row at most, and BatchNorm
    never meets a last batch of one.
    """

    def __init__(
        self,
        dataset: TensorRows,
        batch_size: int,
        epoch: Epoch | None = None,
        seed: int = 0,
    ) -> None:
        self.dataset = dataset
        self.batch_size = batch_size
        self.epoch = epoch
        if epoch is not None:
            self._orders = shuffled_epochs(len(dataset), epoch, seed)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        if self.epoch is None:
            for start in range(0, len(self.dataset), self.batch_size):
                yield self.dataset[start : start + self.batch_size]
            return
        order, n_batches = torch.from_numpy(next(self._orders)), self.epoch.n_batches
        for batch in range(min(n_batches, len(order))):
            yield self.dataset[order[batch::n_batches]]
