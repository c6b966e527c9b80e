"""Columns of many categories, as each category's effect on the target."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import ridge_regression

from skpi.inputs import Sample, Split


def unexplained(sample: Sample, numbers: np.ndarray) -> np.ndarray:
    """Return what a linear model of `numbers` leaves of the targets, of shape (n, m).

    Effects measured on this are less noisy than on y, and no outlier can dominate one.
    """
    scores = special.ndtri(pd.DataFrame(sample.y).rank().to_numpy() / (len(sample) + 1))
    scores = scores - scores.mean(axis=0)
    # With few rows for each column, the fit would carry targets from row to row.
    if not 0 < numbers.shape[1] <= len(sample) // 20:
        return scores
    std = numbers.std(axis=0)
    z = (numbers - numbers.mean(axis=0)) / np.where(std > 0, std, 1)
    slopes = ridge_regression(z, scores, alpha=10.0, sample_weight=sample.weight)
    return scores - z @ slopes.reshape(-1, z.shape[1]).T


class Effects:
    """Each category's mean target, shrunk towards zero, and how far to trust it."""

    def __init__(
        self, labels: np.ndarray, targets: np.ndarray, weight: np.ndarray
    ) -> None:
        codes, levels = pd.factorize(labels)
        self.levels = pd.Index(levels, dtype=object)
        counts = np.bincount(codes, weight)[:, None]
        means = (
            np.column_stack([np.bincount(codes, weight * t) for t in targets.T])
            / counts
        )
        # A one-way analysis of variance says how much of a mean is signal.
        within = (
            weight @ (targets - means[codes]) ** 2 / max(len(codes) - len(levels), 1)
        )
        total = weight @ targets**2 / len(codes)
        if len(codes) < 1.2 * len(levels):  # too few repeats to tell
            within = total
        between = np.maximum(total - within, 0.02 * total) + 1e-12
        trust = counts * between / (counts * between + within)
        # The last row is for categories that were never seen.
        known = np.hstack([trust * means, counts / (counts + 2)])
        self.table = np.vstack([known, np.zeros(known.shape[1])])

    def transform(self, labels: np.ndarray) -> np.ndarray:
        return self.table[self.levels.get_indexer(labels)]


def cross_fit(
    labels: np.ndarray, targets: np.ndarray, weight: np.ndarray, folds: list[Split]
) -> np.ndarray:
    """Encode each training row by the other folds, so that it cannot see its target."""
    encoded = np.empty((len(labels), targets.shape[1] + 1))
    for train, held_out in folds:
        effects = Effects(labels[train], targets[train], weight[train])
        encoded[held_out] = effects.transform(labels[held_out])
    return encoded
