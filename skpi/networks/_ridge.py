"""Ridge regression for many penalties at once, and its held-out predictions."""

from collections.abc import Sequence

import numpy as np

from skpi.inputs import Split

PENALTIES = np.logspace(-8, 4, 25)


def moments_of(Z: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weighted cross products of the columns ``[1, Z, y]``. They add up."""
    columns = np.column_stack([np.ones(len(Z)), Z, y]) * np.sqrt(weight)[:, None]
    return columns.T @ columns


class RidgePath:
    """The ridge fits, with a free intercept, that follow from `moments_of`."""

    def __init__(self, moments: np.ndarray, n_targets: int) -> None:
        self.total = moments[0, 0]
        means = moments[0, 1:] / self.total
        centred = moments[1:, 1:] - self.total * np.outer(means, means)
        p = len(means) - n_targets
        self.z_mean, self.y_mean = means[:p], means[p:]
        eigenvalues, self.axes = np.linalg.eigh(centred[:p, :p])
        self.eigenvalues = np.maximum(eigenvalues, 0)
        self.pull = self.axes.T @ centred[:p, p:]

    def predict(
        self, Z: np.ndarray, penalties: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return predictions, and their variances as multiples of the noise.

        `penalties` has shape (k, m), or (k, 1) for all targets alike. The results
        broadcast to (n, k, m).
        """
        rotated = (Z - self.z_mean) @ self.axes
        inverse = 1 / (self.eigenvalues[:, None, None] + penalties)
        mean = self.y_mean + np.tensordot(rotated, inverse * self.pull[:, None], 1)
        return mean, 1 / self.total + np.tensordot(rotated**2, inverse, 1)


def predict_unseen(
    moments: np.ndarray,
    Z: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    folds: Sequence[Split] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Like `RidgePath.predict` at all `PENALTIES`, but without each row or its fold.

    The rows are some or all of those in `moments`.
    """
    n_targets, penalties = y.shape[1], PENALTIES[:, None]
    if folds is None:
        mean, variance = RidgePath(moments, n_targets).predict(Z, penalties)
        rest = np.maximum(1 - weight[:, None, None] * variance, 1e-12)
        return y[:, None] - (y[:, None] - mean) / rest, variance / rest

    mean = np.empty((len(y), len(penalties), n_targets))
    variance = np.empty((len(y), len(penalties), 1))
    for _, rows in folds:
        others = moments - moments_of(Z[rows], y[rows], weight[rows])
        path = RidgePath(others, n_targets)
        mean[rows], variance[rows] = path.predict(Z[rows], penalties)
    return mean, variance
