"""The built-in network for tables."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from torch import Tensor, nn

from ._batches import Epoch
from ._soap import SOAP

_EPOCHS = 25
_BINS = 8


class TabularMLP(nn.Module):
    """A perceptron that sees each input both as it is and cut into ramps.

    A ramp rises from 0 to 1 between two neighbouring quantiles of an input, which lets
    the first layer draw sharp features.

    Parameters
    ----------
    n_features_in : int
    n_outputs : int, default=1
    width : int, default=64
    depth : int, default=3
        The number of hidden layers.
    dropout : float, default=0
    knots : list of ndarray, default=None
        For each input, where its ramps start and end. None gives no ramps.

    Examples
    --------
    >>> import torch
    >>> from skpi.nn import TabularMLP
    >>> TabularMLP(n_features_in=4, n_outputs=2)(torch.zeros(5, 4)).shape
    torch.Size([5, 2])
    """

    columns: Tensor
    slopes: Tensor
    intercepts: Tensor

    def __init__(
        self,
        n_features_in: int,
        n_outputs: int = 1,
        width: int = 64,
        depth: int = 3,
        dropout: float = 0.0,
        knots: list[np.ndarray] | None = None,
    ) -> None:
        super().__init__()
        ramps = torch.tensor(
            [
                (column, 1 / (end - start), -start / (end - start))
                for column, edges in enumerate(knots or [])
                for start, end in pairwise(edges.tolist())
            ]
        ).reshape(-1, 3)
        self.register_buffer("columns", ramps[:, 0].long())
        self.register_buffer("slopes", ramps[:, 1].clone())
        self.register_buffer("intercepts", ramps[:, 2] - 0.5)
        sizes = [n_features_in + len(ramps), *[width] * depth]
        self.layers = nn.Sequential()
        for n_in, n_out in pairwise(sizes):
            self.layers.extend([_linear(n_in, n_out, 1.0, 0.3), nn.SiLU()])
            if dropout:
                self.layers.append(nn.Dropout(dropout))
        self.layers.append(_linear(sizes[-1], n_outputs, 0.1, 0.0))

    def forward(self, x: Tensor) -> Tensor:
        """Map inputs (n, n_features_in) to outputs (n, n_outputs)."""
        ramps = torch.addcmul(self.intercepts, x[:, self.columns], self.slopes)
        return self.layers(torch.cat([3 * (x / 3).asinh(), ramps.clamp(-0.5, 0.5)], 1))


def _linear(n_in: int, n_out: int, gain: float, bias_range: float) -> nn.Linear:
    layer = nn.Linear(n_in, n_out)
    limit = gain * math.sqrt(3 / n_in)
    nn.init.uniform_(layer.weight, -limit, limit)
    nn.init.uniform_(layer.bias, -bias_range, bias_range)
    return layer


class TabularNet(NeuralNetRegressor):
    """The skorch net that skpi's estimators use for ``net=None``.

    Pass it explicitly to change or tune it. It is meant for skpi's estimators, which
    size it for the data. An epoch is a 25th of the steps, whatever the number of rows.

    Parameters
    ----------
    module : torch module, default=TabularMLP
    max_steps : int or "auto", default="auto"
        The length of the learning-rate schedule; "auto" grows with the rows.
    batch_size : int or "auto", default="auto"
    lr : float, default=0.01
    optimizer : torch optimizer, default=SOAP
    **kwargs
        As for any skorch net, such as ``module__width=128`` or ``device="cuda"``.

    Examples
    --------
    >>> from skpi import NeuralRegressor
    >>> from skpi.nn import TabularNet
    >>> model = NeuralRegressor(TabularNet(module__width=32, module__dropout=0.1))
    """

    def __init__(
        self,
        module: Any = TabularMLP,
        *,
        max_steps: int | str = "auto",
        batch_size: int | str = "auto",
        lr: float = 0.01,
        optimizer: Any = SOAP,
        max_epochs: int = _EPOCHS,
        verbose: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            module,
            batch_size=batch_size,
            lr=lr,
            optimizer=optimizer,
            max_epochs=max_epochs,
            verbose=verbose,
            **kwargs,
        )
        self.max_steps = max_steps

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        """Return skorch's callbacks, and early stopping if rows are held out."""
        callbacks = super().get_default_callbacks()
        own = [c[1] if isinstance(c, tuple) else c for c in self.callbacks or []]
        if self.train_split and not any(isinstance(c, EarlyStopping) for c in own):
            callbacks.append(("stopping", EarlyStopping(patience=8, load_best=True)))
        return callbacks

    def plan(self, X: Tensor) -> None:
        """Settle all that depends on the scaled training inputs."""
        if X.ndim != 2:
            raise ValueError(
                f"The built-in network takes a table, but X has {X.ndim} dimensions. "
                "Pass your own recurrent or convolutional module as `net`."
            )
        n_rows = len(X)
        if self.batch_size == "auto":
            self.batch_size = 64 if n_rows < 2000 else 256
        batch_size = n_rows if self.batch_size == -1 else min(self.batch_size, n_rows)
        steps = self.max_steps
        if isinstance(steps, str):
            steps = int(np.clip(600 * (n_rows / 300) ** 0.4, 300, 20_000))
        n_batches = math.ceil(steps / self.max_epochs)
        self.iterator_train__epoch = Epoch(n_batches, n_batches * batch_size)
        if self.optimizer is SOAP:
            self.optimizer__total_steps = n_batches * self.max_epochs
        if self.module is TabularMLP and not hasattr(self, "module__knots"):
            self.module__knots = _quantile_knots(X[:: 1 + n_rows // 20_000].numpy())


def _quantile_knots(X: np.ndarray) -> list[np.ndarray]:
    # Wide tables get fewer ramps, to keep the first layer small.
    n_bins = min(_BINS, 160 // X.shape[1])
    quantiles = np.quantile(X, np.linspace(0, 1, n_bins + 1), axis=0, method="nearest")
    knots = [np.unique(column) for column in quantiles.T]
    return [edges if len(edges) > 2 else edges[:0] for edges in knots]
