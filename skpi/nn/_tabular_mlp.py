"""The built-in module for tables."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

_RAMPS_FOR_INPUT = 8
_FEWEST_RAMPS, _MOST_RAMPS = 48, 160  # over all inputs
_MOST_WHITENED = 32
_RIDGE = 1e-4


def _tame(x: Tensor) -> Tensor:
    """Leave standardised values near their place, and draw outliers in."""
    return x * x.abs().div(3).add(1).rsqrt()


class Expansion(NamedTuple):
    """The features ``clip(x @ weight + bias, -limit, limit)`` of the first layer.

    They are the inputs themselves; decorrelated inputs, in which small differences
    between similar columns show; and last `n_ramps` ramps. A ramp rises between two
    neighbouring quantiles of an input, which lets one layer draw sharp features.
    """

    weight: Tensor
    bias: Tensor
    limit: Tensor
    n_ramps: int

    @classmethod
    def identity(cls, n_features: int) -> Self:
        no_limit = torch.full((n_features,), torch.inf)
        return cls(torch.eye(n_features), torch.zeros(n_features), no_limit, 0)

    @classmethod
    def fit(cls, X: Tensor) -> Self:
        values = _tame(X.double()).numpy()
        eye, mean = np.eye(X.shape[1]), values.mean(axis=0)
        rich = [j for j, column in enumerate(values.T) if len(np.unique(column)) > 2]
        features = [
            (row, -centre, np.inf) for row, centre in zip(eye, mean, strict=True)
        ]
        if 1 < len(rich) <= min(_MOST_WHITENED, len(X) // 20):
            strengths, axes = np.linalg.eigh(np.cov(values[:, rich].T))
            # Columns that are barely correlated would only be repeated.
            weak = strengths < 0.1
            whiten = (axes[:, weak] / np.sqrt(strengths[weak] + _RIDGE)).T @ eye[rich]
            features += [(row, -row @ mean, 4.0) for row in whiten]

        n_others = len(features)
        n_ramps = np.clip(_RAMPS_FOR_INPUT * len(rich), _FEWEST_RAMPS, _MOST_RAMPS)
        n_bins = min(n_ramps // max(len(rich), 1), len(X) // 8)
        for j in rich if n_bins > 1 else []:
            shares = np.linspace(0, 1, n_bins + 1)
            edges = np.unique(np.quantile(values[:, j], shares, method="nearest"))
            features += [
                (eye[j] / (end - start), -start / (end - start) - 0.5, 0.5)
                for start, end in pairwise(edges)
                if end - start > 1e-6
            ]
        weight, bias, limit = (
            torch.tensor(np.array(part), dtype=torch.float32)
            for part in zip(*features, strict=True)
        )
        return cls(weight.T.contiguous(), bias, limit, len(features) - n_others)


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
    width : int, default=48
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

    weight: Tensor
    bias: Tensor
    limit: Tensor

    def __init__(
        self,
        n_features_in: int,
        n_outputs: int = 1,
        width: int = 48,
        depth: int = 3,
        dropout: float = 0.0,
        expansion: Expansion | None = None,
    ) -> None:
        super().__init__()
        if width < 1 or depth < 1:
            raise ValueError(f"width and depth must be positive, got {width}, {depth}.")
        expansion = expansion or Expansion.identity(n_features_in)
        for name in ("weight", "bias", "limit"):
            self.register_buffer(name, getattr(expansion, name).clone())

        first = GatedLinear(len(self.bias), width)
        # Ramps start faint, so that a smooth function is tried first.
        first.gate.data[len(self.bias) - expansion.n_ramps :] = 0.3
        self.layers = nn.Sequential()
        for layer in [first, *(nn.Linear(width, width) for _ in range(depth - 1))]:
            self.layers.extend([_initialise(layer, 1.0, 0.3), nn.SiLU()])
            if dropout:
                self.layers.append(nn.Dropout(dropout))
        self.layers.append(_initialise(nn.Linear(width, n_outputs), 0.1, 0.0))

    def forward(self, x: Tensor) -> Tensor:
        """Map inputs (n, n_features_in) to outputs (n, n_outputs)."""
        features = (_tame(x) @ self.weight).add_(self.bias)
        return self.layers(features.clamp(-self.limit, self.limit))


def _initialise(layer: nn.Linear, gain: float, bias_range: float) -> nn.Linear:
    limit = gain * math.sqrt(3 / layer.in_features)
    nn.init.uniform_(layer.weight, -limit, limit)
    nn.init.uniform_(layer.bias, -bias_range, bias_range)
    return layer
