"""A rule for choosing among the candidates of a search."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from skpi.inputs import check_levels


@dataclass(frozen=True)
class NarrowestCovering:
    """A `refit=` rule: the narrowest candidate among those that cover.

    The search must score "picp" and `width`, as ``interval_scorer(["picp", "mpiw"])``
    does. If no candidate covers, the one that comes closest is chosen, with a warning.

    Parameters
    ----------
    confidence_level : float, default=0.9
        The coverage to reach.
    tolerance : float, default=None
        How far mean coverage may fall short, since even an exact model does half of
        the time. None allows for the sampling error seen across the folds: the
        one-sided 95% margin of their mean, kept between 0.1 and 0.5 of ``1 -
        confidence_level``.
    width : str, default="mpiw"
        The negated score by which to compare the candidates that cover.

    Examples
    --------
    >>> from skpi.metrics import NarrowestCovering
    >>> results = {"mean_test_picp": [0.7, 0.9, 0.99], "mean_test_mpiw": [-1, -2, -3]}
    >>> NarrowestCovering(0.9)(results)
    1
    """

    confidence_level: float = 0.9
    tolerance: float | None = None
    width: str = "mpiw"

    def __call__(self, cv_results: dict[str, Any]) -> int:
        """Return the index of the chosen candidate."""
        level = float(check_levels(self.confidence_level))
        try:
            coverage = np.asarray(cv_results["mean_test_picp"], dtype=float)
            sharpness = np.asarray(cv_results[f"mean_test_{self.width}"], dtype=float)
        except KeyError as error:
            raise ValueError(
                "NarrowestCovering needs scoring=interval_scorer(['picp', "
                f"{self.width!r}])."
            ) from error
        tolerance = self.tolerance
        if tolerance is None:
            tolerance = np.clip(_margin(cv_results), (1 - level) / 10, (1 - level) / 2)
        covers = (coverage >= level - tolerance) & ~np.isnan(sharpness)
        if covers.any():
            return int(np.flatnonzero(covers)[sharpness[covers].argmax()])
        warnings.warn(
            f"No candidate covers {level:g}; choosing the closest, which covers "
            f"{np.nanmax(coverage):.3f}.",
            stacklevel=2,
        )
        return int(np.nanargmax(coverage))


def _margin(cv_results: dict[str, Any]) -> float:
    folds = [
        values
        for name, values in cv_results.items()
        if name.startswith("split") and name.endswith("_test_picp")
    ]
    if len(folds) < 2:
        return 0.0
    # One figure for all candidates, so that an erratic one earns no allowance.
    variance = np.nanmedian(np.var(folds, axis=0, ddof=1))
    return stats.t.ppf(0.95, len(folds) - 1) * np.sqrt(variance / len(folds))
