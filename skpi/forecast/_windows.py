"""What the direct and the recursive strategy share about windows of the past."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ._clock import Clock
from ._scale import Power, Support
from ._series import Query, Series

MOST_ROWS = 300_000
_FIRST_ORIGIN = 3  # earlier ones have no errors to take a scale from
_N_FOLDS = 5


@dataclass(frozen=True)
class Design:
    """The shape of the windows.

    Attributes
    ----------
    lags : ndarray
        Increasing, from 1 for the last known value.
    seasons : list of int
        Increasing, and all above 1.
    cycles : list of float
        The days in each calendar cycle whose phase is an input.
    """

    horizon: int
    lags: np.ndarray
    seasons: list[int]
    cycles: list[float]
    clock: Clock
    support: Support

    @property
    def season(self) -> int:
        return self.seasons[0] if self.seasons else 1

    @property
    def memory(self) -> int:
        """The number of past values beyond which no forecast needs to look."""
        return int(max(10 * max(self.horizon, *self.seasons, 100), self.lags[-1] + 1))

    def power(self, series: Series, origin: int) -> Power:
        return Power.choose(series.y[: origin + 1][-5 * self.memory :], self.season)

    def calendar(self, series: Series, positions: np.ndarray) -> np.ndarray:
        """Return the phases of some positions, of shape (n, 2 * len(cycles))."""
        if not self.cycles:
            return np.empty((len(positions), 0))
        days = self.clock.days(series.ticks(positions))
        phases = 2 * np.pi * days[:, None] / self.cycles
        return np.hstack([np.sin(phases), np.cos(phases)])

    def unit(self, error: np.ndarray, level: np.ndarray, power: Power) -> np.ndarray:
        """Return a typical error, which for counts includes that of their blur."""
        if not self.support.whole:
            return error
        return np.hypot(error, power.slope(power.invert(level)) / 4)

    def scaled_targets(
        self,
        y: np.ndarray,
        anchor: np.ndarray,
        unit: np.ndarray,
        power: Power,
        rng: np.random.Generator,
    ) -> np.ndarray:
        blurred = self.support.blur(y, unit / power.slope(y), rng)
        # The first move of a flat series is infinitely surprising.
        return np.clip((power.apply(blurred) - anchor) / unit, -50, 50)


def choose_lags(
    lags: Any, seasons: list[int], longest: int, horizon: int, recursive: bool
) -> np.ndarray:
    """Return the lags in order, or say how long a series must be for them."""
    if isinstance(lags, str) and lags == "auto":
        n_recent = max([12, *(n + 1 for n in seasons if n <= 60)])
        chosen = np.arange(1, n_recent + 1)
        if recursive:
            chosen = np.union1d(chosen, np.add.outer(seasons, [-1, 0, 1])).astype(int)
        return chosen[chosen <= max(longest // 3, 1)]
    chosen = np.array(range(1, int(lags) + 1) if isinstance(lags, Integral) else lags)
    if chosen.ndim != 1 or chosen.dtype.kind != "i" or chosen.min() < 1:
        raise ValueError(
            f"lags must be 'auto', a positive integer or a list of them, got {lags!r}."
        )
    if longest < (needed := chosen.max() + horizon + 10):
        raise ValueError(
            f"lags={lags!r} and horizon={horizon} need a series of at least {needed} "
            f"steps, but the longest has {longest}. Use fewer lags, or lags='auto'."
        )
    return np.union1d(chosen, 1)


def draw_windows(
    series: Sequence[Series], n_steps: int, rng: np.random.Generator
) -> list[Query]:
    """Choose up to `MOST_ROWS` pairs of an origin and a step whose target is known."""
    sizes = np.array([len(each) for each in series], dtype=float)
    # Long series have more to teach, but each series matters to its owner.
    shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
    # More pairs than this would only repeat what the values have to say.
    n_rows = MOST_ROWS if n_steps == 1 else min(MOST_ROWS, 500 * np.sqrt(sizes.sum()))
    queries = []
    for each, quota in zip(series, np.ceil(n_rows * shares).astype(int), strict=True):
        if n_steps == 1:
            # Consecutive errors are needed to draw blocks of them.
            targets = np.arange(len(each))[-quota:]
            steps = np.ones(len(targets), dtype=int)
        else:
            n_pairs = len(each) * n_steps
            pairs = np.sort(rng.choice(n_pairs, min(quota, n_pairs), replace=False))
            targets, steps = pairs // n_steps, pairs % n_steps + 1
        kept = each.counted[targets] & (
            targets - steps >= max(_FIRST_ORIGIN, min(len(each) // 8, 200))
        )
        if kept.any():
            queries.append(Query(each, (targets - steps)[kept], steps[kept]))
    return queries


def label_folds(queries: Sequence[Query], horizon: int) -> np.ndarray:
    """Return the fold of each row's first step and of its target, of shape (2, n).

    Many series are dealt out whole. A few are cut into stretches of time, the same in
    each, of which the latest is in the last fold.
    """
    if len(queries) >= 4 * _N_FOLDS:
        sizes = [len(query.steps) for query in queries]
        return np.tile(np.repeat(np.arange(len(queries)) % _N_FOLDS, sizes), (2, 1))
    typical = np.median([query.series.n_values for query in queries])
    times = np.hstack(
        [q.series.ticks([q.origins + 1, q.targets]) // q.series.stride for q in queries]
    )
    length = int(np.clip(typical // (_N_FOLDS + 1), 1, max(8 * horizon, 100)))
    return ((times - times.max() - 1) // length) % _N_FOLDS


def lagged(
    x: np.ndarray, positions: np.ndarray, season: int, origins: np.ndarray
) -> np.ndarray:
    """Return `x` at some positions. Before its start, the same phase stands in."""
    return x[
        np.minimum(np.where(positions < 0, positions % season, positions), origins)
    ]
