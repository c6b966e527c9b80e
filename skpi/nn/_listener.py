"""A stacked member's history and callbacks."""

from typing import Any

import numpy as np
from skorch import NeuralNet
from skorch.callbacks import (
    EarlyStopping,
    EpochTimer,
    LRScheduler,
    PassthroughScoring,
    PrintLog,
)
from torch.optim.lr_scheduler import ReduceLROnPlateau

from ._member import check_not_diverged, raised_by_callback

_LOSSES = ("train_loss", "valid_loss")


class Listener:
    """Report each epoch to one net, as skorch's own loop would.

    Attributes
    ----------
    keeps_weights : bool
        Whether the weights of the last epoch are the ones to end with, so far.
    """

    def __init__(self, net: NeuralNet) -> None:
        self.net = net
        self.keeps_weights = True
        self.lowest = dict.fromkeys(_LOSSES, np.inf)
        self.callbacks = [
            callback
            for _, callback in net.callbacks_
            if type(callback) is not PassthroughScoring
            and (net.verbose or type(callback) is not PrintLog)
        ]
        # The stack holds the weights, so it is the one to remember the best.
        self.loads_best = [c for c in self.callbacks if getattr(c, "load_best", False)]
        for callback in self.loads_best:
            callback.load_best = False
        self._notify("on_train_begin")
        if any(isinstance(callback, LRScheduler) for callback in self.callbacks):
            net.optimizer_.step()  # a no-op, which schedulers expect to come first

    @staticmethod
    def can_serve(net: NeuralNet) -> bool:
        """Tell whether all callbacks only need to hear of each epoch's losses."""
        return all(_needs_losses_only(callback) for _, callback in net.callbacks_)

    def begin_epoch(self) -> None:
        self.net.on_epoch_begin(self.net)
        self._notify("on_epoch_begin")

    def end_epoch(self, **batches: tuple[np.ndarray, np.ndarray]) -> bool:
        """Record the losses and sizes of the batches; tell whether to stop."""
        record = self.net.history[-1]
        for prefix, (losses, counts) in batches.items():
            if not counts.any():
                continue
            name, size = f"{prefix}_loss", f"{prefix}_batch_size"
            pairs = zip(losses.tolist(), counts.tolist(), strict=True)
            record["batches"] += [{name: loss, size: count} for loss, count in pairs]
            record[f"{prefix}_batch_count"] = len(counts)
            record[name] = mean = float(losses @ counts / counts.sum())
            record[f"{name}_best"] = mean < self.lowest[name]
            self.lowest[name] = min(mean, self.lowest[name])
        check_not_diverged(self.net)

        stops = False
        try:
            self._notify("on_epoch_end")
        except KeyboardInterrupt as interrupt:
            if not (stops := raised_by_callback(interrupt)):
                raise
        self.keeps_weights = all(
            c.best_epoch_ == record["epoch"] for c in self.loads_best
        )
        return stops

    def end_training(self) -> None:
        self._notify("on_train_end")
        for callback in self.loads_best:
            callback.load_best = True

    def _notify(self, hook: str) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(self.net)


def _needs_losses_only(callback: Any) -> bool:
    if type(callback) is EarlyStopping:
        return callback.monitor in _LOSSES
    if type(callback) is PassthroughScoring:
        return callback.name in _LOSSES
    if type(callback) is LRScheduler:
        adapts = issubclass(callback.policy_, ReduceLROnPlateau)
        return callback.step_every == "epoch" and not adapts
    return type(callback) in (EpochTimer, PrintLog)
