"""What training leaves behind: networks and the scales that they work on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skpi.distributions import Distribution
from skpi.nn import Objective, Predictor

from ._scaling import InputScaler, numeric_inputs
from ._warp import Warp


@dataclass(frozen=True)
class TrainedNets:
    """K trained skorch nets that share their scaling and predict in one pass.

    Attributes
    ----------
    predictor : Predictor
        Holds the nets.
    objective : Objective
        Stacked over the nets; maps their outputs to the parameters of the family.
    scaler : InputScaler
    shift, scale : ndarray of shape () or (m,)
        Under the identity link the nets predict ``(y - shift) / scale``.
    spreads : ndarray of shape (K,) or (m, K)
        The log factor by which each net's noise is widened, set on held-out rows.
    held_out : list of K ndarrays
        The rows that each net was not trained on, by position in its training data.
    warp : Warp or None
        Applied to y before `shift` and `scale`, if the nets predict quantiles.
    """

    predictor: Predictor
    objective: Objective
    scaler: InputScaler
    shift: np.ndarray
    scale: np.ndarray
    spreads: np.ndarray
    held_out: list[np.ndarray]
    warp: Warp | None = None

    @property
    def nets(self) -> list[Any]:
        return list(self.predictor.nets)

    def select(self, members: list[int]) -> "TrainedNets":
        """Return some of the nets."""
        return replace(
            self,
            predictor=self.predictor.select(members),
            objective=self.objective.select(members),
            spreads=self.spreads[..., members],
            held_out=[self.held_out[k] for k in members],
        )

    def as_trained(self) -> "TrainedNets":
        """Return the nets without their spreads, which move a skewed mean."""
        return replace(self, spreads=np.zeros_like(self.spreads))

    def inputs(self, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Return X as the nets see it, and the exposure or the trials."""
        inputs, size = self.scaler.transform(numeric_inputs(X))
        check_size(size, self.objective.family.size_name)
        return inputs, size

    def distribution(self, X: Any, wanted: np.ndarray | None = None) -> Distribution:
        """Predict, with one draw for each net.

        With `wanted`, of shape (n, K), the other draws are skipped and mean nothing.
        """
        inputs, size = self.inputs(X)
        return self._from_params(
            self.predictor.params(inputs, self.objective, wanted), size
        )

    def from_outputs(self, outputs: Tensor, size: np.ndarray | None) -> Distribution:
        """Turn outputs (n_draws, n, n_outputs) into distributions on the scale of y.

        There is one draw for each net, or any number of them for a single net.
        """
        with torch.no_grad():
            return self._from_params(self.objective.params(outputs), size)

    def _from_params(self, scaled: Tensor, size: np.ndarray | None) -> Distribution:
        params = scaled.numpy().transpose(1, 2, 0, 3)
        if not np.isfinite(params).all():
            raise FloatingPointError(
                "The network gave NaN or infinity: training diverged, or X lies far "
                "outside of the training data."
            )
        if self.shift.ndim == 0:
            params = params[:, 0]
        elif size is not None:
            size = np.repeat(size[:, None], params.shape[1], axis=1)
        family = self.objective.family
        if family.link.name == "identity":
            params = family.rescale(
                params, self.shift[..., None], self.scale[..., None]
            )
        if self.warp is not None:
            # The warp works along the last axis, where it expects the outputs.
            params = self.warp.invert(params.swapaxes(1, -1)).swapaxes(1, -1)
        if self.spreads.any():
            params = family.widen(params, self.spreads)
        return Distribution(family, params, size)


def check_size(size: np.ndarray | None, name: str | None) -> None:
    if size is None:
        return
    wrong = (size < 0) | (size % 1 != 0) if name == "trials" else size <= 0
    if wrong.any():
        needs = "whole numbers from 0 up" if name == "trials" else "positive"
        raise ValueError(
            f"The {name} must be {needs}, got {size[wrong][0]:g} in row "
            f"{wrong.argmax()}."
        )
