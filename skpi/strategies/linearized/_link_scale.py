"""Going between a family's outcomes and the link scale, where nets are linearised."""

from dataclasses import replace

import numpy as np
from scipy import special

from skpi.distributions import Distribution, Uncertainty

# A grid of normal scores. Its step puts a node on the ends of the usual intervals, so
# that they are right even where the noise is too small to fill the gaps.
_NODES = np.arange(-11, 12) * 0.33
_SHARES = special.softmax(-(_NODES**2) / 2)


def information(noise: Distribution) -> np.ndarray:
    """Return what each outcome tells about its linked mean: the Fisher information.

    For the mixture and the beta-binomial, which have no closed form, it is the lower
    bound that their variance gives.
    """
    family, params = noise.family, noise.params[:, 0]
    if family.name == "student_t":
        _, df, _, scale = family._scipy(params, 1.0)
        return (df + 1) / (df + 3) / scale**2
    if family.name == "beta":
        _, a, b = family._scipy(params, 1.0)
        return (a * b / (a + b)) ** 2 * special.polygamma(1, [a, b]).sum(axis=0)
    return (_slope(noise) / np.maximum(noise.std(), 1e-150)) ** 2


def working_residuals(noise: Distribution, y: np.ndarray) -> np.ndarray:
    """Return the residuals on the link scale, to first order."""
    return (y - noise.mean()) / np.maximum(_slope(noise), 1e-150)


def shifted(noise: Distribution, by: np.ndarray) -> Distribution:
    """Move the linked means, by (n,) or by (n, n_draws)."""
    by = by.reshape(len(by), -1)
    params = np.repeat(noise.params, by.shape[1], axis=1)
    params[..., 0] += by
    return replace(noise, params=params)


def with_uncertainty(noise: Distribution, std: np.ndarray, df: float) -> Distribution:
    """Mix the noise over a normal error of the linked mean; `df` makes it a t."""
    linked = noise.params[:, 0, 0]
    if noise.family.name == "normal":
        known = Uncertainty(linked, std, df)
        total = np.hypot(noise.std(), std)
        return Distribution.normal(linked, total, df, uncertainty=known)
    return replace(
        shifted(noise, std[:, None] * _NODES),
        weights=np.broadcast_to(_SHARES, (len(std), len(_SHARES))),
        uncertainty=Uncertainty(linked, std),
        point=noise.mean(),
    )


def _slope(noise: Distribution) -> np.ndarray:
    """Return the derivative of the mean in the linked mean."""
    link, mean = noise.family.link, noise.mean()
    if link.name == "logit":
        return mean * link.invert(-noise.params[:, 0, 0])
    return mean if link.name == "log" else np.ones_like(mean)
