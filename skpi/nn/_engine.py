"""Training K networks: side by side where that means the same, else one by one."""

from collections.abc import Sequence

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
    for k, member in enumerate(members[:-1]):
        _give_own_files(member.net, f"member{k}_")
    jobs = (delayed(train_alone)(member, data, epoch) for member in members)
    nets = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    return list(tqdm(nets, "networks", len(members), disable=not verbose))


def _give_own_files(net: NeuralNet, prefix: str) -> None:
    """Keep members from loading each other's checkpoints."""
    for _, callback in net.callbacks_:
        if isinstance(callback, Checkpoint | TrainEndCheckpoint):
            callback.fn_prefix += prefix
            callback.initialize()
