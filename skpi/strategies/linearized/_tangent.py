"""The linearised network on its training rows, as a weighted linear regression."""

import numpy as np

from skpi.distributions import Distribution
from skpi.inputs import Sample
from skpi.networks import TrainedNets

from ._covariance import Covariance
from ._curvature import Curvature
from ._jacobian import Jacobian
from ._linearization import Linearization
from ._link_scale import information, shifted, working_residuals

_MOST_LEFT_OUT = 4000
_BLOCK_ROWS = 256


class TangentModel:
    """The regression of the working residuals on the gradients.

    All is on the scale of the network's output. Rows count by their weight times their
    information, scaled so that an average row counts once and has the variance
    `dispersion`. A `spread` is a log factor on the noise that `nets` predict.
    """

    def __init__(
        self,
        nets: TrainedNets,
        linearization: Linearization,
        seen: Sample,
        verbose: int,
    ) -> None:
        self.nets, self.linearization, self.seen = nets, linearization, seen
        self.inputs, size = nets.inputs(seen.X)
        self.noise = nets.from_outputs(nets.predictor(self.inputs), size)
        self.residuals = working_residuals(self.noise, seen.y) / nets.scale
        importance = information(self.noise) * (
            1 if seen.weight is None else seen.weight
        )
        self.importance = importance / importance.mean()
        self.curvature = Curvature(
            linearization, self.inputs, self.residuals, self.importance, verbose
        )

    def dispersion(self, spread: float) -> float:
        """Return the noise variance of an average row."""
        each = information(self.noise.widen(spread)) * self.nets.scale**2
        return 1 / np.average(each, weights=self.seen.weight)

    def degrees_of_freedom(self, decay: float, sandwich: bool) -> float:
        """Return the rows less the effective number of weights."""
        hat = self.curvature.shrinkage(decay)
        return max(len(self.seen) - (hat * (2 - hat) if sandwich else hat).sum(), 1e-9)

    def training_spread(self, df: float) -> float:
        """Return the textbook noise: Pearson's if it is a scale, else as trained."""
        if self.noise.family.name not in ("normal", "gamma"):
            return -self.nets.spreads.item()
        variance = self.curvature.squared_error / df
        return np.log(max(variance / self.dispersion(0.0), 1e-100)) / 2

    def leave_out(
        self, covariance: Covariance, rng: np.random.Generator
    ) -> tuple[Sample, Distribution, np.ndarray]:
        """Predict rows as if each, with its group, had not been trained on.

        This is exact for least squares. Returns the rows, their predictions, and the
        variances that `covariance` would have had for them.
        """
        decay, coefficients = self.curvature.imitate()
        ridge = self.curvature.invert(decay, sandwich=False)
        units, parts = self.seen.units(), []
        for rows in _blocks_of_units(units, rng):
            blocks = self.linearization.blocks(self.inputs[rows])
            J = Jacobian.stack([gradients for _, gradients in blocks])
            together = (units[rows, None] == units[rows]) * self.importance[rows]
            targets = self.residuals[rows] + J.dot(self.linearization.weights)
            missed = targets - coefficients @ ridge.project(J)
            # The network is taken to move as much as its linear equal does.
            shift = missed - ridge.leave_out(J, together)[0] @ missed
            parts.append((rows, shift, covariance.leave_out(J, together)[1]))
        rows, shift, variance = map(np.concatenate, zip(*parts, strict=True))
        predicted = shifted(self.noise.take(rows), shift * self.nets.scale)
        return self.seen.take(rows), predicted, variance


def _blocks_of_units(units: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the rows of random units, in blocks that split none of them."""
    units = rng.permutation(units.max() + 1)[units]
    order = np.lexsort([rng.random(len(units)), units])
    edges = np.flatnonzero(np.diff(units[order], prepend=-1, append=-1))
    blocks: list[np.ndarray] = []
    start = 0
    while start < len(order) and sum(map(len, blocks)) < _MOST_LEFT_OUT:
        end = edges[np.searchsorted(edges, min(start + _BLOCK_ROWS, len(order)))]
        # A unit too large to leave out at once is left out in part.
        blocks.append(order[start:end][: 4 * _BLOCK_ROWS])
        start = end
    return blocks
