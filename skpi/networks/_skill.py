"""Noticing on held-out rows that a network cannot be what the user hoped for."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skpi.distributions import Distribution

_FEWEST_ROWS = 20


def warn_if_overdispersed(held_out: Distribution, y: np.ndarray) -> None:
    """Warn if a family whose mean fixes its spread clearly misses its level."""
    if held_out.family.n_params > 1:
        return
    covered = (held_out.cdf(y) >= 0.05) & (held_out.cdf(y - 1) <= 0.95)
    if covered.mean() < 0.87 - 3 * 0.3 / np.sqrt(len(y)):
        warnings.warn(
            f"The counts vary more than the {held_out.family.name} family allows: its "
            f"90% intervals cover {covered.mean():.0%} of held-out rows. Use "
            "'negative_binomial' or 'beta_binomial', or calibrate with "
            "ConformalRegressor.",
            stacklevel=2,
        )


def warn_if_constant(
    held_out: Distribution, y: np.ndarray, weight: np.ndarray | None, n_repeats: float
) -> None:
    """Warn unless the means or the widths beat a constant's on held-out rows.

    Each distinct row appears `n_repeats` times on average.
    """
    if len(y) < _FEWEST_ROWS * n_repeats or not np.ptp(y, axis=0).any():
        return
    weight = np.ones(len(y)) if weight is None else weight / weight.mean()
    shares = weight.reshape(-1, *[1] * (y.ndim - 1))

    def beats(loss: np.ndarray, constant_loss: np.ndarray) -> bool:
        gain = shares * (constant_loss - loss)
        error = gain.std(axis=0) * np.sqrt(n_repeats / len(y))
        return bool(np.any(gain.mean(axis=0) > 1.65 * error))

    size = np.ones_like(y) if held_out.size is None else held_out.size
    constant = size * (weight @ y) / (weight @ size)
    if beats((y - held_out.mean()) ** 2, (y - constant) ** 2):
        return

    def tail_loss(ends: np.ndarray) -> np.ndarray:
        errors = y[..., None] - ends
        return (errors * (np.array([0.1, 0.9]) - (errors < 0))).sum(-1)

    constant_ends = np.moveaxis(np.quantile(y, [0.1, 0.9], axis=0), 0, -1)
    if not beats(tail_loss(held_out.interval(0.8)), tail_loss(constant_ends)):
        warnings.warn(
            "On held-out rows the network predicts no better than a constant. Its "
            "intervals can still cover, but they say little about any one row. Train "
            "longer, change the learning rate, or check that X bears on y.",
            ConvergenceWarning,
            stacklevel=2,
        )
