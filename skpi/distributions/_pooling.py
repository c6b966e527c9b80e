"""Joining distributions: along rows, or as draws of one mixture."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ._distribution import Distribution, Uncertainty
from ._quantiles import Quantiles


def concatenate(parts: Sequence[Distribution]) -> Distribution:
    """Join the distributions of consecutive rows.

    Parameters
    ----------
    parts : sequence of Distribution
        Of one family, and with equally many draws.

    Returns
    -------
    Distribution

    Examples
    --------
    >>> from skpi.distributions import Distribution, concatenate
    >>> concatenate([Distribution.normal([0, 1], 1), Distribution.normal([2], 1)]).shape
    (3,)
    """
    if len(parts) == 1:
        return parts[0]

    def joined(owners: Sequence[Any], name: str) -> Any:
        arrays = [getattr(owner, name) for owner in owners]
        return None if arrays[0] is None else np.concatenate(arrays)

    if known := parts[0].uncertainty:
        each = [part.uncertainty for part in parts]
        known = known._replace(loc=joined(each, "loc"), scale=joined(each, "scale"))
    fields = {n: joined(parts, n) for n in ("params", "size", "weights", "point")}
    return Distribution(
        parts[0].family, uncertainty=known, bounds=parts[0].bounds, **fields
    )


def pool(
    draws: Distribution, inner_variance: Any = 0.0, stretch: Any = 1.0
) -> Distribution:
    """Treat the draws as equally plausible models, whose spread is the uncertainty.

    Quantiles are averaged, not mixed: that is sharper, and needs no root finding. They
    are then widened by the disagreement, as a mixture would be.

    Parameters
    ----------
    draws : Distribution
        With one draw for each model.
    inner_variance : float or ndarray of shape `draws.shape`, default=0
        The variance on the link scale that the draws do not show.
    stretch : float or ndarray that broadcasts to `draws.shape`, default=1
        A factor on the disagreement, as it enters the distribution of an outcome.

    Returns
    -------
    Distribution
        With an `uncertainty`, and so a band, if there are several draws.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi.distributions import FAMILIES, Distribution, pool
    >>> params = np.array([[[1.0, 0.0], [2.0, 0.0], [3.0, 0.0]]])
    >>> pool(Distribution(FAMILIES["normal"], params)).uncertainty.scale
    array([1.])
    """
    n_draws, family = draws.n_draws, draws.family
    if n_draws == 1:
        return draws
    rates = family.mean(draws.params, 1.0)
    linked = family.link.apply(rates)
    deviations = linked - draws._average(linked)[..., None]
    variance = draws._average(deviations**2)
    # Bessel's correction, for as many draws as have a say in each row.
    say = 1 / n_draws if draws.weights is None else (draws.weights**2).sum(-1)
    scale = np.sqrt(variance / np.maximum(1 - say, 0.5) + inner_variance)
    mean = draws._average(rates)
    known = Uncertainty(family.link.apply(mean), scale, n_draws - 1.0)
    if not isinstance(family, Quantiles):
        if np.any(stretch != 1):
            draws = replace(draws, params=draws.params.copy(), point=draws.mean())
            draws.params[..., 0] += (np.asarray(stretch)[..., None] - 1) * deviations
        return replace(draws, uncertainty=known)

    shares = np.full(n_draws, 1 / n_draws) if draws.weights is None else draws.weights
    averaged = np.einsum("...d,...dq->...q", shares, draws.params)
    medians = draws.params[..., family.middle] - averaged[..., [family.middle]]
    disagreement = np.sqrt(draws._average(medians**2))
    params = family.add_noise(averaged, stretch * disagreement)
    if draws.size is not None:
        known = known._replace(loc=mean / draws.size, scale=scale / draws.size)
    return Distribution(
        family, params[..., None, :], draws.size, None, known, mean, draws.bounds
    )
