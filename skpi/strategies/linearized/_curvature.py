"""The Gauss-Newton matrix, in the smaller of the space of weights and of rows."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from scipy import linalg, optimize, special
from tqdm.auto import tqdm

from ._covariance import Covariance
from ._jacobian import Jacobian
from ._linearization import Linearization

_ROUNDING = 1e-15  # of the largest eigenvalue
_JITTER = 1e-13  # of each diagonal entry, so that it is blind to the scale of a weight


class Curvature:
    """J'J if there are fewer weights than rows, else JJ', for a weighted Jacobian J.

    Regressions on J are returned as coefficients for `Covariance.project`.

    Parameters
    ----------
    linearization : Linearization
    inputs : ndarray of shape (n, ...)
    residuals : ndarray of shape (n,)
        The network's, on the scale of its output.
    importance : ndarray of shape (n,)
        The weight of each row.
    verbose : int
    """

    def __init__(
        self,
        linearization: Linearization,
        inputs: np.ndarray,
        residuals: np.ndarray,
        importance: np.ndarray,
        verbose: int,
    ) -> None:
        root = np.sqrt(importance)
        residuals = root * residuals
        self.n_rows, self.squared_error = len(inputs), residuals @ residuals

        def blocks() -> Iterator[tuple[Jacobian, np.ndarray]]:
            """Yield gradients, with the residuals and the linearised net's targets."""
            each = linearization.blocks(inputs)
            for rows, J in tqdm(each, "Hessian", disable=not verbose):
                J, missed = J.scaled(root[rows]), residuals[rows]
                yield J, np.c_[missed, missed + J.dot(linearization.weights)]

        self.rows: Jacobian | None = None
        if (n_weights := linearization.n_weights) > len(inputs):
            gradients, targets = zip(*blocks(), strict=True)
            self.rows, self._targets = Jacobian.stack(gradients), np.vstack(targets)
            self.gram = self.rows.inner(self.rows)
            return
        # Only the lower triangle is filled, and only it is read.
        self.gram = np.zeros((n_weights, n_weights), order="F")
        self._targets = np.zeros((n_weights, 2))
        for J, both in blocks():
            columns = J.dense().T
            self._targets += columns @ both
            self.gram = linalg.blas.dsyrk(
                1.0, columns, 1.0, self.gram, lower=True, overwrite_c=True
            )

    def shrinkage(self, decay: float) -> np.ndarray:
        """Return the eigenvalues of the hat matrix, J (J'J + decay)^-1 J'."""
        values = self._spectrum[0]
        return values / (values + max(decay, self._least_decay))

    def invert(self, decay: float, sandwich: bool) -> Covariance:
        decay = max(decay, self._least_decay)
        matrix = np.array(self.gram, order="F")
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + _JITTER) + decay)
        factor = linalg.cholesky(matrix, lower=True, overwrite_a=True)
        return Covariance(factor, self.rows, decay, sandwich)

    def imitate(self) -> tuple[float, np.ndarray]:
        """Return the decay and the ridge regression that fit as well as the network.

        However the network was held back, by decay, dropout or stopping early, this is
        its linear equal.
        """
        values, vectors, targets, energy = self._spectrum
        goal = energy[:, 0].sum()
        decay = self.solve(lambda d: (d / (values + d)) ** 2 @ energy[:, 1] - goal)
        return decay, vectors @ (targets[:, 1] / (values + decay))

    def leftover(self) -> np.ndarray:
        """Return a Bayesian regression of the residuals, which is zero at an optimum.

        It finds what training left undone, and is shrunk by its own evidence.
        """
        values, vectors, targets, energy = self._spectrum
        decays = (values.sum() + self._least_decay) * np.logspace(-8, 2, 81)[:, None]
        left = self.squared_error - (values / (values + decays)) @ energy[:, 0]
        misfit = self.n_rows * np.log(np.maximum(left, 1e-300))
        shares = special.softmax(-(misfit + np.log1p(values / decays).sum(axis=1)) / 2)
        return vectors @ (targets[:, 0] * (shares @ (1 / (values + decays))))

    def solve(self, excess: Callable[[float], float]) -> float:
        """Return the decay at which an increasing function is closest to zero."""
        size = self.gram.trace() + self._least_decay
        low, high = np.log([max(self._least_decay, 1e-20 * size), 1e3 * size])
        if excess(np.exp(low)) >= 0:
            return np.exp(low)
        if excess(np.exp(high)) <= 0:
            return np.exp(high)
        return np.exp(optimize.brentq(lambda x: excess(np.exp(x)), low, high))

    @property
    def _least_decay(self) -> float:
        """Below this, rounding errors would decide the variances."""
        return 1e-100 + (0 if self.rows is None else 1e-12 * self.gram.trace())

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Eigenvalues and vectors, the targets along them, and their energies."""
        values, vectors = map(
            np.asarray, torch.linalg.eigh(torch.from_numpy(self.gram))
        )
        first = np.searchsorted(values, _ROUNDING * values[-1], side="right")
        values, vectors = values[first:], vectors[:, first:]
        targets = vectors.T @ self._targets
        energy = targets**2 / (values[:, None] if self.rows is None else 1)
        return values, vectors, targets, energy
