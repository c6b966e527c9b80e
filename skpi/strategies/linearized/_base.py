"""What the delta method and the Laplace approximation share."""

from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from skpi.base import BaseIntervalRegressor
from skpi.distributions import Distribution
from skpi.inputs import Sample, check_choice
from skpi.networks import NeuralRegressor, inherit_tags, is_frozen
from skpi.wrappers import final_estimator, unwrap

from ._link_scale import with_uncertainty
from ._network import as_network, fit_network, untrained_module
from ._noise import held_out_spread, left_out_spread
from ._size import linearize
from ._tangent import TangentModel


class BaseLinearized(BaseIntervalRegressor):
    """The base of strategies that treat a trained network as linear in its weights.

    A subclass says whether the covariance is a `_sandwich`, which parameter is its
    `_penalty`, and in `_given_decay` how that sets the weight decay.
    """

    estimator: Any
    weights: str
    noise: Any
    verbose: int

    _sandwich: ClassVar[bool]
    _penalty: ClassVar[str]

    def _given_decay(self, dispersion: float) -> float | None:
        """Return the decay that the user asked for, under noise of this variance."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = inherit_tags(super().__sklearn_tags__(), self.estimator)
        tags.target_tags.multi_output = False
        return tags

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        estimator, network = as_network(self.estimator, type(self).__name__)
        self._check_options(network)
        if self.weights == "all" and not is_frozen(estimator):
            linearize(*untrained_module(estimator, network, sample), "all", len(sample))

        self.estimator_, seen, unseen = fit_network(estimator, sample, rng)
        network = final_estimator(self.estimator_)
        nets = network.trained_
        if self.noise != "auto":
            nets = nets.as_trained()
        self.linearization_ = linearize(
            network.net_.module_, nets.predictor.example, self.weights, len(seen)
        )
        self.n_weights_ = self.linearization_.n_weights
        tangent = TangentModel(nets, self.linearization_, seen, self.verbose)

        decay = self._choose_decay(tangent)
        covariance = tangent.curvature.invert(decay, self._sandwich)
        spread, df = self._textbook_noise(tangent, decay)
        if self.noise == "auto":
            bias = tangent.curvature.leftover() / np.sqrt(tangent.dispersion(spread))
            covariance = replace(covariance, bias=bias)
            if unseen:
                spread, df = held_out_spread(tangent, covariance, unseen)
            else:
                spread, df = left_out_spread(
                    tangent, covariance, is_frozen(network), rng
                )

        self.nets_ = replace(nets, spreads=nets.spreads + spread)
        self.dispersion_ = tangent.dispersion(spread)
        self.df_ = df if self._sandwich else np.inf
        given = self._given_decay(self.dispersion_)
        if given and not np.isclose(given, decay, atol=0):
            final = tangent.curvature.invert(given, self._sandwich)
            covariance = replace(final, bias=covariance.bias)
        self.covariance_ = covariance

    def _choose_decay(self, tangent: TangentModel) -> float:
        """Find the fixed point of MacKay's updates, for all that was not given."""
        squared_norm = sum((w**2).sum() for w in tangent.linearization.weights)

        def excess(decay: float) -> float:
            dispersion = tangent.dispersion(self._textbook_noise(tangent, decay)[0])
            if (given := self._given_decay(dispersion)) is not None:
                return decay - given
            n_effective = tangent.curvature.shrinkage(decay).sum()
            return decay * squared_norm - n_effective * dispersion

        return tangent.curvature.solve(excess)

    def _textbook_noise(
        self, tangent: TangentModel, decay: float
    ) -> tuple[float, float]:
        """Return the spread as given or from the training rows, and its df."""
        if isinstance(self.noise, str):
            df = tangent.degrees_of_freedom(decay, self._sandwich)
            return tangent.training_spread(df), df
        return np.log(self.noise / tangent.nets.scale), np.inf

    def _distribution(self, X: Any) -> Distribution:
        network, X, _ = unwrap(self.estimator_, X)
        inputs, size = self.nets_.inputs(X)
        noise = self.nets_.from_outputs(self.nets_.predictor(inputs), size)
        blocks = self.linearization_.blocks(inputs)
        variance = np.concatenate([self.covariance_.variances(J) for _, J in blocks])
        std = self.nets_.scale * np.sqrt(self.dispersion_ * variance)
        return with_uncertainty(noise, std, self.df_).within(*network.bounds_)

    def _point(self, X: Any) -> np.ndarray:
        network, X, _ = unwrap(self.estimator_, X)
        return np.clip(self.nets_.distribution(X).mean(), *network.bounds_)

    def _check_options(self, network: NeuralRegressor) -> None:
        check_choice("weights", self.weights, ["auto", "all", "last_layer"])
        penalty = getattr(self, self._penalty)
        if not (_is_word(penalty, "auto") or _is_size(penalty)):
            raise ValueError(
                f"{self._penalty} must be 'auto' or a number >= 0, got {penalty!r}."
            )
        if _is_word(self.noise, "auto", "training"):
            return
        if not (_is_size(self.noise) and self.noise > 0):
            raise ValueError(
                "noise must be 'auto', 'training' or a positive standard deviation, "
                f"got {self.noise!r}."
            )
        if (network.family, network.dispersion) != ("normal", "constant"):
            raise ValueError(
                "A number for noise needs family='normal' and dispersion='constant'."
            )


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_size(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf
