"""Joint draws of all steps, and a band that holds whole paths."""

import numpy as np
from scipy import special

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
    ordered = np.sort(paths, axis=0)
    low, high = 0, len(paths) // 2
    while high - low > 1:
        depth = (low + high) // 2
        # Strictly inside, where ties allow: a path must not be held by its own values.
        inside = (paths >= ordered[depth + 1]) & (paths <= ordered[-2 - depth])
        low, high = (
            (depth, high) if inside.all(axis=1).mean() >= level else (low, depth)
        )
    return np.column_stack([ordered[low], ordered[-1 - low]])
