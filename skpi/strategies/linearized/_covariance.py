"""The covariance of the weights, carried over to predictions."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ._jacobian import Jacobian


@dataclass(frozen=True)
class Covariance:
    """The covariance of the weights for unit noise, as it bears on predictions.

    With A = J'J + decay, it is the inverse of A, or as a `sandwich` A^-1 J'J A^-1.

    Attributes
    ----------
    factor : ndarray of shape (p, p) or (n, n)
        The Cholesky factor of A, or of JJ' + decay.
    rows : Jacobian or None
        J, in the second case.
    decay : float
    sandwich : bool
    bias : ndarray of shape (p,) or (n,), or None
        The coefficients of a known error, whose square adds to each variance.
    """

    factor: np.ndarray
    rows: Jacobian | None
    decay: float
    sandwich: bool
    bias: np.ndarray | None = None

    def project(self, gradients: Jacobian) -> np.ndarray:
        """Return a column for each row, in the space that `factor` is in."""
        if self.rows is None:
            return gradients.dense().T
        return gradients.inner(self.rows).T

    def variances(self, gradients: Jacobian) -> np.ndarray:
        """Return the variance of each row's prediction."""
        columns = self.project(gradients)
        once = self._solve(columns)
        twice = _squares(self._solve(once, "T")) if self.sandwich else None
        own = None if self.rows is None else gradients.squared_norms()
        variances = np.maximum(self._combine(own, _squares(once), twice), 0)
        return variances + self._squared_bias(columns)

    def leave_out(
        self, gradients: Jacobian, together: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take training rows out of J, a group at a time.

        `together` has the weight of row j at (i, j) if they share a group, else zero.
        Returns the matrix that turns residuals into errors, and the rows' variances.
        """
        columns = self.project(gradients)
        once = self._solve(columns)
        own = None if self.rows is None else gradients.inner(gradients)
        inner = once.T @ once
        plain = self._combine(own, inner, None)
        hat = plain * together
        undo = linalg.inv((1 + 1e-9) * np.eye(len(hat)) - hat)
        if self.sandwich:
            twice = self._solve(once, "T")
            plain = undo @ (self._combine(own, inner, twice.T @ twice) - hat @ plain)
        variances = np.maximum((undo * plain).sum(axis=1), 0)
        return undo, variances + self._squared_bias(columns)

    def _squared_bias(self, columns: np.ndarray) -> np.ndarray | float:
        return 0.0 if self.bias is None else (self.bias @ columns) ** 2

    def _solve(self, columns: np.ndarray, trans: str = "N") -> np.ndarray:
        return linalg.solve_triangular(
            self.factor, columns, trans, lower=True, check_finite=False
        )

    def _combine(
        self, own: np.ndarray | None, once: np.ndarray, twice: np.ndarray | None
    ) -> np.ndarray:
        """Join the products of gradients that were solved for 0, 1 and 2 times."""
        if own is None:
            return once if twice is None else once - self.decay * twice
        return (own - once) / self.decay if twice is None else twice


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)
