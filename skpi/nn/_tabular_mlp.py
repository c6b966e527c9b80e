"""The built-in module for tables."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

_MOST_TO_DECORRELATE = 32


def _tame(x: Tensor) -> Tensor:
    """Leave standardised values near their place, and draw outliers in."""
    return x * x.abs().div(3).add(1).rsqrt()


class Expansion(NamedTuple):
    """Features ``x @ weight + bias`` that are clipped, and join the inputs.

    First come differences between correlated columns, magnified. The last `n_ramps` are
    ramps: each rises between two neighbouring quantiles of a column, which lets one
    layer draw sharp features.
    """

    weight: Tensor
    bias: Tensor
    n_ramps: int

    @classmethod
    def fit(cls, X: Tensor) -> Self:
        values = _tame(X.double()).numpy()
        rich = [j for j, column in enumerate(values.T) if len(np.unique(column)) > 2]
        differences = _differences(values[:, rich])
        ramps = _ramps(values[:, rich])
        weight = torch.zeros(X.shape[1], len(differences) + len(ramps))
        bias = torch.zeros(weight.shape[1])
        for k, (slopes, intercept) in enumerate(differences + ramps):
            weight[rich, k], bias[k] = weight.new_tensor(slopes), float(intercept)
        return cls(weight, bias, len(ramps))


def _differences(values: np.ndarray) -> list[tuple[np.ndarray, float]]:
    if not 1 < values.shape[1] <= min(_MOST_TO_DECORRELATE, len(values) // 20):
        return []
    variances, axes = np.linalg.eigh(np.cov(values.T))
    weak = variances < 0.1
    rows = (axes[:, weak] / np.sqrt(variances[weak] + 1e-4)).T
    return [(row, -row @ values.mean(axis=0)) for row in rows]


def _ramps(values: np.ndarray) -> list[tuple[np.ndarray, float]]:
    n_rows, n_columns = values.shape
    # Eight for each column. More if there are few columns and rows enough to fit them.
    # Five if there are many, and fewer still if the first layer would grow too wide.
    n_ramps = np.clip(8 * n_columns, np.clip(n_rows // 50, 48, 96), 160)
    n_ramps = max(n_ramps, min(5 * n_columns, 500))
    n_bins = min(n_ramps // max(n_columns, 1), n_rows // 8, 48)
    if n_bins < 2:
        return []
    quantiles = np.quantile(values, np.linspace(0, 1, n_bins + 1), 0, method="nearest")
    return [
        (unit / (end - start), -start / (end - start) - 0.5)
        for unit, edges in zip(np.eye(n_columns), quantiles.T, strict=True)
        for start, end in pairwise(edges)
        if end - start > 1e-6
    ]


class Features(nn.Module):
    """Tame the inputs, and append an `Expansion` of them."""

    weight: Tensor
    bias: Tensor
    limit: Tensor

    def __init__(self, expansion: Expansion) -> None:
        super().__init__()
        self.register_buffer("weight", expansion.weight.clone())
        self.register_buffer("bias", expansion.bias.clone())
        n_differences = len(self.bias) - expansion.n_ramps
        limit = [4.0] * n_differences + [0.5] * expansion.n_ramps
        self.register_buffer("limit", torch.tensor(limit))

    def forward(self, x: Tensor) -> Tensor:
        x = _tame(x)
        added = torch.addmm(self.bias, x, self.weight).clamp(-self.limit, self.limit)
        return torch.cat([x, added], dim=1)


class GatedLinear(nn.Linear):
    """A linear layer with a factor on each input, by which it can drop the input."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features)
        self.gate = nn.Parameter(torch.ones(in_features))

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight * self.gate, self.bias)


class TabularMLP(nn.Module):
    """A perceptron on standardised columns, with features that suit tables.

    Parameters
    ----------
    n_features_in : int
    n_outputs : int, default=1
    width : int, default=32
    depth : int, default=3
        The number of hidden layers.
    dropout : float, default=0
    expansion : Expansion or None, default=None
        The features of the first layer; None gives the inputs alone. `TabularNet` fits
        it to the data, unless it is given ``module__expansion=None``.

    Examples
    --------
    >>> import torch
    >>> from skpi.nn import TabularMLP
    >>> TabularMLP(n_features_in=4, n_outputs=2)(torch.zeros(5, 4)).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        n_features_in: int,
        n_outputs: int = 1,
        width: int = 32,
        depth: int = 3,
        dropout: float = 0.0,
        expansion: Expansion | None = None,
    ) -> None:
        super().__init__()
        if width < 1 or depth < 1:
            raise ValueError(f"width and depth must be positive, got {width}, {depth}.")
        if expansion is None:
            expansion = Expansion(torch.zeros(n_features_in, 0), torch.zeros(0), 0)
        self.features = Features(expansion)
        first = GatedLinear(n_features_in + len(expansion.bias), width)
        # Ramps start faint, so that a smooth function is tried first.
        first.gate.data[first.in_features - expansion.n_ramps :] = 0.3
        self.layers = nn.Sequential()
        for layer in [first, *(nn.Linear(width, width) for _ in range(depth - 1))]:
            self.layers.extend([_initialise(layer, 1.0, 0.3), nn.SiLU()])
            if dropout:
                self.layers.append(nn.Dropout(dropout))
        self.layers.append(_initialise(nn.Linear(width, n_outputs), 0.1, 0.0))

    def forward(self, x: Tensor) -> Tensor:
        """Map inputs (n, n_features_in) to outputs (n, n_outputs)."""
        return self.layers(self.features(x))


def _initialise(layer: nn.Linear, gain: float, bias_range: float) -> nn.Linear:
    limit = gain * math.sqrt(3 / layer.in_features)
    nn.init.uniform_(layer.weight, -limit, limit)
    nn.init.uniform_(layer.bias, -bias_range, bias_range)
    return layer
