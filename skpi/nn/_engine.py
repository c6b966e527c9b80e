"""Training K networks: side by side where that means the same, else one by one."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import torch
from sklearn.utils.parallel import Parallel, delayed
from skorch import NeuralNet
from skorch.callbacks import Checkpoint, TrainEndCheckpoint
from tqdm.auto import tqdm

from ._allocator import keep_freed_memory
from ._batches import TensorRows, plan_epoch
from ._member import Member
from ._skorch_loop import train_alone
from ._stacked_loop import StackedLoop

_MOST_WEIGHTS = 300_000  # in one stack on a CPU; more would spill out of the cache


def train(
    members: Sequence[Member],
    data: TensorRows,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> list[NeuralNet]:
    """Train each member on its own rows, and return the nets in the same order.

    All members take as many steps in an epoch as the one with the most rows.
    """
    keep_freed_memory()
    first = members[0].net
    epoch = plan_epoch(first, max(len(member.train) for member in members))
    n_stacks = 1
    if torch.device(first.device).type == "cpu":
        n_weights = sum(weight.numel() for weight in first.module_.parameters())
        n_stacks = min(1 + len(members) * n_weights // _MOST_WEIGHTS, len(members))
    on_device = data.to(first.device)
    loops = [
        StackedLoop.if_possible([members[k] for k in part], on_device, epoch)
        for part in np.array_split(np.arange(len(members)), n_stacks)
    ]
    if all(loops):
        for loop in filter(None, loops):
            loop.run(verbose)
        return [member.net for member in members]
    for member in members:
        _give_own_folder(member.net)
    jobs = (delayed(train_alone)(member, data, epoch) for member in members)
    nets = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    return list(tqdm(nets, "networks", len(members), disable=not verbose))


def _give_own_folder(net: NeuralNet) -> None:
    """Keep a copy's checkpoints from replacing the user's, or another copy's."""
    for _, callback in net.callbacks_:
        if not isinstance(callback, Checkpoint | TrainEndCheckpoint):
            continue
        files = {
            name: Path(callback.dirname, file)
            for name, file in vars(callback).items()
            if name.startswith("f_") and isinstance(file, str | Path)
        }
        if files:
            parent = next(iter(files.values())).parent
            vars(callback).update({name: path.name for name, path in files.items()})
            callback.dirname = mkdtemp(prefix="skpi_", dir=parent)
            callback.initialize()
