"""Checks and splits of what users pass in. Internal to skpi."""

from ._parameters import check_bounds, check_choice, check_levels, make_rng, next_seed
from ._rows import as_floats, as_frame, column_of, count_rows, row_chunks, take_rows
from ._sample import Sample, check_weights
from ._splits import Split, draw_splits, hold_out

__all__ = [
    "Sample",
    "Split",
    "as_floats",
    "as_frame",
    "check_bounds",
    "check_choice",
    "check_levels",
    "check_weights",
    "column_of",
    "count_rows",
    "draw_splits",
    "hold_out",
    "make_rng",
    "next_seed",
    "row_chunks",
    "take_rows",
]
