"""Splits that are drawn once, shuffled, and keep groups and copies together."""

import copy
import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from ._parameters import next_seed
from ._sample import Sample


class Split(NamedTuple):
    """Positions of the rows to train on and of those held out."""

    train: np.ndarray
    held_out: np.ndarray


def draw_splits(cv: Any, sample: Sample, rng: np.random.Generator) -> list[Split]:
    """Split by a share to hold out, a number of folds, a splitter or a list."""
    if cv is None or isinstance(cv, Integral):
        return _folds(5 if cv is None else int(cv), sample, rng)
    if isinstance(cv, Real):
        return [hold_out(float(cv), sample, rng)]
    return _follow_splitter(cv, sample, rng)


def hold_out(share: float, sample: Sample, rng: np.random.Generator) -> Split:
    """Hold out a random `share` of the rows, rounded up to whole groups."""
    if not 0 < share < 1:
        raise ValueError(f"The share to hold out must lie in (0, 1), got {share}.")
    units = _shuffled_units(sample, rng)
    ends = np.bincount(units).cumsum()
    wanted = math.ceil(round(share * len(sample), 9))
    return _split_by(units <= min(np.searchsorted(ends, wanted), len(ends) - 2))


def _folds(n_folds: int, sample: Sample, rng: np.random.Generator) -> list[Split]:
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2 folds, got {n_folds}.")
    folds = _shuffled_units(sample, rng) % n_folds
    return [_split_by(folds == fold) for fold in range(folds.max() + 1)]


def _shuffled_units(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    units = sample.units()
    if units.max() == 0:
        raise ValueError(
            "Holding rows out needs at least 2 rows in different groups, got "
            f"n_samples={len(sample)} in one group."
        )
    return rng.permutation(units.max() + 1)[units]


def _split_by(is_held_out: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))


def _follow_splitter(cv: Any, sample: Sample, rng: np.random.Generator) -> list[Split]:
    splitter = copy.copy(check_cv(cv))
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = next_seed(rng)
    # The user's indices count all rows, weightless ones too.
    whole, kept = sample.source or (sample, np.arange(len(sample)))
    wants_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    groups = whole.groups if wants_groups else None

    # Each group goes wherever the splitter sends one of its rows.
    units = sample.units()
    order = rng.permutation(len(sample))
    leader = kept[order[np.unique(units[order], return_index=True)[1]]][units]
    splits = []
    for train, test in splitter.split(whole.X, whole.y, groups):
        trains, tests = np.zeros((2, len(whole)), dtype=bool)
        trains[train], tests[test] = True, True
        if (trains & tests).any():
            raise ValueError("cv holds out rows that it also trains on.")
        split = Split(np.flatnonzero(trains[leader]), np.flatnonzero(tests[leader]))
        if len(split.train) and len(split.held_out):
            splits.append(split)
    if not splits:
        raise ValueError(f"cv={cv!r} gave no split with whole groups on both sides.")
    return splits
