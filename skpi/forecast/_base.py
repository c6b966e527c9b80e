"""What all forecasters share: fitting on rolling origins, frames, paths and updates."""

import sys
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from skpi.base import BaseIntervalRegressor
from skpi.distributions import Distribution
from skpi.inputs import check_bounds, check_levels, make_rng, next_seed

from ._calibration import Calibration
from ._model import Model
from ._origins import Errors, held_back, thin
from ._panel import Panel
from ._paths import draw_paths, path_band
from ._series import Query, Series
from ._table import Layout, as_frame, check_targets

_BAND_PATHS = 4000


class BaseForecaster(BaseIntervalRegressor):
    """The base of forecasters. A subclass writes `_plan` and `_fit_model`."""

    horizon: int
    time_col: Any
    series_col: Any

    # Rows are answered by series, and models cut them into chunks themselves.
    _chunk_rows = sys.maxsize

    def _plan(self, panel: Panel) -> tuple[int, int]:
        """Settle what all fits share. Return the steps to calibrate, and the season."""
        raise NotImplementedError

    def _fit_model(
        self, series: list[Series], rng: np.random.Generator, final: bool
    ) -> Model:
        """Fit on the series, which are only their pasts if not `final`."""
        raise NotImplementedError

    def _size_col(self) -> Any:
        """Return the column of X with the exposure or the trials."""

    def _check_steps(self, steps: np.ndarray) -> None:
        """Refuse steps that the model cannot forecast."""

    def _components(self, queries: list[Query], level: float) -> dict[str, np.ndarray]:
        """Return further columns for `forecast`."""
        return {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def history_(self) -> pd.DataFrame:
        """The observations so far, in the columns `time`, `series` and `y`."""
        return self.panel_.history()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the model. If that fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : DataFrame of shape (n, n_columns) or None
            The time, the series and any covariates, in any order of rows. With None
            the time is the index of `y`, or its position.
        y : array-like of shape (n,)
            NaN is a gap, like a time that has no row.
        sample_weight : array-like of shape (n,), default=None
            The importance of each value as a target, in training and in calibration.
        groups : ignored
            Rows are split by time.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            check_scalar(self.horizon, "horizon", Integral, min_val=1)
            values, weight = check_targets(y, sample_weight)
            layout = Layout(X, y, self.time_col, self.series_col, self._size_col())
            rows = layout.split(X, y)
            self.panel_ = Panel.start(layout, rows).followed_by(rows, values, weight)
            if X is not None:
                validate_data(self, as_frame(X), skip_check_array=True)
            self.levels_ = check_levels(self.confidence_level)
            self.bounds_ = check_bounds(self.bounds, values)
            self._fit_and_calibrate(make_rng(self.random_state))
        return self

    def _fit_and_calibrate(self, rng: np.random.Generator) -> None:
        """Measure the errors of a model fitted on the past, then fit on everything."""
        n_steps, season = self._plan(self.panel_)
        series = list(self.panel_.series.values())
        pasts = [
            each.head(len(each) - held_back(len(each), n_steps, season, len(series)))
            for each in series
        ]
        earlier = self._fit_model(pasts, rng, final=False)
        origins = {
            k: np.arange(len(past), len(series[k])) - 1 for k, past in enumerate(pasts)
        }
        self._share = earlier.most_origins / max(sum(map(len, origins.values())), 1)
        origins = {k: thin(each, self._share, k) for k, each in origins.items()}
        errors = Errors.measure(earlier, series, origins, n_steps, rng)
        lengths = np.array([len(each) for each in series])
        span = (lengths - [len(past) for past in pasts]).max()
        self.calibration_ = Calibration(
            errors, lengths, max(span + 1, 100), earlier.credit
        )
        self.model_ = self._fit_model(series, rng, final=True)
        self._fitted_lengths, self._seed = lengths, next_seed(rng)

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Move the origin past new observations, without refitting the model.

        The errors made on them join the calibration, and push out the oldest.

        Parameters
        ----------
        X : DataFrame of shape (n, n_columns) or None
            As in `fit`, with later times. With None they are the index of `y`, or else
            the next steps.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), default=None

        Returns
        -------
        self
        """
        check_is_fitted(self)
        values, weight = check_targets(y, sample_weight)
        panel = self.panel_.followed_by(self.panel_.layout.split(X, y), values, weight)
        series, errors = list(panel.series.values()), self.calibration_.errors
        n_steps, origins = errors.scores.shape[1], {}
        before = dict(enumerate(map(len, self.panel_.series.values())))
        fitted = dict(enumerate(self._fitted_lengths))
        for k, each in enumerate(series):
            if len(each) > before.get(k, 0):
                # Earlier origins would be judged on values that the model has seen.
                first = max(before.get(k, 0) - n_steps, fitted.get(k, 10) - 1)
                origins[k] = thin(np.arange(first, len(each) - 1), self._share, k)
        rng = make_rng([self._seed, sum(map(len, series))])
        newer = Errors.measure(self.model_, series, origins, n_steps, rng)
        lengths = np.array([len(each) for each in series])
        errors = errors.followed_by(newer, lengths, self.model_.most_origins)
        calibration = Calibration(
            errors, lengths, self.calibration_.memory, self.model_.credit
        )
        self.panel_, self.calibration_ = panel, calibration
        return self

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
        frame = self._named(self.panel_.frame(queries)).assign(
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
        return self._named(frame.drop(columns="time")).assign(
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

    def _paths(self, queries: list[Query], n_paths: int, seed: Any) -> Any:
        rng = make_rng(seed)
        return (
            draw_paths(self.model_, self.calibration_, query, n_paths, rng)
            for query in queries
        )

    def _distribution(self, X: Any) -> Distribution:
        queries, order = self._queries(X)
        return self._calibrated(queries).take(order)

    def _calibrated(self, queries: list[Query]) -> Distribution:
        raw = self.model_.predict(queries)
        return self.calibration_.apply(raw, queries, self.model_.support)

    def _check_input(self, X: Any) -> Any:
        check_is_fitted(self)
        if X is None:
            return self._named(self.panel_.frame(self._queries(None)[0]))
        return as_frame(X)

    def _queries(
        self, X: Any, horizon: int | None = None
    ) -> tuple[list[Query], np.ndarray]:
        """Return what is asked of each series, and where each row's answer will be."""
        check_is_fitted(self)
        if X is None:
            horizon = self.horizon if horizon is None else horizon
            check_scalar(horizon, "horizon", Integral, min_val=1)
            queries, order = self.panel_.next_steps(horizon)
        elif horizon is None:
            queries, order = self.panel_.queries(X)
        else:
            raise ValueError("Give X or horizon, not both: X names the times.")
        self._check_steps(np.concatenate([query.steps for query in queries]))
        return queries, order

    def _named(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give the `time` and `series` columns the names that the user gave them."""
        layout = self.panel_.layout
        if layout.series_col is None:
            frame = frame.drop(columns="series")
        time = "time" if self.time_col is None else layout.time_col
        return frame.rename(columns={"time": time, "series": layout.series_col})

    def _one_level(self, confidence_level: Any) -> float:
        levels = self._levels(confidence_level)
        if levels.size > 1:
            raise ValueError(
                f"A frame holds one confidence_level, got {levels.tolist()}. Name one, "
                "or use predict(X, return_interval=True) for several."
            )
        return float(levels.item())
