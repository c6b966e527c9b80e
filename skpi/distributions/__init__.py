"""Predictive distributions: a mixture over parameter draws of one family."""

from ._continuous import Beta, Gamma, Mixture, Normal, StudentT
from ._counts import BetaBinomial, Binomial, NegativeBinomial, Poisson
from ._distribution import Distribution, Uncertainty
from ._family import Family
from ._pooling import concatenate, pool
from ._quantiles import Quantiles
from ._spread import fit_shrinkage, fit_spread

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Normal(),
        StudentT(),
        Mixture(),
        Poisson(),
        NegativeBinomial(),
        Gamma(),
        Beta(),
        Binomial(),
        BetaBinomial(),
    )
}

__all__ = [
    "FAMILIES",
    "Distribution",
    "Family",
    "Normal",
    "Quantiles",
    "Uncertainty",
    "concatenate",
    "fit_shrinkage",
    "fit_spread",
    "pool",
]
