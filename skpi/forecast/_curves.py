"""Simulating the future of fitted curves."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from skpi.distributions import Distribution, Uncertainty
from skpi.inputs import make_rng, next_seed

from ._curve import Curve
from ._model import Simulator
from ._scale import Support
from ._series import Query, Series


class Curves(Simulator):
    """A curve for each series, by its label.

    A path keeps one future of the trend and one error of the curve throughout, and its
    noise is as persistent as the residuals were.
    """

    credit = 1.0  # its noise comes from the values that it was fitted on

    def __init__(
        self, curves: dict[Any, Curve], support: Support, trend_samples: int, seed: int
    ) -> None:
        self.curves, self.support, self.seed = curves, support, seed
        self.trend_samples, self.n_paths = trend_samples, max(trend_samples, 1000)

    def simulate(
        self, query: Query, n_paths: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any]]:
        curve, family = self.curve(query.series), self.curve(query.series).family
        noise, doubt = self._around_curve(query)
        futures = self._futures(query)
        # Generators of their own keep a step's draws apart from what else is asked.
        timing, rest, seed = make_rng(next_seed(rng)), rng, next_seed(rng)
        picks = rest.permutation(n_paths) % futures.shape[1]
        shifts = futures[query.steps - 1][:, picks]
        shifts += doubt[:, None] * rest.standard_normal(n_paths)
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
        ranking = shifts + _linked_std(noise)[:, None] * scores[query.steps - 1]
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
            scale = np.hypot(doubt, futures.std(axis=1)[query.steps - 1])
            fields["uncertainty"] = Uncertainty(linked, scale, link=family.link)
        return values, fields

    def components(self, query: Query, level: float) -> dict[str, np.ndarray]:
        """Return the trend with its bounds, and those and `yhat` on the link scale."""
        curve, (noise, doubt) = self.curve(query.series), self._around_curve(query)
        futures = self._futures(query)[query.steps - 1]
        lower, upper = np.quantile(futures, [(1 - level) / 2, (1 + level) / 2], axis=1)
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
        scale = np.hypot(doubt, futures.std(axis=1))
        band = Distribution.normal(yhat, scale).interval(level).T
        ends = band if curve.settings.use_laplace else (yhat, yhat)
        linked = {"yhat": yhat, "yhat_lower": ends[0], "yhat_upper": ends[1], **linked}
        return columns | {f"{name}_linked": values for name, values in linked.items()}

    def curve(self, series: Series) -> Curve:
        if series.label not in self.curves:
            raise ValueError(
                f"The series {series.label!r} has no curve, since fit did not see it. "
                "Fit again; in a backtest, set refit=True."
            )
        return self.curves[series.label]

    def _around_curve(self, query: Query) -> tuple[Distribution, np.ndarray]:
        """Return the noise around the curve at its present level, and its error."""
        curve = self.curve(query.series)
        positions, rows = np.unique(query.targets, return_inverse=True)
        noise = curve.noise(query.series, positions).take(rows)
        noise.params[:, 0, 0] += curve.level_shifts(query.series, query.origins)
        return noise, curve.doubt(query.series, positions)[rows]

    def _futures(self, query: Query) -> np.ndarray:
        if not self.trend_samples:
            return np.zeros((query.steps.max(), 1))
        curve = self.curve(query.series)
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
