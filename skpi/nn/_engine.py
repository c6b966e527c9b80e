"""Training K networks: side by side where that means the same, else one by one."""

from collections.abc import Sequence

from sklearn.utils.parallel import Parallel, delayed
from skorch import NeuralNet
from skorch.callbacks import Checkpoint, TrainEndCheckpoint
from tqdm.auto import tqdm

from ._allocator import keep_freed_memory
from ._batches import TensorRows, plan_epoch
from ._member import Member
from ._skorch_loop import train_alone
from ._stacked_loop import StackedLoop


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
    if loop := StackedLoop.if_possible(members, data.to(first.device), epoch):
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
