"""What all networks share: scaling, splitting, training and setting the spread."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from skpi.base import BaseIntervalRegressor
from skpi.distributions import Distribution, Family
from skpi.inputs import Sample, Split, draw_splits, next_seed
from skpi.nn import (
    Member,
    NetRecipe,
    Objective,
    Predictor,
    TensorRows,
    as_net,
    layout_of,
    train,
    validation_cv,
)

from ._frozen import adopt_frozen
from ._noise import fit_spreads, training_spread
from ._scaling import InputScaler, numeric_inputs, target_scale
from ._trained import TrainedNets, check_size
from ._warp import Warp


class BaseNetwork(BaseIntervalRegressor):
    """The base of the estimators that train a skorch net.

    A subclass takes `net` and `verbose`, and says in `_family` and `_objective` what
    the net's outputs mean.
    """

    net: Any
    verbose: int

    def _family(self) -> Family:
        raise NotImplementedError

    def _objective(self, y: np.ndarray, size: np.ndarray | None) -> Objective:
        """Return the criterion for scaled targets of shape (n, m)."""
        family = self._family()
        return Objective(family, family.n_params, np.zeros(y.shape[1]))

    def _warp(self, y: np.ndarray) -> Warp | None:
        """Return a monotone map of y to train on, which only quantiles can undo."""
        return None

    def _size_column(self, X: Any) -> int | None:
        """Return the position of the exposure or the trials in X."""
        return None

    @property
    def net_(self) -> Any:
        """The trained skorch net. It works on standardised inputs and targets."""
        return self.trained_.nets[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        if isinstance(self.net, FrozenEstimator):
            objective = self._objective(sample.y.reshape(len(sample), -1), None)
            self.trained_ = adopt_frozen(self.net.estimator, objective, sample)
        else:
            self.trained_ = self.train_copies(sample, [np.arange(len(sample))], rng)

    def _distribution(self, X: Any) -> Distribution:
        return self.trained_.distribution(X)

    def train_copies(
        self,
        sample: Sample,
        plans: Sequence[Split | np.ndarray],
        rng: np.random.Generator,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> TrainedNets:
        """Train a fresh copy of the net for each plan. This is for meta-estimators.

        A `Split` names the rows to train and to validate on. An array names all rows
        that the copy may see, which it divides as the net's `train_split` says.
        """
        warp = self._warp(sample.y)
        warped = sample if warp is None else replace(sample, y=warp.apply(sample.y))
        data, scaler, shift, scale = self._scale(warped)
        recipe = self._recipe(data)
        cv = validation_cv(recipe.template)
        members: list[Member] = []
        judges, kept = [], []
        for plan in plans:
            seed = next_seed(rng)
            split = plan if isinstance(plan, Split) else _divide(plan, cv, sample, rng)
            judges.append(len(members))
            members.append(Member(recipe.build(seed), *split, seed))
            if cv is None and not isinstance(plan, Split):
                # A net that trains on all rows still needs held-out errors for its
                # noise. The member above, its twin, is only there to supply them.
                members.append(Member(recipe.build(seed), plan, plan[:0], seed))
            kept.append(len(members) - 1)

        nets = train(members, data, n_jobs, verbose or self.verbose)
        everyone = TrainedNets(
            Predictor(nets, data.example),
            Objective.stack([net.criterion_ for net in nets]).cpu(),
            scaler,
            shift,
            scale,
            spreads=np.zeros((*shift.shape, len(nets))),
            held_out=[member.valid for member in members],
            warp=warp,
        )
        level = np.max(self.confidence_level) if self._tied_to_levels else 0.9
        spreads = fit_spreads(everyone, judges, sample, level)
        for position, (k, judge) in enumerate(zip(kept, judges, strict=True)):
            if k != judge:  # the last steps may have left it worse off than its twin
                least = training_spread(everyone, k, sample, members[k].train, level)
                spreads[..., position] = np.maximum(spreads[..., position], least)
        return replace(everyone.select(kept), spreads=spreads)

    def untrained_module(self, sample: Sample) -> tuple[torch.nn.Module, torch.Tensor]:
        """Return a fresh module sized for `sample`, and a few rows as it takes them."""
        recipe = self._recipe(self._scale(sample)[0])
        return recipe.build(0).module_, recipe.example

    def _recipe(self, data: TensorRows) -> NetRecipe:
        size = None if data.size is None else data.size.double().numpy()
        objective = self._objective(data.y.double().numpy(), size)
        return NetRecipe(as_net(self.net), objective, data)

    def _scale(
        self, sample: Sample
    ) -> tuple[TensorRows, InputScaler, np.ndarray, np.ndarray]:
        X, y, family = numeric_inputs(sample.X), sample.y, self._family()
        layout = layout_of(as_net(self.net), X)
        scaler = InputScaler.fit(X, self._size_column(sample.X), layout)
        X, size = scaler.transform(X)
        check_size(size, family.size_name)
        targets = y.reshape(len(y), -1)
        family.check_support(targets, 1.0 if size is None else size[:, None])
        shift, scale = np.zeros(y.shape[1:]), np.ones(y.shape[1:])
        if family.link.name == "identity":
            shift, scale = target_scale(y)
        weight = None if sample.weight is None else sample.weight / sample.weight.mean()
        dtype = torch.long if layout.needs_integers else torch.float32
        data = TensorRows(
            torch.from_numpy(X).to(dtype),
            _as_columns((y - shift) / scale),
            None if weight is None else _as_columns(weight),
            None if size is None else _as_columns(size),
        )
        return data, scaler, shift, scale


def _as_columns(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C")).view(
        len(values), -1
    )


def _divide(
    rows: np.ndarray, cv: Any, sample: Sample, rng: np.random.Generator
) -> Split:
    part = sample if np.array_equal(rows, np.arange(len(sample))) else sample.take(rows)
    inner = draw_splits(0.2 if cv is None else cv, part, rng)[0]
    return Split(rows[inner.train], rows[inner.held_out])
