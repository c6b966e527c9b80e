"""Taking over a net that the user has trained."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet, NeuralNetRegressor

from skpi.inputs import Sample, take_rows
from skpi.nn import Objective, Predictor, layout_of

from ._noise import fit_spreads
from ._scaling import InputScaler, numeric_inputs, target_scale
from ._trained import TrainedNets


def adopt_frozen(net: Any, objective: Objective, sample: Sample) -> TrainedNets:
    """Keep a trained net on its own scale, and take its noise from `sample`."""
    net = copy.deepcopy(net)
    if isinstance(net, torch.nn.Module):
        device = next(net.parameters()).device
        net = NeuralNetRegressor(net, device=device).initialize()
    if not (isinstance(net, NeuralNet) and net.initialized_):
        raise TypeError("FrozenEstimator must hold a trained skorch net or module.")
    shape = sample.y.shape[1:]
    if objective.point_loss is None:
        raise ValueError(
            "A frozen net predicts only a mean, so it needs NeuralRegressor with "
            "family='normal' and dispersion='constant'."
        )
    example = numeric_inputs(take_rows(sample.X, np.arange(4) % len(sample)))
    ids = layout_of(net, example).needs_integers
    dtype = torch.long if ids else next(net.module_.parameters()).dtype
    nets = TrainedNets(
        Predictor([net], torch.tensor(example, dtype=dtype)),
        objective,
        InputScaler(),
        shift=np.zeros(shape),
        scale=np.ones(shape),
        spreads=np.zeros((*shape, 1)),
        held_out=[np.arange(len(sample))],
    )
    outputs = nets.predictor(example)[0].numpy()
    own = np.ravel(net.predict(nets.predictor.example.numpy()))
    if own.size != outputs.size or not np.allclose(own, outputs.ravel(), 1e-2, 1e-4):
        raise ValueError(
            "The frozen net's `predict` does more than call its module. Move that into "
            "the module, or freeze a Pipeline that ends in the net."
        )
    if (n_outputs := outputs.shape[-1]) != objective.n_outputs:
        raise ValueError(
            f"The frozen net has {n_outputs} outputs, but y has {objective.n_outputs}."
        )
    # Start from the scale of y, which is where the search for the spread looks.
    start = np.log(target_scale(sample.y)[1])[..., None]
    nets = replace(nets, spreads=start)
    return replace(nets, spreads=start + fit_spreads(nets, [0], sample))
