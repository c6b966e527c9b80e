"""Simulating the future of fitted curves."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from skpi.distributions import Distribution, Uncertainty
from skpi.inputs import make_rng, next_seed

from ._curve import Curve
from ._model import Simulator
from ._scale import Support
from ._series import Query


class Curves(Simulator):
    """A curve for each series, by its label. A series without one borrows one.

    A path keeps one future of the trend and one error of the curve throughout, and its
    noise is as persistent as the residuals were.
    """

    credit = 3.0  # its noise comes from the values that it was fitted on

    def __init__(
        self, curves: dict[Any, Curve], support: Support, trend_samples: int, seed: int
    ) -> None:
        self.curves, self.support, self.seed = curves, support, seed
        self.trend_samples, self.n_paths = trend_samples, max(trend_samples, 1000)

    def simulate(
        self, query: Query, n_paths: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any]]:
        curve = self._curve(query)
        family = curve.family
        noise = self._around_curve(query)
        spread = _linked_std(noise)
        futures = self._futures(query)
        # Generators of their own keep a step's draws apart from what else is asked.
        timing, seed = make_rng(next_seed(rng)), next_seed(rng)
        picks = rng.permutation(n_paths) % futures.shape[1]
        shifts = futures[query.steps - 1][:, picks]
        line_error = spread * curve.line_error(query.steps)
        # Near zero, a log link would turn a small doubt into enormous outcomes.
        most = np.inf if family.link.name == "identity" else 1.0
        shifts += np.minimum(line_error, most)[:, None] * rng.standard_normal(n_paths)
        shifts = shifts.clip(-10 * most, 10 * most)
        values = np.empty(shifts.shape)
        for step in np.unique(query.steps):
            rows, draws = query.steps == step, make_rng([seed, step])
            params = np.repeat(noise.params[rows], n_paths, axis=1)
            params[..., 0] += shifts[rows]
            size = 1.0 if noise.size is None else noise.size[rows, None]
            values[rows] = family.sample(params, size, draws)
            if family.discrete:
                values[rows] += draws.random(params.shape[:2]) - 0.5

        # Dealing each step's values out by rank joins them into paths, in any family.
        scores = _persistent_scores(
            curve.persistence, query.steps.max(), n_paths, timing
        )
        ranking = shifts + spread[:, None] * scores[query.steps - 1]
        np.put_along_axis(
            values, ranking.argsort(axis=1), np.sort(values, axis=1), axis=1
        )

        fields: dict[str, Any] = {"point": noise.mean()}
        linked = noise.params[:, 0, 0]
        if family.size_name == "trials":
            fields["size"] = np.ones(len(linked)) if noise.size is None else noise.size
        elif noise.size is not None:
            linked = linked + np.log(noise.size)
        if curve.settings.use_laplace:
            scale = self._band_scale(query, futures)
            fields["uncertainty"] = Uncertainty(linked, scale, link=family.link)
        return values, fields

    def components(self, query: Query, level: float) -> dict[str, np.ndarray]:
        """Return the trend with its bounds, and those and `yhat` on the link scale."""
        curve, noise = self._curve(query), self._around_curve(query)
        futures = self._futures(query)
        lower, upper = np.quantile(futures, [(1 - level) / 2, (1 + level) / 2], axis=1)[
            :, query.steps - 1
        ]
        trend = curve.trend(query.series, query.targets)
        trend = trend + curve.level_shifts(query.series, query.origins)
        linked = {
            "trend": trend,
            "trend_lower": trend + np.minimum(lower, 0),
            "trend_upper": trend + np.maximum(upper, 0),
        }
        size, invert = (
            1.0 if noise.size is None else noise.size,
            curve.family.link.invert,
        )
        columns = {name: size * invert(values) for name, values in linked.items()}

        yhat = noise.params[:, 0, 0]
        ends = np.stack([yhat, yhat])
        if curve.settings.use_laplace:
            band = Distribution.normal(yhat, self._band_scale(query, futures))
            ends = band.interval(level).T
        linked = {"yhat": yhat, "yhat_lower": ends[0], "yhat_upper": ends[1], **linked}
        return columns | {f"{name}_linked": values for name, values in linked.items()}

    def _curve(self, query: Query) -> Curve:
        if query.series.label in self.curves:
            return self.curves[query.series.label]
        known = query.series.head(query.origins.min() + 1)
        return Curve.borrow(self.curves.values(), known)

    def _around_curve(self, query: Query) -> Distribution:
        """Return the noise around the curve at its present level."""
        curve = self._curve(query)
        positions, rows = np.unique(query.targets, return_inverse=True)
        noise = curve.noise(query.series, positions).take(rows)
        noise.params[:, 0, 0] += curve.level_shifts(query.series, query.origins)
        return noise

    def _band_scale(self, query: Query, futures: np.ndarray) -> np.ndarray:
        error = self._curve(query).standard_error(query.series, query.targets)
        return np.hypot(error, futures.std(axis=1)[query.steps - 1])

    def _futures(self, query: Query) -> np.ndarray:
        if not self.trend_samples:
            return np.zeros((query.steps.max(), 1))
        curve = self._curve(query)
        return curve.futures(query.steps.max(), self.trend_samples, self.seed)


def _persistent_scores(
    persistence: float, n_steps: int, n_paths: int, rng: np.random.Generator
) -> np.ndarray:
    """Return stationary AR(1) normal scores, of shape (n_steps, n_paths)."""
    shocks = rng.standard_normal((n_steps, n_paths))
    shocks[1:] *= np.sqrt(1 - persistence**2)
    return lfilter([1.0], [1.0, -persistence], shocks, axis=0)


def _linked_std(noise: Distribution) -> np.ndarray:
    """Return the noise on the link scale, to first order."""
    linked, invert = noise.params[:, 0, 0], noise.family.link.invert
    if noise.family.link.name == "identity":
        return noise.std()
    slope = (invert(linked + 0.01) - invert(linked - 0.01)) / 0.02
    return noise.std() / np.maximum(
        slope * (1 if noise.size is None else noise.size), 1e-100
    )
