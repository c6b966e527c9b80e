"""Joint draws of all steps, and a band that holds whole paths."""

import numpy as np
from scipy import special

from skpi.inputs import make_rng

from ._calibration import Calibration
from ._model import Model, Simulator, summarise
from ._series import Query


def draw_paths(
    model: Model,
    calibration: Calibration,
    query: Query,
    n_paths: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return paths (n_paths, n) of one series, each step as it was calibrated."""
    if isinstance(model, Simulator):
        # A simulated value is replaced by the calibrated one of the same rank.
        values, fields = model.simulate(query, max(n_paths, model.n_paths), rng)
        order, n_simulated = values.argsort(axis=1), values.shape[1]
        raw = summarise(np.take_along_axis(values, order, axis=1), fields)
        grid = special.ndtri((np.arange(n_simulated) + 0.5) / n_simulated)
        scores = np.empty(values.shape)
        np.put_along_axis(scores, order, grid[None], axis=1)
        scores = scores.T[rng.permutation(n_simulated)[:n_paths]]
    else:
        raw = model.predict([query])
        scores = calibration.draw_scores(query.steps, n_paths, rng)
    calibrated = calibration.apply(raw, [query], model.support)
    return np.clip(calibrated.from_normal(scores), *calibrated.limits)


def path_band(paths: np.ndarray, level: float) -> np.ndarray:
    """Return bounds (n, 2), of one rank at all steps, around `level` of the paths."""
    # Ties are broken at random. Else a count that cannot fall below zero would spend
    # all misses on its upper tail, where the paths are least sure.
    order = np.lexsort([make_rng(0).random(paths.shape), paths], axis=0)
    ranks = order.argsort(axis=0)
    depths = np.minimum(ranks, len(paths) - 1 - ranks).min(axis=1)
    # One rank further out, since a path must not be held by its own values.
    depth = max(int(np.quantile(depths, 1 - level, method="lower")) - 1, 0)
    return np.take_along_axis(paths, order[[depth, -1 - depth]], axis=0).T
