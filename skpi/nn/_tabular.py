"""The built-in network for tables."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from torch import Tensor

from ._batches import Epoch
from ._soap import SOAP
from ._tabular_mlp import Expansion, TabularMLP

_EPOCHS = 25
_DECAY = 0.002


class TabularNet(NeuralNetRegressor):
    """The skorch net that skpi's estimators use for ``net=None``.

    Pass it explicitly to change or tune it. It is meant for skpi's estimators, which
    size it for the data: the width is 32, or 64 from 15,000 rows. An epoch is a 25th of
    the steps, whatever the number of rows.

    Parameters
    ----------
    module : torch module, default=TabularMLP
    max_steps : int or "auto", default="auto"
        The length of the learning-rate schedule; "auto" grows with the rows.
    batch_size : int or "auto", default="auto"
    lr : float, default=0.04
    optimizer : torch optimizer, default=SOAP
    **kwargs
        As for any skorch net, such as ``module__width=128`` or ``device="cuda"``.

    Examples
    --------
    >>> from skpi import NeuralRegressor
    >>> from skpi.nn import TabularNet
    >>> model = NeuralRegressor(TabularNet(module__width=48, module__dropout=0.1))
    """

    batch_size: Any

    def __init__(
        self,
        module: Any = TabularMLP,
        *,
        max_steps: int | str = "auto",
        batch_size: int | str = "auto",
        lr: float = 0.04,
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
            callbacks.append(("stopping", EarlyStopping(patience=5, load_best=True)))
        return callbacks

    def plan(self, X: Tensor) -> None:
        """Settle all that depends on the scaled training inputs."""
        if X.ndim != 2:
            raise ValueError(
                f"The built-in network takes a table, but X has {X.ndim} dimensions. "
                "Pass your own recurrent or convolutional module as `net`."
            )
        n_rows = len(X)
        is_large = n_rows >= 15_000
        if self.batch_size == "auto":
            self.batch_size = 96 if n_rows < 2000 else 384 if is_large else 192
        batch_size = n_rows if self.batch_size == -1 else min(self.batch_size, n_rows)
        steps: Any = self.max_steps
        if steps == "auto":
            steps = int(np.clip(500 * (n_rows / 300) ** 0.4, 300, 20_000))
        check_scalar(steps, "max_steps", Integral, min_val=1)
        check_scalar(self.lr, "the learning rate", Real, min_val=0)
        n_batches = math.ceil(steps / self.max_epochs)
        self.iterator_train__epoch = Epoch(n_batches, n_batches * batch_size)
        if self.module is TabularMLP:
            if getattr(self, "module__width", "auto") == "auto":
                self.module__width = 64 if is_large else 32
            if not hasattr(self, "module__expansion"):
                self.module__expansion = Expansion.fit(X[:: 1 + n_rows // 20_000])
        if self.optimizer is not SOAP:
            return
        self.optimizer__total_steps = n_batches * self.max_epochs
        if self.module is TabularMLP and not hasattr(self, "optimizer__param_groups"):
            # Decay on both a gate and its weights is a group lasso on that input. It
            # grows with the columns for each row, as the risk of overfitting does.
            decay = {"weight_decay": _DECAY * _independent_columns(X) ** 2 / n_rows}
            self.optimizer__param_groups = [
                ("layers.0.weight", decay),
                ("layers.0.gate", {**decay, "lr": 5 * self.lr}),
            ]


def _independent_columns(X: Tensor) -> float:
    """Return how many uncorrelated columns these standardised ones are worth."""
    X = X[:: 1 + len(X) // 2000].double()
    products = X.T @ X if X.shape[1] < len(X) else X @ X.T
    return round(float(products.trace() ** 2 / products.square().sum().add(1e-9)), 1)
