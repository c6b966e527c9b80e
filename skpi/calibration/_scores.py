"""Conformity scores: how far off a prediction was, and the bounds that follow."""

import numpy as np
from scipy import special

from skpi.base import has_spread
from skpi.distributions import Distribution, Normal, Quantiles, StudentT

# Where calibrated distributions are exact; they are interpolated in between.
TABLE_LEVELS = (
    np.r_[np.arange(40, 1000, 20), 250, 750, 850, 950, 970, 990, 995, 999] / 1000
)


class Score:
    """A way to measure errors. Arrays have the shape of y, then any further axes."""

    name: str
    depends_on_level = False
    in_units_of_y = False

    def record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        """Return what must be kept of each held-out row."""
        raise NotImplementedError

    def at(self, records: np.ndarray, level: float) -> np.ndarray:
        """Return the scores of the records."""
        return records

    def bounds(
        self, predicted: Distribution, margin: np.ndarray, level: float
    ) -> np.ndarray:
        """Return the two outcomes that score `margin`, along a new first axis."""
        raise NotImplementedError


def _both_sides(margin: np.ndarray, predicted: Distribution) -> np.ndarray:
    margin = np.broadcast_to(margin, predicted.shape)
    return np.stack([-margin, margin])


class Absolute(Score):
    name = "absolute"
    in_units_of_y = True

    def _unit(self, predicted: Distribution) -> np.ndarray | float:
        return 1.0

    def record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        return np.abs(y - predicted.mean()) / self._unit(predicted)

    def bounds(
        self, predicted: Distribution, margin: np.ndarray, level: float
    ) -> np.ndarray:
        return predicted.mean() + _both_sides(margin, predicted) * self._unit(predicted)


class Normalized(Absolute):
    name = "normalized"
    in_units_of_y = False

    def _unit(self, predicted: Distribution) -> np.ndarray:
        return np.maximum(predicted.std(), 1e-150)


class Distributional(Score):
    """The normal score of the narrowest central interval that holds y."""

    name = "distributional"

    def record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        z = predicted.to_normal(y)
        if not predicted.family.discrete:
            return np.minimum(np.abs(z), 1e100)
        # An upper bound reaches a count only once it has passed the one below.
        return np.maximum(np.maximum(-z, predicted.to_normal(y - 1)), 0) + 1e-6

    def bounds(
        self, predicted: Distribution, margin: np.ndarray, level: float
    ) -> np.ndarray:
        return predicted.from_normal(_both_sides(margin, predicted))


class CQR(Score):
    """The distance beyond the predicted interval of the same level."""

    name = "cqr"
    depends_on_level = True
    in_units_of_y = True

    def __init__(self, predicted: Distribution) -> None:
        self.knots = Quantiles(self._tabulated(predicted.take(slice(1))).family.knots)  # type: ignore[attr-defined]

    @staticmethod
    def _tabulated(predicted: Distribution) -> Distribution:
        if isinstance(predicted.family, Quantiles):
            return predicted
        return Distribution.from_intervals(
            predicted.interval(TABLE_LEVELS), TABLE_LEVELS
        )

    def _quantiles(self, predicted: Distribution) -> np.ndarray:
        return self._tabulated(predicted).params[..., 0, :]

    def _ends(self, quantiles: np.ndarray, level: float) -> np.ndarray:
        sides = special.ndtri([(1 - level) / 2, (1 + level) / 2])
        return np.stack([self.knots.from_normal(z, quantiles) for z in sides])

    def record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        return self._quantiles(predicted) - y[..., None]

    def at(self, records: np.ndarray, level: float) -> np.ndarray:
        lower, upper = self._ends(records, level)
        return np.maximum(lower, -upper)

    def bounds(
        self, predicted: Distribution, margin: np.ndarray, level: float
    ) -> np.ndarray:
        return self._ends(self._quantiles(predicted), level) + _both_sides(
            margin, predicted
        )


def choose_score(name: str, predicted: Distribution, has_interval_only: bool) -> Score:
    """Return the score of that name, or for "auto" the one that suits `predicted`."""
    family = predicted.family
    if name == "auto":
        if not has_spread(predicted):
            name = "absolute"
        elif has_interval_only:
            name = "cqr"
        else:
            symmetric = isinstance(family, Normal | StudentT)
            name = "normalized" if symmetric else "distributional"
    if name != "absolute" and not has_spread(predicted):
        raise ValueError(
            f"conformity_score={name!r} needs an estimator that predicts its own "
            "spread, such as QuantileNetRegressor or MeanVarianceRegressor. Use "
            "'absolute'."
        )
    if name == "cqr":
        return CQR(predicted)
    return {score.name: score for score in (Absolute, Normalized, Distributional)}[
        name
    ]()
