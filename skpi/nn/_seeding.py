"""Seeding torch for a while, without a trace."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor, nn

# Layers draw from torch's global generator, which all threads share.
_LOCK = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    """Seed the global generators of the CPU and `device`, and restore them after."""
    device = torch.device(device)
    devices = [] if device.type == "cpu" else [device]
    with _LOCK, torch.random.fork_rng(devices, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def seeded_if_random(
    module: nn.Module, example: Tensor, seed: int
) -> AbstractContextManager[None]:
    """Like `seeded`, but let other threads go on if training draws no numbers."""
    if example.device.type == "cpu":
        with seeded(seed), torch.no_grad():
            before = torch.get_rng_state()
            buffers = {name: b.clone() for name, b in module.named_buffers()}
            torch.func.functional_call(module.train(), buffers, example)
            if torch.equal(before, torch.get_rng_state()):
                return nullcontext()
    return seeded(seed, example.device)
