"""A simple smooth model, to tell a model's broad shape from its fine detail."""

from itertools import combinations

import numpy as np

from ._features import Feature
from ._sampling import standardized, tamed

_MOST_TERMS = 100
_MOST_CURVED = 8
_MOST_INTERACTING = 5


def smooth_bases(
    features: list[Feature], y_pred: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal bases of a linear model, and of one with curves and products.

    There is at most one term for every eight rows. The features that the predictions
    follow most come first; the outcomes have no say, so tests against them stay valid.
    """

    def relevance(feature: Feature) -> float:
        share, df = feature.explained(y_pred)
        return share - df / len(y_pred)

    lines, curves, others, effects = [], [], [], []
    for feature in sorted(features, key=relevance, reverse=True)[:_MOST_TERMS]:
        if feature.values is None:
            counts = feature.sums()
            common = np.argsort(-counts, kind="stable")[1:12]
            others += [feature.codes == group for group in common if counts[group] > 4]
            means = feature.sums(y_pred) / np.maximum(counts, 1)
            effects.append(standardized(means[feature.codes]))
            continue
        present = np.isfinite(feature.values)
        line = np.zeros(len(present))
        line[present] = standardized(tamed(feature.values[present]))
        lines.append(line)
        effects.append(line)
        if not present.all():
            others.append(~present)
        if len(lines) <= _MOST_CURVED:
            knots = np.quantile(line, [0.5, 0.2, 0.8, 0.35, 0.65])
            curves.append([np.abs(line - knot) for knot in knots])
    products = [a * b for a, b in combinations(effects[:_MOST_INTERACTING], 2)]
    bends = [term for terms in zip(*curves, strict=True) for term in terms]
    terms = [*lines, *others, *bends[: len(curves)], *products, *bends[len(curves) :]]
    terms = terms[: min(_MOST_TERMS, len(y_pred) // 8)]
    design = np.array(terms, dtype=float).reshape(len(terms), len(y_pred)).T
    design -= design.mean(axis=0)
    return _orthonormal(design[:, : len(lines) + len(others)]), _orthonormal(design)


def _orthonormal(design: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(design.T @ design)
    kept = variances > 1e-9 * variances.max(initial=0)
    return design @ (directions[:, kept] / np.sqrt(variances[kept]))
