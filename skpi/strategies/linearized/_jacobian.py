"""The gradients of many rows, kept in factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Jacobian:
    """A matrix with a row for each row of X and a column for each weight.

    For one row, the gradient in a linear layer is the outer product of the gradient in
    the layer's output and the layer's input. Keeping the two apart makes products
    between rows cost the sum of their widths, not the product.

    Attributes
    ----------
    factors : list of pairs of ndarrays of shapes (n, a) and (n, b)
        Each pair stands for ``a * b`` columns.
    """

    factors: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        """Join consecutive rows."""
        factors = []
        for pairs in zip(*(part.factors for part in parts), strict=True):
            lefts, rights = zip(*pairs, strict=True)
            factors.append((np.concatenate(lefts), np.concatenate(rights)))
        return cls(factors)

    def scaled(self, by: np.ndarray) -> Self:
        """Multiply each row by a number."""
        return type(self)([(left * by[:, None], right) for left, right in self.factors])

    def dense(self) -> np.ndarray:
        """Return the matrix itself, of shape (n, p)."""
        widths = [left.shape[1] * right.shape[1] for left, right in self.factors]
        matrix = np.empty((len(self.factors[0][0]), sum(widths)))
        blocks = np.split(matrix, np.cumsum(widths)[:-1], axis=1)
        for (left, right), block in zip(self.factors, blocks, strict=True):
            products = block.reshape(len(left), left.shape[1], -1)  # a view
            np.multiply(left[:, :, None], right[:, None, :], out=products)
        return matrix

    def dot(self, weights: Sequence[np.ndarray]) -> np.ndarray:
        """Multiply by a vector of weights, given as one (a, b) matrix for each pair."""
        pairs = zip(self.factors, weights, strict=True)
        return np.sum([((a @ w) * b).sum(axis=1) for (a, b), w in pairs], axis=0)

    def inner(self, other: Self) -> np.ndarray:
        """Return the inner products of these rows with those of `other`."""
        total = np.zeros((len(self.factors[0][0]), len(other.factors[0][0])))
        for (left, right), others in zip(self.factors, other.factors, strict=True):
            product = left @ others[0].T
            product *= right @ others[1].T
            total += product
        return total

    def squared_norms(self) -> np.ndarray:
        """Return the inner product of each row with itself."""
        each = [(a * a).sum(axis=1) * (b * b).sum(axis=1) for a, b in self.factors]
        return np.sum(each, axis=0)
