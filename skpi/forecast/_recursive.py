"""The recursive strategy: one step at a time, along many simulated paths."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skpi.distributions import Uncertainty
from skpi.inputs import next_seed

from ._learner import Learn, training_sample
from ._model import Simulator
from ._scale import Power
from ._series import Query, Series
from ._smoothing import fill_gaps, smooth, typical_change
from ._stepping import Stepper
from ._windows import Design, changes, draw_windows, label_folds, lagged

_RATE = 0.002  # at which the centre and the unit of a series forget
_MOST_PATHS = 8192  # in one batch, unless one origin has more


class _Past(NamedTuple):
    """A series under its power, and its running centre and unit."""

    series: Series
    power: Power
    x: np.ndarray
    centre: np.ndarray
    unit: np.ndarray


class Recursive(Simulator):
    """Predicts the next change from the last ones, in units of a typical change."""

    def __init__(
        self,
        design: Design,
        series: Sequence[Series],
        learn: Learn,
        rng: np.random.Generator,
        innovations: str,
        n_paths: int,
    ) -> None:
        self.design, self.support = design, design.support
        self.n_paths, self.seed = n_paths, next_seed(rng)
        self.repeats = self._repeated_season(series)
        queries, parts = draw_windows(series, 1, rng), []
        for each, origins, _ in queries:
            past = self._past(each, design.power(each, len(each)))
            last, unit = past.x[origins], past.unit[origins]
            window = self._window(past, origins, design.lags)
            centre = (past.centre[origins] - last) / unit
            inputs = _inputs(window, centre, self._known(each, origins + 1).T)
            anchor = last + unit * self._anchor(window)
            y = design.scaled_targets(
                each.y[origins + 1], anchor, unit, past.power, rng
            )
            parts.append((inputs, y, each.weight[origins + 1]))
        folds = label_folds(queries, design.horizon)
        sample = training_sample(parts, folds)
        self.learner = learn(sample, folds)
        self.stepper = Stepper(self.learner)
        self.block = design.horizon if innovations == "blocks" else 1
        self.residuals = None
        if innovations != "family":
            self.residuals = self.learner.residual_scores(sample)

    def simulate(
        self, query: Query, n_paths: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any]]:
        power = self.design.power(query.series, query.origins.min())
        query = query.recent(self.design.memory)
        past = self._past(query.series, power)
        origins, which = np.unique(query.origins, return_inverse=True)
        n_draws = self.stepper.n_draws
        width = -(-n_paths // n_draws)
        batches = np.array_split(
            origins, -(-len(origins) // (1 + _MOST_PATHS // n_paths))
        )
        paths = np.concatenate(
            [self._walk(past, each, query.steps.max(), width, rng) for each in batches],
            axis=1,
        )[query.steps - 1, which]

        values = paths[:, :, 1:].reshape(len(paths), -1)
        if n_draws == 1:
            return values, {}
        scale = paths[:, :, 0].std(axis=1, ddof=1)
        return values, {"uncertainty": Uncertainty(0 * scale, scale, n_draws - 1.0)}

    def _walk(
        self,
        past: _Past,
        origins: np.ndarray,
        n_steps: int,
        width: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return paths of shape (n_steps, n_origins, n_draws, 1 + width).

        The first path of each draw has no noise, and so shows the draws' disagreement.
        """
        lags, reach = self.design.lags, self.design.lags[-1]
        shape = (self.stepper.n_draws, len(origins), 1 + width)
        last, unit = past.x[origins, None], past.unit[origins, None]
        path = np.empty((reach + n_steps, *shape), dtype=np.float32)
        path[:reach] = self._window(past, origins, np.arange(reach, 0, -1))[
            :, None, :, None
        ]
        centre = np.empty(shape, dtype=np.float32)
        centre[:] = (past.centre[origins, None] - last) / unit
        low, high = (
            (past.power.apply(np.array(b)) - last) / unit for b in self.support[:2]
        )
        targets = np.add.outer(np.arange(1, n_steps + 1), origins)
        known = self._known(past.series, targets.ravel())
        known = known.reshape(*targets.shape, -1).swapaxes(1, 2)[:, :, None, :, None]
        advance = self.stepper.along(
            self._innovations(n_steps, shape, rng).reshape(n_steps, -1)
        )

        outcomes = np.empty((n_steps, *shape))
        for step in range(n_steps):
            window = path[reach + step - lags]
            inputs = _inputs(window, centre, known[step])
            change = advance(step, inputs).reshape(shape)
            outcomes[step] = self._anchor(window) + change.clip(-100, 100)
            path[reach + step] = np.minimum(np.maximum(outcomes[step], low), high)
            centre += _RATE * (path[reach + step] - centre)
        return past.power.invert(last + unit * outcomes).swapaxes(1, 2)

    def _innovations(
        self, n_steps: int, shape: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray:
        """Return normal scores of shape (n_steps, *shape)."""
        if self.residuals is None:
            scores = rng.standard_normal((n_steps, *shape))
        else:
            n_blocks, steps = -(-n_steps // self.block), np.arange(n_steps)
            starts = rng.integers(len(self.residuals), size=(n_blocks, *shape))
            offsets = (steps % self.block)[:, None, None, None]
            scores = self.residuals.take(
                starts[steps // self.block] + offsets, mode="wrap"
            )
        scores[..., 0] = 0
        return scores

    def _repeated_season(self, series: Sequence[Series]) -> int | None:
        """Return the season, if its change a cycle ago is a better guess than none."""
        season = self.design.season
        if season == 1 or not np.isin([season, season + 1], self.design.lags).all():
            return None
        votes = 0
        for each in series:
            steps = changes(each.y)
            votes += np.sign(np.nansum(np.abs(steps) - np.abs(changes(steps, season))))
        return season if votes > 0 else None

    def _anchor(self, window: np.ndarray) -> np.ndarray:
        if self.repeats is None:
            return window[0]
        row = np.searchsorted(self.design.lags, self.repeats)
        return window[0] + window[row] - window[row + 1]

    def _past(self, series: Series, power: Power) -> _Past:
        x = power.apply(series.y)
        filled = fill_gaps(x, self.design.season)
        size = typical_change(x, _RATE)
        unit = self.design.unit(size + 1e-12 * np.abs(filled) + 1e-100, filled, power)
        return _Past(series, power, filled, smooth(x, _RATE), unit)

    def _window(self, past: _Past, origins: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """Return lagged values less the last one, in units: (n_lags, n_origins)."""
        positions = origins + 1 - lags[:, None]
        values = lagged(past.x, positions, self.design.season, origins)
        return (values - past.x[origins]) / past.unit[origins]

    def _known(self, series: Series, targets: np.ndarray) -> np.ndarray:
        """Return the calendar, the covariates and their changes at the targets."""
        # Steps past the last one asked for are simulated too, and then dropped.
        targets = np.minimum(targets, len(series.covariates) - 1)
        covariates = series.covariates[targets]
        lags = [1] if self.repeats is None else [1, self.repeats, self.repeats + 1]
        moves = [covariates - series.covariates[(targets - k).clip(0)] for k in lags]
        return np.hstack([self.design.calendar(series, targets), covariates, *moves])


def _inputs(window: np.ndarray, centre: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Join blocks of shape (n_features, ...) into a table of shape (n, n_features)."""
    inputs = np.empty((len(window) + len(known), *centre.shape), dtype=np.float32)
    np.subtract(centre, window[0], out=inputs[0])
    np.subtract(window[1:], window[0], out=inputs[1 : len(window)])
    inputs[len(window) :] = known
    return inputs.reshape(len(inputs), -1).T
