"""The direct strategy: one model for all steps, which corrects the baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skpi.distributions import Distribution, Uncertainty, concatenate

from ._baseline import Baseline, Blend
from ._learner import Learn, training_sample
from ._model import KNOTS, Model, tabulated
from ._scale import Power
from ._series import Query, Series
from ._smoother import Smoother
from ._smoothing import delay, fill_gaps, running_sum, smooth
from ._windows import Design, draw_windows, label_folds, lagged

_CHUNK_ROWS = 8192
_EFFECT_RATE = 0.003
_CYCLES_SEEN = (7, 3, 2)  # of the first, second and any further season


class Table(NamedTuple):
    """Inputs for some rows. The outcome is ``anchor + unit * output`` under `power`."""

    inputs: np.ndarray
    n_past: int  # the first inputs, which describe the past
    anchor: np.ndarray
    unit: np.ndarray
    doubt: np.ndarray  # the smoothers' disagreement, in units
    power: Power


class Direct(Model):
    """Each row is an origin and a step, with the past aligned to its target."""

    def __init__(
        self,
        design: Design,
        series: Sequence[Series],
        learn: Learn,
        rng: np.random.Generator,
    ) -> None:
        self.design, self.support = design, design.support
        queries, parts = draw_windows(series, design.horizon, rng), []
        for query in queries:
            power = design.power(query.series, len(query.series))
            for rows, table in self._tables(query, power):
                targets = query.targets[rows]
                y = design.scaled_targets(
                    query.series.y[targets], table.anchor, table.unit, power, rng
                )
                parts.append((table.inputs, y, query.series.weight[targets]))
        folds = label_folds(queries, design.horizon)
        sample = training_sample(parts, folds)
        past = sample.X[:, : table.n_past]
        self.seen = past.min(axis=0), past.max(axis=0)
        self.learner = learn(sample, folds)

    def predict(self, queries: Sequence[Query], rough: bool = False) -> Distribution:
        parts, waiting, n_waiting = [], [], 0
        for query in queries:
            power = self.design.power(query.series, query.origins.min())
            for _, table in self._tables(query.recent(self.design.memory), power):
                waiting.append(table)
                n_waiting += len(table.inputs)
                if n_waiting >= _CHUNK_ROWS:
                    parts.append(self._predict_tables(waiting))
                    waiting, n_waiting = [], 0
        return concatenate(
            [*parts, self._predict_tables(waiting)] if waiting else parts
        )

    def _predict_tables(self, tables: list[Table]) -> Distribution:
        inputs = np.concatenate([table.inputs for table in tables])
        scaled = self.learner.predict(inputs)
        ends = np.cumsum([len(table.inputs) for table in tables])[:-1]
        corrections = scaled.from_normal(KNOTS[:, None]).T
        medians = corrections[:, [len(KNOTS) // 2]]
        outputs = np.split(corrections - self._novelty(inputs) * medians, ends)
        known = scaled.uncertainty
        spreads = np.split(known.scale if known else np.zeros(scaled.shape), ends)
        quantiles, scales = [], []
        for table, output, spread in zip(tables, outputs, spreads, strict=True):
            y = table.power.invert(table.anchor[:, None] + table.unit[:, None] * output)
            slope = table.power.slope(y[:, len(KNOTS) // 2])
            quantiles.append(y)
            scales.append(np.hypot(spread, table.doubt) * table.unit / slope)
        scale = np.concatenate(scales)
        band = Uncertainty(np.zeros_like(scale), scale) if known else None
        return tabulated(np.concatenate(quantiles), band)

    def _novelty(self, inputs: np.ndarray) -> np.ndarray:
        """Return, from 0 to 1, how far each past is unlike any in training.

        After a first shift of the level, say, the baseline is the safer forecast.
        """
        past = inputs[:, : len(self.seen[0])]
        beyond = np.abs(past - past.clip(*self.seen)).sum(axis=1, keepdims=True)
        return beyond / (beyond + 1)

    def _tables(self, query: Query, power: Power) -> Iterator[tuple[slice, Table]]:
        past = _Past(query.series, power, self.design)
        for start in range(0, len(query.origins), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            yield rows, past.table(query.origins[rows], query.steps[rows])


class _Past:
    """What was known about one series after each of its values."""

    def __init__(self, series: Series, power: Power, design: Design) -> None:
        self.series, self.power, self.design = series, power, design
        x = power.apply(series.y)
        self.baseline = Baseline(x, series.covariates, design.seasons, design.horizon)
        self.x = fill_gaps(x, design.season)
        residuals, rate = self.baseline.residuals, self.baseline.rate
        self.residuals, self.misses = np.nan_to_num(residuals), np.abs(residuals)
        self.phase_misses = [smooth(self.misses, 0.15, p) for p in design.seasons]
        self.typical = smooth(self.misses, rate)
        surprises = residuals / (self.typical + 1e-100)
        sizes = [smooth(self.misses, r) for r in (0.4, 0.12, 0.03, rate / 3)]
        sizes.append(np.sqrt(smooth(residuals**2, rate)))
        self.sizes = np.column_stack(sizes)
        self.shapes = np.column_stack(
            [
                smooth(np.sign(residuals), rate),
                smooth(surprises * np.abs(surprises), rate),
                smooth(np.tanh(surprises) * np.tanh(delay(surprises, 1)), rate),
                smooth(np.where(np.isnan(x), np.nan, x == delay(x, 1)), 0.05),
                np.isnan(x),
            ]
        )
        self.effects = _running_effects(x, series.covariates[: len(x)], design.season)
        self.extremes = np.column_stack(
            [np.minimum.accumulate(self.x), np.maximum.accumulate(self.x)]
        )

    def table(self, origins: np.ndarray, steps: np.ndarray) -> Table:
        design, blend = self.design, self.baseline.blend(origins, steps)
        anchor = blend.forecast
        unit = design.unit(blend.error, anchor, self.power)
        aligned, same_phase_misses = self._same_phase(origins, steps)
        recent = origins[:, None] + 1 - design.lags
        limits = self.power.apply(np.array(design.support[:2]))
        levels = [
            blend.forecasts,
            lagged(self.x, recent, design.season, origins[:, None]),
            *aligned,
            self.extremes[origins],
            np.tile(limits[np.isfinite(limits)], (len(origins), 1)),
        ]
        typical = np.fmax(self.typical[origins], 1e-6 * unit)[:, None]
        sizes = np.column_stack([self.sizes[origins], *same_phase_misses, unit])
        trained_steps = np.minimum(steps, design.horizon)
        inputs = np.column_stack(
            [
                np.arcsinh((np.hstack(levels) - anchor[:, None]) / unit[:, None]),
                np.log(blend.errors / unit[:, None]),
                np.log(sizes / typical + 0.05),
                np.arcsinh(self.residuals[recent[:, :6].clip(0)] / typical),
                np.arcsinh(self.baseline.slope[origins] * steps / unit),
                np.arcsinh(self.shapes[origins]),
                np.log(trained_steps),
                trained_steps / design.horizon,
                # How young the series is, which must not grow into a clock to memorise.
                np.log(np.minimum(origins + 1, 4 * max(design.season, 12))),
                np.full(len(origins), self.power.exponent),
            ]
        )
        n_past = inputs.shape[1]
        inputs = np.hstack(
            [
                np.nan_to_num(inputs).clip(-10, 10),
                *self._known_ahead(blend, origins, origins + steps, unit),
            ]
        )
        apart = np.abs(blend.forecasts - anchor[:, None])
        doubt = np.einsum("nk,nk->n", blend.weights, apart) / unit
        return Table(inputs.astype(np.float32), n_past, anchor, unit, doubt, self.power)

    def _same_phase(
        self, origins: np.ndarray, steps: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the values, and the size of the errors, at the target's phase."""
        values, misses = [], []
        for i, period in enumerate(self.design.seasons):
            latest = origins - (-steps % period)
            cycles = period * np.arange(_CYCLES_SEEN[min(i, 2)])
            beside = np.column_stack([latest - 1, np.minimum(latest + 1, origins)])
            positions = np.hstack([latest[:, None] - cycles, beside])
            values.append(lagged(self.x, positions, period, origins[:, None]))
            known = self.phase_misses[i][latest.clip(0)]
            misses.append(np.where(latest < 0, np.nan, known))
        return values, misses

    def _known_ahead(
        self, blend: Blend, origins: np.ndarray, targets: np.ndarray, unit: np.ndarray
    ) -> list[np.ndarray]:
        covariates = self.series.covariates[targets]
        surprises = covariates - blend.covariates
        effects = np.arcsinh(surprises * self.effects[origins] / unit[:, None] / 4)
        calendar = self.design.calendar(self.series, targets)
        return [calendar, covariates, surprises, effects.clip(-3, 3)]


def _running_effects(x: np.ndarray, covariates: np.ndarray, season: int) -> np.ndarray:
    """Return, for after each value, the slope of `x` on each covariate alone.

    The network is shared, and could not know how much an offer lifts this series.
    """
    if not covariates.size:
        return covariates
    columns = np.column_stack([x, covariates])
    columns[np.isnan(x)] = np.nan
    expected = Smoother(season, 0.1, 0.1).forecasts(columns)
    surprises = np.nan_to_num(columns - delay(expected, 1))
    moves = surprises[:, 1:]
    # As if the largest move so far had once had no effect.
    prior = np.maximum.accumulate(moves**2) + 1e-12 * covariates**2 + 1e-100
    products = running_sum(moves * surprises[:, :1], _EFFECT_RATE)
    return products / (running_sum(moves**2, _EFFECT_RATE) + prior)
