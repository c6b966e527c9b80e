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
from ._smoother import Smoother
from ._smoothing import delay, fill_gaps, smooth, typical_change
from ._stepping import Stepper
from ._windows import Design, draw_windows, label_folds, lagged

_RATE = 0.002  # at which the centre and the unit of a series forget
_FEWEST_RESIDUALS = 200  # fewer have no tails, which calibration would stretch wildly
_MOST_PATHS = 8192  # in one batch, unless one origin has more


class _Past(NamedTuple):
    """A series under its power, with what was known after each of its values."""

    series: Series
    power: Power
    smoother: Smoother
    x: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    anchor: np.ndarray  # the smoother's forecast of the next value


class Recursive(Simulator):
    """Predicts the next error of a smoother, in units of a typical one."""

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
        self.smoothers: dict[Any, tuple[int, Smoother]] = {}
        queries, parts = draw_windows(series, 1, rng), []
        for each, origins, _ in queries:
            past = self._past(each, *self._choose(each, len(each)))
            self.smoothers[each.label] = len(each), past.smoother
            last, unit = past.x[origins], past.unit[origins]
            anchor = past.anchor[origins]
            window = self._window(past, origins, design.lags)
            centre = (past.centre[origins] - last) / unit
            known = self._known(past, origins + 1).T
            inputs = _inputs(window, (anchor - last) / unit, centre, known)
            y = design.scaled_targets(
                each.y[origins + 1], anchor, unit, past.power, rng
            )
            parts.append((inputs, y, each.weight[origins + 1]))
        folds = label_folds(queries, design.horizon)
        sample = training_sample(parts, folds)
        self.seen = np.quantile(
            sample.X[:, : len(design.lags)], [0.001, 0.999]
        ).tolist()
        self.learner = learn(sample, folds)
        self.stepper = Stepper(self.learner)
        self.block = design.horizon if innovations == "blocks" else 1
        self.residuals = None
        if innovations != "family" and len(sample) >= _FEWEST_RESIDUALS:
            self.residuals = self.learner.residual_scores(sample)

    def simulate(
        self, query: Query, n_paths: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any]]:
        choices = self._choose(query.series, query.origins.min())
        query = query.recent(self.design.memory)
        past = self._past(query.series, *choices)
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
        # Clipping blurred zeros at zero would lift the path.
        limits = np.add(self.support[:2], np.multiply([-0.5, 0.5], self.support.whole))
        low, high = ((each - last) / unit for each in past.power.apply(limits))
        targets = np.add.outer(np.arange(1, n_steps + 1), origins)
        known = self._known(past, targets.ravel())
        known = known.reshape(*targets.shape, -1).swapaxes(1, 2)[:, :, None, :, None]
        advance = self.stepper.along(
            self._innovations(n_steps, shape, rng).reshape(n_steps, -1)
        )

        period, profile_rate, shift_rate = past.smoother
        profile, shift = self._states(past, origins, min(period, n_steps), shape)

        outcomes = np.empty((n_steps, *shape))
        for step in range(n_steps):
            usual = profile[step % period]
            anchor = usual + shift
            inputs = _inputs(path[reach + step - lags], anchor, centre, known[step])
            # A path that strays from all that was learned must not be driven further.
            np.clip(inputs[:, : len(lags)], *self.seen, out=inputs[:, : len(lags)])
            outcomes[step] = anchor + advance(step, inputs).reshape(shape).clip(-50, 50)
            value = path[reach + step]
            np.minimum(np.maximum(outcomes[step], low), high, out=value)
            centre += _RATE * (value - centre)
            shift += shift_rate * (value - anchor)
            usual += profile_rate * (value - usual)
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

    def _choose(self, series: Series, origin: int) -> tuple[Power, Smoother]:
        """Choose on the values up to `origin`, unless those of the fit will do."""
        power = self.design.power(series, origin)
        length, smoother = self.smoothers.get(series.label, (0, None))
        if smoother is None or origin > 1.25 * length:
            x = power.apply(series.y[: origin + 1][-self.design.memory :])
            smoother = Smoother.choose(x, self.design.seasons)
        return power, smoother

    def _past(self, series: Series, power: Power, smoother: Smoother) -> _Past:
        x = power.apply(series.y)
        filled, anchor = fill_gaps(x, self.design.season), smoother.forecasts(x)
        size = smooth(np.abs(x - delay(anchor, 1)), _RATE)
        size = np.where(np.isnan(size), typical_change(x, _RATE), size)
        unit = self.design.unit(size + 1e-12 * np.abs(filled) + 1e-100, filled, power)
        return _Past(series, power, smoother, filled, smooth(x, _RATE), unit, anchor)

    def _states(
        self, past: _Past, origins: np.ndarray, n_phases: int, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each path's profile at the next phases and its shift, as `_window`."""
        profile, shift = past.smoother.states(past.power.apply(past.series.y))
        positions = origins + 1 - past.smoother.period + np.arange(n_phases)[:, None]
        profile = profile[np.where(positions < 0, origins, positions)] - past.x[origins]
        states = np.empty((n_phases + 1, *shape), dtype=np.float32)
        states[:] = (np.vstack([profile, shift[origins]]) / past.unit[origins])[
            :, None, :, None
        ]
        return states[:-1], states[-1]

    def _window(self, past: _Past, origins: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """Return lagged values less the last one, in units: (n_lags, n_origins)."""
        positions = origins + 1 - lags[:, None]
        values = lagged(past.x, positions, self.design.season, origins)
        return (values - past.x[origins]) / past.unit[origins]

    def _known(self, past: _Past, targets: np.ndarray) -> np.ndarray:
        """Return the calendar, the covariates, and their surprise to the smoother."""
        series = past.series
        # Steps past the last one asked for are simulated too, and then dropped.
        targets = np.minimum(targets, len(series.covariates) - 1)
        covariates = series.covariates[targets]
        implied = past.smoother.forecasts(series.covariates)[targets - 1]
        calendar = self.design.calendar(series, targets)
        return np.hstack([calendar, covariates, covariates - implied])


def _inputs(
    window: np.ndarray, anchor: np.ndarray, centre: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Join blocks of shape (n_features, ...) into a table of shape (n, n_features)."""
    inputs = np.empty((len(window) + len(known), *centre.shape), dtype=np.float32)
    np.subtract(centre, window[0], out=inputs[0])
    np.subtract(window[1:], anchor, out=inputs[1 : len(window)])
    inputs[len(window) :] = known
    return inputs.reshape(len(inputs), -1).T
