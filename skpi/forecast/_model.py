"""What a forecaster needs of its fitted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from skpi.distributions import Distribution, Quantiles, Uncertainty, concatenate
from skpi.inputs import make_rng

from ._scale import Support
from ._series import Query

_UPPER_KNOTS = special.ndtri([0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.995])
KNOTS = np.r_[-_UPPER_KNOTS[::-1], 0, _UPPER_KNOTS]
_ROUGH_PATHS = 200


def tabulated(
    quantiles: np.ndarray, uncertainty: Uncertainty | None = None, **fields: Any
) -> Distribution:
    """Return the distributions with these quantiles, of shape (n, len(KNOTS))."""
    params = quantiles[:, None, :]
    return Distribution(Quantiles(KNOTS), params, uncertainty=uncertainty, **fields)


class Model:
    """Forecasts before calibration: continuous, and tabulated at `KNOTS`."""

    support: Support
    most_origins = 2000  # to calibrate on
    credit = 15.0  # the independent errors that its own spread counts for

    def predict(self, queries: Sequence[Query], rough: bool = False) -> Distribution:
        """Answer the rows of all queries; if `rough`, with fewer simulated paths."""
        raise NotImplementedError


class Simulator(Model):
    """A model whose forecasts are summaries of simulated paths."""

    n_paths: int
    seed: int
    most_origins = 400

    def simulate(
        self, query: Query, n_paths: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Return values of shape (n, n_paths), and further fields of a Distribution."""
        raise NotImplementedError

    def predict(self, queries: Sequence[Query], rough: bool = False) -> Distribution:
        n_paths = min(self.n_paths, _ROUGH_PATHS) if rough else self.n_paths
        parts, shared = [], make_rng(self.seed)
        for query in queries:
            # Seeding anew keeps each forecast apart from what else is asked. Rough ones
            # must differ, or their errors would not average out.
            rng = shared if rough else make_rng(self.seed)
            paths, fields = self.simulate(query, n_paths, rng)
            parts.append(summarise(np.sort(paths, axis=1), fields))
        return concatenate(parts)


def summarise(ordered: np.ndarray, fields: dict[str, Any]) -> Distribution:
    """Return the distributions of sorted values, of shape (n, n_paths)."""
    n_paths = ordered.shape[1]
    ranks = np.clip(special.ndtr(KNOTS) * (n_paths + 1) - 1, 0, n_paths - 1)
    below, above = ordered[:, ranks.astype(int)], ordered[:, np.ceil(ranks).astype(int)]
    return tabulated(below + ranks % 1 * (above - below), **fields)
