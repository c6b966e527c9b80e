"""Checks of the parameters that many estimators share."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np


def check_levels(confidence_level: Any) -> np.ndarray:
    """Return the level as a float array: 0-d for one, 1-d for a list."""
    levels = np.asarray(confidence_level)
    if levels.ndim > 1 or levels.size == 0 or levels.dtype.kind not in "fiu":
        raise ValueError(
            "confidence_level must be a number or a list of numbers, got "
            f"{confidence_level!r}."
        )
    for level in levels.flat:
        if not 0 < level < 1:
            hint = f" Did you mean {level / 100:g}?" if 1 < level < 100 else ""
            raise ValueError(
                f"confidence_level must lie strictly between 0 and 1, got {level:g}."
                f"{hint}"
            )
    # A list that also holds high levels is a sweep, not a slip.
    if (highest := levels.max()) <= 0.2:
        warnings.warn(
            f"confidence_level={highest:g} asks for intervals that cover {highest:.0%} "
            f"of outcomes: it is the level, not alpha. Did you mean {1 - highest:g}?",
            stacklevel=3,
        )
    # By way of text, so that a float32 0.9 is 0.9 and not 0.89999998.
    return levels.astype(str).astype(float)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_bounds(bounds: Any, y: np.ndarray) -> tuple[float, float]:
    """Return `bounds` as two floats, infinite where there is no limit."""
    if bounds is None:
        return -np.inf, np.inf
    if isinstance(bounds, str) and bounds == "auto":
        return (0.0 if np.nanmin(y) >= 0 else -np.inf), np.inf
    if np.shape(bounds) == (2,):
        low = -np.inf if bounds[0] is None else float(bounds[0])
        high = np.inf if bounds[1] is None else float(bounds[1])
        if low < high:
            if (outside := np.mean((y < low) | (y > high))) > 0:
                warnings.warn(
                    f"{outside:.1%} of the targets lie outside bounds={bounds!r}, "
                    "where no interval can cover them.",
                    stacklevel=4,
                )
            return low, high
    raise ValueError(
        f"bounds must be None, 'auto' or (low, high) with low < high, got {bounds!r}."
    )


def make_rng(random_state: Any) -> np.random.Generator:
    """Return a generator. Unlike scikit-learn's, `None` spares numpy's global one."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return np.random.default_rng(random_state)


def next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))
