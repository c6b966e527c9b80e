"""What forecasters answer beyond `predict`: frames, totals and paths."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skpi.inputs import make_rng

from ._paths import draw_paths, path_band
from ._rolling import RollingRegressor
from ._series import Query

_BAND_PATHS = 4000


class BaseForecaster(RollingRegressor):
    """The base of forecasters."""

    def forecast(
        self,
        X: Any = None,
        *,
        horizon: int | None = None,
        confidence_level: float | None = None,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Forecast the next steps of each series.

        Parameters
        ----------
        X : DataFrame of shape (n, n_columns), default=None
            The times and series to forecast, with their covariates. None is the next
            `horizon` steps, if there are no covariates.
        horizon : int, default=None
            None means the forecaster's own.
        confidence_level : float, default=None
            None means the forecaster's own.
        simultaneous : bool, default=False
            Whether the observed bounds hold for all rows of a series at once, and not
            for each row alone.

        Returns
        -------
        DataFrame
            The time and the series; `yhat`; `yhat_lower` and `yhat_upper` for the
            expected value, equal to `yhat` if the model has no such band; and
            `observed_lower` and `observed_upper` for an observation.
        """
        queries, order = self._queries(X, horizon)
        level = self._one_level(confidence_level)
        predicted = self._calibrated(queries)
        yhat, observed = predicted.mean(), predicted.interval(level)
        if simultaneous:
            paths = self._paths(queries, _BAND_PATHS, self._seed)
            bands = np.concatenate([path_band(each, level) for each in paths])
            observed[:, 0] = np.minimum(observed[:, 0], bands[:, 0])
            observed[:, 1] = np.maximum(observed[:, 1], bands[:, 1])
        band = predicted.band(level) if predicted.uncertainty else np.c_[yhat, yhat]
        frame = self.panel_.layout.named(self.panel_.frame(queries)).assign(
            yhat=yhat,
            yhat_lower=band[:, 0],
            yhat_upper=band[:, 1],
            observed_lower=observed[:, 0],
            observed_upper=observed[:, 1],
            **self._components(queries, level),
        )
        return frame.iloc[order].reset_index(drop=True)

    def forecast_total(
        self,
        X: Any = None,
        *,
        horizon: int | None = None,
        confidence_level: float | None = None,
    ) -> pd.DataFrame:
        """Forecast the sum over the next steps, such as the demand in a lead time.

        Parameters
        ----------
        X, horizon, confidence_level
            As in `forecast`.

        Returns
        -------
        DataFrame
            A row for each series, with `yhat`, `observed_lower` and `observed_upper`.
        """
        queries, _ = self._queries(X, horizon)
        level = self._one_level(confidence_level)
        ends = np.cumsum([len(query.steps) for query in queries])[:-1]
        means = np.split(self._calibrated(queries).mean(), ends)
        tails = [(1 - level) / 2, (1 + level) / 2]
        bounds = np.array(
            [
                np.quantile(paths.sum(axis=1), tails, method="inverted_cdf")
                for paths in self._paths(queries, _BAND_PATHS, self._seed)
            ]
        )
        frame = self.panel_.frame(queries).drop_duplicates("series", ignore_index=True)
        return self.panel_.layout.named(frame.drop(columns="time")).assign(
            yhat=[each.sum() for each in means],
            observed_lower=bounds[:, 0],
            observed_upper=bounds[:, 1],
        )

    def sample_paths(
        self,
        X: Any = None,
        n_paths: int = 1000,
        *,
        horizon: int | None = None,
        random_state: Any = None,
    ) -> np.ndarray:
        """Draw possible futures, whose steps depend on each other as past errors did.

        Each step has the calibrated distribution. Series are drawn independently.

        Parameters
        ----------
        X, horizon
            As in `forecast`.
        n_paths : int, default=1000
        random_state : int, RandomState or None, default=None
            None gives the same paths on each call.

        Returns
        -------
        ndarray of shape (n_paths, n)
            A column for each row of `forecast`.
        """
        check_scalar(n_paths, "n_paths", Integral, min_val=1)
        queries, order = self._queries(X, horizon)
        seed = self._seed if random_state is None else random_state
        return np.hstack(list(self._paths(queries, n_paths, seed)))[:, order]

    def _paths(
        self, queries: list[Query], n_paths: int, seed: Any
    ) -> Iterator[np.ndarray]:
        rng = make_rng(seed)
        return (
            draw_paths(self.model_, self.calibration_, query, n_paths, rng)
            for query in queries
        )

    def _components(self, queries: list[Query], level: float) -> dict[str, np.ndarray]:
        """Return further columns for `forecast`."""
        return {}

    def _one_level(self, confidence_level: Any) -> float:
        levels = self._levels(confidence_level)
        if levels.size > 1:
            raise ValueError(
                f"A frame holds one confidence_level, got {levels.tolist()}. Name one, "
                "or use predict(X, return_interval=True) for several."
            )
        return float(levels.item())
