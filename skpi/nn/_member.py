"""One network's part in a training run, and the ways in which it can end."""

import dis
import math
import traceback
from typing import NamedTuple

import numpy as np
from skorch import NeuralNet
from skorch.callbacks import Callback


class Member(NamedTuple):
    """An initialised net, the rows that it trains and validates on, and its seed."""

    net: NeuralNet
    train: np.ndarray
    valid: np.ndarray
    seed: int


def check_not_diverged(net: NeuralNet) -> None:
    """Raise an error if the last epoch's loss is beyond repair."""
    # Targets are scaled so that an untrained net has a loss near one.
    loss = net.history[-1].get("train_loss", 0.0) if net.history else 0.0
    if not math.isfinite(loss) or loss > 1e20:
        raise FloatingPointError(
            f"Training diverged: the loss is {loss:.3g} in epoch {len(net.history)}. "
            f"Lower the learning rate (lr={net.lr})."
        )


def raised_by_callback(interrupt: KeyboardInterrupt) -> bool:
    """Tell a callback's `raise`, which is how skorch stops early, from Ctrl-C."""
    *_, (frame, _) = traceback.walk_tb(interrupt.__traceback__)
    instruction = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    by_callback = isinstance(frame.f_locals.get("self"), Callback)
    return by_callback and instruction == "RAISE_VARARGS"
