"""Drawing bootstrap samples that keep groups whole."""

from dataclasses import replace

import numpy as np

from skpi.inputs import Sample, Split


def split_by_draw(units: np.ndarray, drawn: np.ndarray) -> Split:
    """Train on each row as often as its unit was `drawn`, and hold out the rest."""
    counts = np.bincount(drawn, minlength=units.max() + 1)[units]
    return Split(np.repeat(np.arange(len(units)), counts), np.flatnonzero(counts == 0))


def resample_blocks(sample: Sample, length: int, rng: np.random.Generator) -> Split:
    """Draw blocks of consecutive groups with replacement, leaving some block out."""
    units = sample.units()
    n_units = units.max() + 1
    if n_units < 2 * length:
        raise ValueError(
            f"The bootstrap needs at least 2 blocks of {length}, but n_samples="
            f"{len(sample)} gives only {n_units} distinct rows or groups."
        )
    # Blocks do not overlap, so what is held out is whole blocks too. The cuts move from
    # one draw to the next, and the last block wraps around.
    n_blocks = n_units // length
    blocks = (units + rng.integers(n_units)) % n_units * n_blocks // n_units
    while True:
        split = split_by_draw(blocks, rng.integers(n_blocks, size=n_blocks))
        if len(split.held_out):
            return split


def with_rows_as_groups(sample: Sample) -> Sample:
    """Label the rows, so that a member's own splits keep repeated draws together."""
    return replace(sample, groups=sample.units())
