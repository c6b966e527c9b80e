"""Training one net in skorch's own loop, where every hook and callback runs."""

from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from skorch.helper import predefined_split

from ._batches import Epoch, TensorRows
from ._member import Member, check_not_diverged, raised_by_callback
from ._seeding import seeded_if_random


class _DivergenceGuard(Callback):
    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        check_not_diverged(net)


def train_alone(member: Member, data: TensorRows, epoch: Epoch) -> NeuralNet:
    net = member.net
    train = data.take(member.train).to(net.device)
    split = net.train_split
    net.train_split = None
    if len(member.valid):
        net.train_split = predefined_split(data.take(member.valid).to(net.device))
    net.iterator_train__epoch, net.iterator_train__seed = epoch, member.seed
    net.callbacks_.append(("divergence", _DivergenceGuard()))

    with seeded_if_random(net.module_, train.example, member.seed):
        # `net.fit` would do the same, but it also swallows Ctrl-C.
        net.notify("on_train_begin", X=train.X, y=train.y)
        try:
            net.fit_loop(train)
        except KeyboardInterrupt as interrupt:
            if not raised_by_callback(interrupt):
                raise
        net.notify("on_train_end", X=train.X, y=train.y)
    check_not_diverged(net)
    net.callbacks_.pop()
    # A module that keeps an activation cannot be copied while that has a gradient.
    with torch.no_grad():
        net.module_.eval()(train.example)
    net.train_split = split
    return net
