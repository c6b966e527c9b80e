"""Training many nets in one batched pass."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from skorch import NeuralNet, NeuralNetRegressor
from torch import Tensor, optim
from tqdm.auto import trange

from ._batches import Epoch, TensorRows, shuffled_epochs
from ._listener import Listener
from ._member import Member
from ._objective import Objective
from ._seeding import seeded_if_random
from ._soap import SOAP
from ._stack import ModuleStack, stack_modules
from ._tabular import TabularNet

# These never mix one member's gradients with another's.
_SEPARABLE_OPTIMIZERS = (
    SOAP,
    optim.SGD,
    optim.Adam,
    optim.AdamW,
    optim.Adamax,
    optim.NAdam,
    optim.RAdam,
    optim.RMSprop,
    optim.Adagrad,
    optim.Adadelta,
)
_VALIDATION_ROWS = 2048  # over all members, in one pass
_MOST_FEATURES = 2**24  # values to keep; more are computed anew for each batch


class _Dealt(NamedTuple):
    """Rows dealt into batches: tensors of shape (n_batches, K, width, ...).

    `share` weights each loss within its batch, and is zero on padding. `counts`, of
    shape (n_batches, K), has the number of rows that are not padding.
    """

    rows: Tensor
    y: Tensor
    share: Tensor
    size: Tensor | None
    counts: np.ndarray


class StackedLoop:
    """The members' modules, objectives and optimizers, each stacked into one."""

    def __init__(
        self,
        members: Sequence[Member],
        stack: ModuleStack,
        data: TensorRows,
        epoch: Epoch,
    ) -> None:
        self.members, self.stack = list(members), stack
        self.data, self.epoch = data, epoch
        self.features: Tensor | None = None
        self.listeners = [Listener(member.net) for member in members]
        self.orders = [shuffled_epochs(len(m.train), epoch, m.seed) for m in members]
        self.objective = Objective.stack([member.net.criterion_ for member in members])
        named = [*stack.module.named_parameters(), *self.objective.named_parameters()]
        self.weights = [weight for _, weight in named]
        self.best = [values.clone() for values in self._by_member()]
        net = members[0].net
        args, kwargs = net.get_params_for_optimizer("optimizer", named)
        if net.optimizer is SOAP:
            kwargs["stacked"] = len(members) > 1
        self.optimizer = net.optimizer(*args, **kwargs)

    @classmethod
    def if_possible(
        cls, members: Sequence[Member], data: TensorRows, epoch: Epoch
    ) -> Self | None:
        """Return the loop, unless stacking could change what the net does."""
        net = members[0].net
        if not (
            type(net) in (NeuralNet, NeuralNetRegressor, TabularNet)
            and net.optimizer in _SEPARABLE_OPTIMIZERS
            and Listener.can_serve(net)
        ):
            return None
        stack = stack_modules([member.net.module_ for member in members], data.example)
        return None if stack is None else cls(members, stack, data, epoch)

    def run(self, verbose: int = 0) -> None:
        """Train until each member has stopped, and hand the nets their weights."""
        net, seed = self.members[0].net, self.members[0].seed
        if (
            len(self.data) * self.stack.features(self.data.X[:1]).numel()
            < _MOST_FEATURES
        ):
            self.features = self.stack.features(self.data.X)
        with (
            seeded_if_random(net.module_, self.data.example, seed),
            torch.enable_grad(),
        ):
            valid = self._deal_validation()
            for _ in trange(net.max_epochs, desc="epochs", disable=not verbose):
                stopped = self._run_epoch(valid)
                if stopped.any():
                    self._retire(stopped)
                    if not self.members:
                        break
                    valid = self._deal_validation()
            self._retire(np.ones(len(self.members), dtype=bool))
        self.features = None

    def _by_member(self) -> list[Tensor]:
        """Return the weights with a first axis, which those of a single net lack."""
        alone = self.stack.n_members == 1
        return [weight.data[None] if alone else weight.data for weight in self.weights]

    def _averaged(self) -> Any:
        return getattr(self.optimizer, "averaged", nullcontext)()

    def _run_epoch(self, valid: _Dealt) -> np.ndarray:
        """Take one epoch of steps, and tell which members stop after it."""
        for listener in self.listeners:
            listener.begin_epoch()
        # Schedulers act on the nets' own optimizers, and on all alike.
        own_groups = self.members[0].net.optimizer_.param_groups
        for group, own in zip(self.optimizer.param_groups, own_groups, strict=True):
            group.update({key: own[key] for key in own.keys() - {"params"}})

        rows = [
            m.train[next(o)] for m, o in zip(self.members, self.orders, strict=True)
        ]
        train = self._deal(rows, self.epoch.n_batches)
        train_losses = self._pass(train, training=True)
        with torch.no_grad(), self._averaged():
            valid_losses = self._pass(valid, training=False)
            stopped = np.array(
                [
                    listener.end_epoch(
                        train=(train_losses[:, k], train.counts[:, k]),
                        valid=(valid_losses[:, k], valid.counts[:, k]),
                    )
                    for k, listener in enumerate(self.listeners)
                ]
            )
            if kept := [
                k for k, each in enumerate(self.listeners) if each.keeps_weights
            ]:
                index = torch.tensor(kept)
                for best, values in zip(self.best, self._by_member(), strict=True):
                    best[index] = values[index]
        return stopped

    def _pass(self, dealt: _Dealt, training: bool) -> np.ndarray:
        """Return the mean losses, of shape (n_batches, K); if training, take steps."""
        self.stack.train(training)
        self.objective.train(training)
        history = []
        sizes = [None] * len(dealt.y) if dealt.size is None else dealt.size
        batches = zip(dealt.rows, dealt.y, dealt.share, sizes, strict=True)
        for rows, y, share, size in batches:
            outputs = self.stack.from_features(self._features(rows))
            losses = self.objective.losses(outputs, y, size)
            if training:
                losses.backward(share)
                self.optimizer.step()
                for weight in self.weights:
                    weight.grad = None
            history.append(losses.detach())
        return (torch.stack(history) * dealt.share).sum((2, 3)).cpu().numpy()

    def _features(self, rows: Tensor) -> Tensor:
        if self.features is None:
            found = self.stack.features(self.data.X.index_select(0, rows.view(-1)))
        else:
            found = self.features.index_select(0, rows.view(-1))
        return found.view(*rows.shape, *found.shape[1:])

    def _deal(self, rows_of: Sequence[np.ndarray], n_batches: int) -> _Dealt:
        width = max(1, -(-max(map(len, rows_of)) // n_batches))
        padded: np.ndarray = np.full((len(rows_of), width * n_batches), -1)
        for slots, rows in zip(padded, rows_of, strict=True):
            slots[: len(rows)] = rows
        padded = padded.reshape(-1, width, n_batches).transpose(2, 0, 1).copy()
        real = padded >= 0
        counts = real.sum(-1)
        # Padding repeats a member's own row, so a loss that it would not otherwise
        # meet cannot turn its gradient into NaN.
        padded = np.where(real, padded, np.maximum(padded[:1, :, :1], 0))

        data = self.data
        index = torch.from_numpy(padded).to(data.y.device)
        y = data.y[index]
        scale = 1 / (np.maximum(counts, 1) * y.shape[-1]).astype(np.float32)
        share = torch.from_numpy(real * scale[..., None]).to(y)[..., None]
        if data.weight is not None:
            share = share * data.weight[index]
        size = None if data.size is None else data.size[index]
        return _Dealt(index, y, share.expand_as(y), size, counts)

    def _deal_validation(self) -> _Dealt:
        rows = [member.valid for member in self.members]
        if self.epoch.n_rows:
            # Epochs of a fixed length are short, and validation must not outweigh them.
            most = max(2000, self.epoch.n_rows // 16)
            rows = [each[:: 1 + len(each) // most] for each in rows]
        return self._deal(rows, 1 + sum(map(len, rows)) // _VALIDATION_ROWS)

    @torch.no_grad()
    def _retire(self, done: np.ndarray) -> None:
        """Hand finished members their weights, and take them off the stack."""
        for k in np.flatnonzero(done):
            net = self.members[k].net
            own = [*net.module_.parameters(), *net.criterion_.parameters()]
            for weight, best in zip(own, self.best, strict=True):
                weight.copy_(best[k].view_as(weight))
            self.listeners[k].end_training()

        kept = np.flatnonzero(~done)
        self.members = [self.members[k] for k in kept]
        if not self.members:
            return
        self.listeners = [self.listeners[k] for k in kept]
        self.orders = [self.orders[k] for k in kept]
        index = torch.from_numpy(kept)

        def select(stacked: Tensor) -> Tensor:
            # Fused optimizers need weights and their state in one order in memory.
            return torch.empty_like(stacked[: len(kept)]).copy_(stacked[index])

        self.best = [select(best) for best in self.best]
        for weight in self.weights:
            weight.data = select(weight.data)
            state = self.optimizer.state[weight]
            for name, value in state.items():
                if isinstance(value, Tensor) and value.ndim:
                    state[name] = select(value)
