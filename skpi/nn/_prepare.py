"""Making fresh, seeded, correctly sized copies of a user's net."""

import copy
import warnings
from inspect import signature
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from skorch import NeuralNet, NeuralNetRegressor
from skorch.callbacks import EarlyStopping, InputShapeSetter, LoadInitState
from skorch.dataset import Dataset, ValidSplit
from torch import nn
from torch.utils.data import DataLoader

from ._batches import Batches, TensorRows
from ._layout import Layout, read_layout
from ._objective import Objective
from ._overrides import check_overrides
from ._seeding import seeded
from ._surgery import check_output_is_free, reset_weights, size_output
from ._tabular import TabularNet
from ._tabular_mlp import TabularMLP

_POINT_LOSSES = (nn.MSELoss, nn.L1Loss, nn.HuberLoss, nn.SmoothL1Loss)
_FUSED = (torch.optim.Adam, torch.optim.AdamW)
# DataLoader options that are dropped: batches are always shuffled slices of a tensor.
_MOOT_OPTIONS = {"shuffle", "drop_last", "num_workers", "pin_memory"}


def as_net(net: Any) -> NeuralNet:
    """Return a skorch net for a skorch net, a torch module, or None."""
    if net is None:
        return TabularNet()
    if isinstance(net, NeuralNet):
        return net
    if issubclass(net if isinstance(net, type) else type(net), nn.Module):
        return NeuralNetRegressor(
            net,
            optimizer=torch.optim.Adam,
            lr=3e-3,
            max_epochs=500,
            callbacks=[EarlyStopping(patience=20, load_best=True)],
            verbose=0,
        )
    if isinstance(net, FrozenEstimator):
        raise ValueError(
            "A frozen net cannot be trained again, as this estimator would need. "
            "Unfreeze it, or use ConformalRegressor, DeltaRegressor or "
            "LaplaceRegressor on it."
        )
    raise TypeError(
        f"net must be a skorch net, a torch module or None, got {type(net).__name__}."
    )


def layout_of(net: NeuralNet, X: np.ndarray) -> Layout:
    """Tell how the net's module, trained or not, expects X."""
    params = net.get_params(deep=False)
    if params["module"] is TabularMLP:
        return Layout()
    if net.initialized_:
        return read_layout(copy.deepcopy(net.module_), X)
    _pass_sizes(params, X.shape[-1], n_outputs=1)
    arguments = type(net)(**params).get_params_for("module")
    with seeded(0):
        module = net.initialized_instance(*copy.deepcopy((net.module, arguments)))
    return read_layout(module, X)


def validation_cv(net: NeuralNet) -> Any:
    """Return the share of rows that the net validates on, its splitter, or None."""
    if not net.train_split:
        return None
    if not isinstance(net.train_split, ValidSplit):
        raise ValueError(
            "skpi scales and splits the rows itself, so train_split must be a "
            "ValidSplit or None. Pass the validation rows to fit with the others."
        )
    cv = net.train_split.cv
    return 1 / cv if isinstance(cv, int | float) and cv > 1 else cv


class NetRecipe:
    """Build initialised copies of `net` for one data set; `net` is left untouched.

    Parameters
    ----------
    net : skorch net
    objective : Objective
        Replaces the criterion. If it has a `point_loss`, the net's own criterion takes
        that place.
    data : TensorRows
    """

    def __init__(self, net: NeuralNet, objective: Objective, data: TensorRows) -> None:
        objective = _keep_criterion(net, objective)
        params = {
            name: value
            for name, value in net.get_params(deep=False).items()
            if not name.startswith("criterion")
        }
        _replace_loaders(params)
        _pass_sizes(params, data.X.shape[-1], objective.n_outputs)
        params.update(criterion=objective, compile=False, warm_start=False)
        if params["optimizer"] in _FUSED and "optimizer__foreach" not in params:
            params.setdefault("optimizer__fused", True)
        self.template = type(net)(**params)
        if isinstance(self.template, TabularNet):
            self.template.plan(data.X)
        self.batch = data.few().to(net.device)
        self.example = self.batch.X
        self._checked = False

    def build(self, seed: int) -> NeuralNet:
        """Return a net that is ready to train, with weights drawn from `seed`."""
        net = clone(self.template)
        objective = net.criterion
        net.predict_nonlinearity = objective.point
        with seeded(seed, net.device):
            for name, value in net.get_params(deep=False).items():
                if name.startswith("module") and isinstance(value, nn.Module):
                    reset_weights(value.float())
            net.initialize()
            _check_callbacks(net)
            net.module_.float()
            size_output(net.module_, self.example, objective.n_outputs)
            if not self._checked:
                check_output_is_free(net.module_, self.example)
                check_overrides(net, self.batch)
                self._checked = True
        net.initialize_optimizer()
        for _, callback in net.callbacks_:
            # skorch's relative threshold points the wrong way for a negative loss.
            if (
                isinstance(callback, EarlyStopping)
                and objective.family.name != "quantiles"
            ):
                signed = objective.point_loss is None and "loss" in callback.monitor
                callback.threshold_mode = "abs" if signed else callback.threshold_mode
        return net


def _check_callbacks(net: NeuralNet) -> None:
    for _, callback in net.callbacks_:
        if isinstance(callback, LoadInitState):
            raise ValueError(
                "LoadInitState would start from weights that have seen the held-out "
                "rows. Remove it, or keep a trained net with FrozenEstimator(net)."
            )
        if isinstance(callback, InputShapeSetter):
            raise ValueError(
                "skpi sizes the module itself. Remove InputShapeSetter, and call the "
                "module's argument `n_features_in`."
            )


def _keep_criterion(net: NeuralNet, objective: Objective) -> Objective:
    criterion = net.initialized_instance(net.criterion, net.get_params_for("criterion"))
    if objective.point_loss is not None and type(criterion) in _POINT_LOSSES:
        objective = copy.deepcopy(objective)
        objective.point_loss = copy.copy(criterion)
        objective.point_loss.reduction = "none"
    elif type(criterion) is not nn.MSELoss:
        warnings.warn(
            f"The net's criterion, {type(criterion).__name__}, is replaced by the loss "
            f"of the {objective.family.name} family.",
            stacklevel=2,
        )
    return objective


def _replace_loaders(params: dict[str, Any]) -> None:
    stock = {
        "iterator_train": DataLoader,
        "iterator_valid": DataLoader,
        "dataset": Dataset,
    }
    for name in list(params):
        owner, _, option = name.partition("__")
        if owner not in stock or option == "batch_size":
            continue
        if option in _MOOT_OPTIONS:
            del params[name]
        elif option or params[name] is not stock[owner]:
            raise ValueError(
                f"skpi cuts the batches itself, so the net cannot set {name}. For "
                "weighted sampling, pass sample_weight to fit."
            )
    params.update(iterator_train=Batches, iterator_valid=Batches)


def _pass_sizes(params: dict[str, Any], n_features_in: int, n_outputs: int) -> None:
    module = params["module"]
    if isinstance(module, nn.Module):
        # skorch rebuilds an instance from its class only if it is given arguments.
        if not any(name.startswith("module__") for name in params):
            return
        module = type(module)
    for name, size in [("n_features_in", n_features_in), ("n_outputs", n_outputs)]:
        if name in signature(module).parameters:
            params[f"module__{name}"] = size
