"""Keeping the memory of activations at hand between steps."""

import torch


def keep_freed_memory() -> None:
    """Have the C allocator reuse blocks of a few megabytes instead of returning them.

    glibc gives such blocks back to the system, and faulting them in again at every step
    can double its time. It stops once it has seen a larger block freed (up to 32 MB).
    This block is never touched, so it costs no memory.
    """
    torch.empty(30_000_000, dtype=torch.uint8)
