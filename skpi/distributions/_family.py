"""What a family of distributions must provide."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from torch import Tensor


class Link(NamedTuple):
    """The map from an expected value to the scale on which networks predict it."""

    name: str
    apply: Callable[[Any], np.ndarray]
    invert: Callable[[Any], np.ndarray]


# The limits keep far extrapolations finite.
def _exp(linked: Any) -> np.ndarray:
    return np.exp(np.clip(linked, -200, 200))


def _expit(linked: Any) -> np.ndarray:
    return special.expit(np.clip(linked, -30, 30))


IDENTITY = Link("identity", np.asarray, np.asarray)
LOG = Link("log", np.log, _exp)
LOGIT = Link("logit", special.logit, _expit)


class Family:
    """A kind of distribution: its loss for training and its laws for prediction.

    The last axis of `params` holds unconstrained parameters. The first is the
    expected value on the link scale. The second, if any, is the log of the spread.
    `size` is the exposure or the number of trials, by which the mean is multiplied.

    A new family sets the attributes below and writes `loss` and `_scipy`.

    Attributes
    ----------
    name : str
    n_params : int
    link : Link
    support : tuple of float
        The least and the greatest outcome.
    discrete : bool
        Whether outcomes are whole numbers.
    size_name : {"exposure", "trials", None}
        What `size` means here, if anything.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.distributions import FAMILIES
    >>> FAMILIES["poisson"].mean(np.array([[0.0]]), size=3.0)
    array([3.])
    """

    name: str
    n_params: int
    link: Link = IDENTITY
    support: tuple[float, float] = (-np.inf, np.inf)
    discrete: bool = False
    size_name: str | None = None

    def activate(self, outputs: Tensor) -> Tensor:
        """Turn a network's outputs into parameters."""
        return outputs

    def loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        """Return the training loss of each target."""
        raise NotImplementedError

    def stopping_loss(self, params: Tensor, y: Tensor, size: Any) -> Tensor:
        """Return the validation loss of each target."""
        return self.loss(params, y, size)

    def _scipy(self, params: np.ndarray, size: Any) -> tuple[Any, ...]:
        """Return a distribution of `scipy.stats`, followed by its arguments."""
        raise NotImplementedError

    def mean(self, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the expected value."""
        return size * self.link.invert(params[..., 0])

    def variance(self, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the variance."""
        law, *args = self._scipy(params, size)
        return law.var(*args)

    def cdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the probability of an outcome up to and including `y`."""
        law, *args = self._scipy(params, size)
        return law.cdf(y, *args)

    def logpdf(self, y: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray:
        """Return the log density, or for counts the log probability."""
        law, *args = self._scipy(params, size)
        return law.logpmf(y, *args) if self.discrete else law.logpdf(y, *args)

    def ppf(self, q: np.ndarray, params: np.ndarray, size: Any) -> np.ndarray | None:
        """Return quantiles, or None to have them found from the `cdf`."""
        law, *args = self._scipy(params, size)
        return None if self.discrete else law.ppf(q, *args)

    def sample(
        self, params: np.ndarray, size: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw one outcome for each set of parameters."""
        law, *args = self._scipy(params, size)
        return law.rvs(*args, size=params.shape[:-1], random_state=rng)

    def widen(self, params: np.ndarray, log_factor: Any) -> np.ndarray:
        """Return parameters with more spread; unchanged if the mean fixes it."""
        params = params.copy()
        if self.n_params > 1:
            params[..., 1] += log_factor
        return params

    def rescale(self, params: np.ndarray, shift: Any, scale: Any) -> np.ndarray:
        """Return the parameters of ``shift + scale * y``, for the identity link."""
        if self.link.name != "identity":
            raise ValueError(f"The {self.name} family cannot be shifted and scaled.")
        params = self.widen(params, np.log(scale))
        params[..., 0] = shift + scale * params[..., 0]
        return params

    def supports(self, y: np.ndarray, size: Any) -> np.ndarray:
        """Tell which targets the family can produce."""
        low, high = self.support
        if not self.discrete:
            return (low < y) & (y < high)
        return (y >= 0) & (y % 1 == 0) & ((self.size_name != "trials") | (y <= size))

    def check_support(self, y: np.ndarray, size: Any) -> None:
        """Raise an error if the family cannot produce some target."""
        if (supported := self.supports(y, size)).all():
            return
        if not self.discrete:
            needs = f"values strictly between {self.support[0]} and {self.support[1]}"
        elif self.size_name == "trials":
            needs = "whole numbers from 0 to the trials (see the `trials` parameter)"
        else:
            needs = "whole numbers from 0 up"
        first = tuple(np.argwhere(~supported)[0])
        raise ValueError(
            f"The {self.name} family needs {needs}, but y is {y[first]:g} in row "
            f"{first[0]}."
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
