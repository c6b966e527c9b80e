"""Finding the lengths of the seasons, from the calendar and from the values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from ._clock import Clock
from ._series import Series

_MOST_SERIES = 300
_MOST_STEPS = 5000
_LONGEST_LAG = 1100
_SIGNIFICANT = 4.5  # standard errors; hundreds of lengths are tried
_FEWEST_CYCLES = 1.9
_USUAL_PERIODS = (4, 7, 12, 24, 52)  # need less evidence


def choose_seasons(
    season_length: Any, series: Sequence[Series], clock: Clock
) -> list[float]:
    """Return the steps in each season, in increasing order."""
    if isinstance(season_length, str) and season_length == "auto":
        return _find_seasons(series, clock)
    return _check_seasons(season_length, max(map(len, series)))


def _find_seasons(series: Sequence[Series], clock: Clock) -> list[float]:
    """Return the steps in each season that the history is long enough to show."""
    longest = max(map(len, series))
    seasons = [n for n in clock.cycles().values() if _FEWEST_CYCLES * n <= longest]
    products, n_pairs = _lagged_products(series[:: 1 + len(series) // _MOST_SERIES])
    # Where the calendar suggests no season, only a clear one is believed.
    dated = clock.dtype.kind != "i"
    first = _strongest_period(
        products, n_pairs, longest, () if dated else _USUAL_PERIODS
    )
    if first is None:
        return seasons
    if not seasons:
        second = _strongest_multiple(products, n_pairs, first)
        return [first] if second is None else [first, second]
    # A harmonic or a multiple of a calendar season is nothing new.
    ratios = np.maximum(np.divide(seasons, first), np.divide(first, seasons))
    known = (np.abs(ratios - ratios.round()) < 0.1) & (ratios < 8)
    return seasons if known.any() else sorted([*seasons, first])


def _check_seasons(season_length: Any, longest: int) -> list[float]:
    """Return the seasons that a user gave, or say how long a series must be."""
    seasons = np.atleast_1d([] if season_length is None else season_length)
    if seasons.ndim > 1 or seasons.dtype.kind not in "iuf" or not (seasons >= 1).all():
        raise ValueError(
            "season_length must be 'auto', None, or one or more numbers from 1 up, got "
            f"{season_length!r}."
        )
    if longest < (needed := math.ceil(_FEWEST_CYCLES * seasons.max(initial=0))):
        raise ValueError(
            f"season_length={season_length!r} needs a series of at least {needed} "
            f"steps, but the longest has {longest}. Use season_length='auto'."
        )
    return np.unique(seasons[seasons >= 1.5]).tolist()


def _lagged_products(series: Sequence[Series]) -> tuple[np.ndarray, np.ndarray]:
    """Return, by lag, the sum of products of whitened values, and its terms."""
    total = np.zeros((2, _LONGEST_LAG))
    for each in series:
        if (white := _whitened(each.y[-_MOST_STEPS:])) is not None:
            both = np.stack([np.nan_to_num(white), ~np.isnan(white)])
            spectrum = np.abs(fft.rfft(both, fft.next_fast_len(2 * len(white)))) ** 2
            sums = fft.irfft(spectrum, fft.next_fast_len(2 * len(white)))
            total[:, : len(white)] += sums[:, : min(len(white), _LONGEST_LAG)]
    total[0, :2] = 0
    return total[0], total[1].round()


def _whitened(y: np.ndarray) -> np.ndarray | None:
    """Remove a line and the dependence on the last value, and tame outliers."""
    steps = np.flatnonzero(~np.isnan(y))
    if len(steps) < 8 or not np.isfinite(np.diff(y)).any():
        return None
    line = np.polynomial.Polynomial.fit(steps, y[steps], 1)
    rest = y - line(np.arange(len(y)))
    if np.nanstd(rest) <= 1e-12 * np.nanmax(np.abs(y)):
        return None
    persistence = np.nanmean(rest[1:] * rest[:-1]) / np.nanvar(rest)
    white = rest[1:] - np.clip(persistence, 0, 1) * rest[:-1]
    white = np.clip(white, -3 * np.nanstd(white), 3 * np.nanstd(white))
    # Without the second limit, two rare spikes would make a season of their distance.
    scores = (white - np.nanmean(white)) / max(np.nanstd(white), 1e-300)
    return scores.clip(-4, 4)


def _strongest_period(
    products: np.ndarray, n_pairs: np.ndarray, longest: int, usual: Sequence[int]
) -> int | None:
    periods = np.arange(2, int(min(longest / _FEWEST_CYCLES, _LONGEST_LAG / 2.5)) + 1)
    running = products.cumsum()
    evidence = np.zeros(len(periods))
    for i, period in enumerate(periods):
        lags = np.arange(period, _LONGEST_LAG - period, period)
        # A season stands out from the cycle around it, which mere persistence does not.
        ends = lags + period // 2
        excess = products[lags] - (running[ends] - running[ends - period]) / period
        # Seasons drift, so near cycles say more than far ones.
        weights = np.arange(1, len(lags) + 1) ** -0.3
        evidence[i] = weights @ excess / np.sqrt(max(weights**2 @ n_pairs[lags], 1))
    # Short series cannot give much evidence, and have few periods to try.
    needed = min(_SIGNIFICANT, 2.5 + np.sqrt(n_pairs[0]) / 6)
    evidence += 1.5 * np.isin(periods, usual)
    if not len(periods) or evidence.max() <= needed:
        return None
    return int(periods[evidence.argmax()])


def _strongest_multiple(
    products: np.ndarray, n_pairs: np.ndarray, period: int
) -> int | None:
    """Return a longer season, such as the week in hourly values."""
    counts = np.maximum(n_pairs[period::period][:14], 1)
    correlation = products[period::period][:14] / counts
    peaks = correlation[1:-1] - np.maximum(correlation[:-2], correlation[2:])
    evidence = peaks * np.sqrt(counts[2:] / 2) / (1.1 - min(correlation[0], 1))
    if not len(evidence) or evidence.max() <= _SIGNIFICANT:
        return None
    return period * (int(evidence.argmax()) + 2)
