"""A linear module with a sparse prior, and the skorch net that finds its mode."""

from typing import Any

import numpy as np
import torch
from skorch import NeuralNetRegressor
from torch import Tensor, nn

_PRIOR_SCALE = 3.0  # of a standardised coefficient that is no change of rate
_ROUNDING = 0.01  # of the sparse prior's corner, as a share of its scale


class TrendModule(nn.Module):
    """A linear predictor whose first coefficients are changes of the trend's rate.

    The ramps of neighbouring changepoints are nearly alike, so the weights are not the
    coefficients but their decorrelated form, in which the mode is found quickly.

    Parameters
    ----------
    mixing : ndarray of shape (n_features, n_features)
        Maps the weights to the coefficients.
    change_scales : ndarray of shape (n_changepoints,)
        The scales of the Laplace priors on the first coefficients.
    start : ndarray of shape (n_features + 1,)
        The initial weights, and then the bias.
    """

    mixing: Tensor
    change_scales: Tensor

    def __init__(
        self, mixing: np.ndarray, change_scales: np.ndarray, start: np.ndarray
    ) -> None:
        super().__init__()
        self.register_buffer("mixing", torch.tensor(mixing).float())
        self.register_buffer("change_scales", torch.tensor(change_scales).float())
        self.weight = nn.Parameter(torch.tensor(start[:-1, None]).float())
        self.bias = nn.Parameter(torch.tensor(start[-1:]).float())

    def coefficients(self) -> Tensor:
        return self.mixing @ self.weight

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.coefficients() + self.bias

    @torch.no_grad()
    def standardise_prior(self) -> None:
        """Keep the function, in weights whose prior is about a standard normal.

        That is the prior that `LaplaceRegressor` knows. A change of rate that the data
        have drawn away from zero gets a wider one, as under the sparse prior.
        """
        coefficients, scales = self.coefficients()[:, 0], self.change_scales
        std = torch.full_like(coefficients, _PRIOR_SCALE)
        std[: len(scales)] = (
            scales * (scales + coefficients[: len(scales)].abs())
        ).sqrt()
        self.mixing.copy_(std.diag())
        self.weight.copy_((coefficients / std)[:, None])

    def penalty(self) -> Tensor:
        """Return the negative log of the prior."""
        coefficients, n_changes = self.coefficients()[:, 0], len(self.change_scales)
        changes = coefficients[:n_changes] / self.change_scales
        sparse = (changes.square() + _ROUNDING**2).sqrt().sum()
        return sparse + (coefficients[n_changes:] / _PRIOR_SCALE).square().sum() / 2


class ModeNet(NeuralNetRegressor):
    """A net whose loss is the negative log posterior of a `TrendModule`, per row."""

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, *args: Any, **kwargs: Any
    ) -> Any:
        loss = super().get_loss(y_pred, y_true, *args, **kwargs) / self.criterion_.scale
        if self.criterion_.point_loss is not None:
            # The normal likelihood, with the noise set to its best value.
            loss = (loss + 1e-12).log() / 2
        return loss + self.module_.penalty() / len(y_true)


def mode_net(
    features: np.ndarray, n_changes: int, change_scale: float, guess: np.ndarray
) -> ModeNet:
    """Return the net for a table whose first `n_changes` columns are ramps.

    It starts from the least-squares fit of `guess`, a rough output for each row.
    """
    std = features.std(axis=0)
    scaled = (features - features.mean(axis=0)) / np.where(std > 0, std, 1)
    scales = np.full(len(std), _PRIOR_SCALE)
    scales[:n_changes] = change_scale * np.maximum(std[:n_changes], 1e-9)
    # The curvature, if the noise were a fifth of the spread of the series.
    curvature = (scaled.T @ scaled + np.diag((0.2 / scales) ** 2)) / len(scaled)
    values, vectors = np.linalg.eigh(curvature)
    mixing = vectors / np.sqrt(np.maximum(values, 1e-9)) @ vectors.T
    return ModeNet(
        TrendModule,
        module__mixing=mixing,
        module__start=np.r_[mixing @ (guess @ scaled) / len(scaled), guess.mean()],
        module__change_scales=scales[:n_changes],
        optimizer=torch.optim.LBFGS,
        optimizer__line_search_fn="strong_wolfe",
        optimizer__max_iter=100,
        optimizer__history_size=10,
        optimizer__tolerance_change=1e-7,
        lr=1.0,
        max_epochs=2,
        batch_size=-1,
        train_split=None,
        verbose=0,
    )
