"""A regressor whose rows name times: fitting, calibration and updates."""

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
from ._origins import Errors, fewest_values, past_of, thin
from ._panel import Panel
from ._series import Query, Series
from ._table import Layout, as_table, check_targets


class RollingRegressor(BaseIntervalRegressor):
    """Calibrates on rolling origins. A subclass writes `_plan` and `_fit_model`."""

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

    def _check_steps(self, queries: list[Query]) -> None:
        """Refuse steps that the model cannot forecast."""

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
            if len(values) == 1:
                raise ValueError("A forecaster cannot be fitted on one sample.")
            layout = Layout(X, y, self.time_col, self.series_col, self._size_col())
            rows = layout.split(X, y)
            fewest = fewest_values(self.horizon)
            self.panel_ = Panel.start(layout, rows, values, weight, fewest)
            if X is not None:
                validate_data(self, as_table(X), skip_check_array=True)
            self.levels_ = check_levels(self.confidence_level)
            self.bounds_ = check_bounds(self.bounds, values)
            self._fit_and_calibrate(make_rng(self.random_state))
        return self

    def _fit_and_calibrate(self, rng: np.random.Generator) -> None:
        """Measure the errors of a model fitted on the past, then fit on everything."""
        n_steps, season = self._plan(self.panel_)
        series = list(self.panel_.series.values())
        pasts = [past_of(each, n_steps, season, len(series)) for each in series]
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

    def _distribution(self, X: Any) -> Distribution:
        queries, order = self._queries(X)
        return self._calibrated(queries).take(order)

    def _calibrated(self, queries: list[Query]) -> Distribution:
        raw = self.model_.predict(queries)
        return self.calibration_.apply(raw, queries, self.model_.support)

    def _check_input(self, X: Any) -> Any:
        check_is_fitted(self)
        if X is None:
            return self.panel_.layout.named(self.panel_.frame(self._queries(None)[0]))
        if isinstance(X, np.ndarray) and self.panel_.layout.covariates:
            # Columns without names can only be matched by their number.
            super()._check_input(X)
        return as_table(X)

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
        self._check_steps(queries)
        return queries, order
