"""Forecasting with a piecewise-linear trend and Fourier seasons."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from skpi.distributions import FAMILIES
from skpi.inputs import check_choice, next_seed

from ._base import BaseForecaster
from ._curve import Curve, CurveSettings
from ._curves import Curves
from ._panel import Panel
from ._scale import Support, swings_multiply
from ._seasons import choose_seasons
from ._series import Query, Series

_FEWEST_VALUES = 9
_SMALL_COUNT = 30


class TrendForecaster(BaseForecaster):
    """Forecast with a trend that changes its rate, seasons and covariates.

    The three add up on the link scale of `family`, and each series gets its own curve,
    at the posterior mode. Intervals widen as simulated changepoints bend the trend, and
    are calibrated for each step on rolling origins. After `update` the curve keeps its
    shape, and its level follows the new values. A series that is new, or far too short,
    does the same with the curve of a similar series.

    Parameters
    ----------
    horizon : int, default=1
        The number of steps to forecast by default. Any later step can be asked for.
    family : str, default="auto"
        As in `NeuralRegressor`. "auto" is "beta_binomial" with `trials`,
        "negative_binomial" for small counts, "gamma" where the swings grow with the
        level (its seasons multiply), and else "normal".
    season_length : "auto", float, list of float or None, default="auto"
        The steps in each season. "auto" reads the calendar and the values; 1 and None
        mean no season.
    fourier_order : int, default=10
        The most harmonics of each season.
    n_changepoints : int, default=25
        The times at which the rate may change; short series get fewer.
    changepoint_range : float, default=0.8
        The share of the history that they are spread over.
    changepoint_scale : float, default=1
        The scale of the sparse prior on their changes, over the length of the history:
        in standard deviations of y, or in units of a log or logit link. Larger values
        let the trend bend more.
    trend_samples : int, default=1000
        The simulated futures of the trend. With 0 it is taken as certain.
    use_laplace : bool, default=False
        Whether to add the band for the expected value, by `LaplaceRegressor`.
    exposure, trials : str or int, default=None
        Columns of X, as in `NeuralRegressor`.
    time_col : str or int, default=None
        The column of X with dates or whole numbers. None looks for dates in the index
        and in the columns, and without any takes the rows as consecutive steps.
    series_col : str, int or list of them, default=None
        The columns of X that name the series; None if there is only one. All further
        columns are covariates, which must be known in advance.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default="auto"
        Limits on intervals and paths. "auto" is zero for series with no negative value.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar over the series.

    Attributes
    ----------
    history_ : DataFrame
        The observations so far, in the columns `time`, `series` and `y`.
    changepoints_ : DataFrame
        The `time` and `series` of each changepoint, and its `change` of the linked
        trend's rise in one step.
    family_ : str
    season_lengths_ : list of float

    Examples
    --------
    >>> import numpy as np
    >>> from skpi import TrendForecaster
    >>> y = 0.5 * np.arange(100) + np.random.default_rng(0).normal(size=100)
    >>> frame = TrendForecaster(horizon=3, random_state=0).fit(None, y).forecast()
    >>> frame["trend"].round().tolist()[::2]
    [50.0, 51.0]
    """

    model_: Curves

    def __init__(
        self,
        horizon: int = 1,
        *,
        family: str = "auto",
        season_length: Any = "auto",
        fourier_order: int = 10,
        n_changepoints: int = 25,
        changepoint_range: float = 0.8,
        changepoint_scale: float = 1.0,
        trend_samples: int = 1000,
        use_laplace: bool = False,
        exposure: str | int | None = None,
        trials: str | int | None = None,
        time_col: str | int | None = None,
        series_col: str | int | list[Any] | None = None,
        confidence_level: Any = 0.9,
        bounds: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.horizon = horizon
        self.family = family
        self.season_length = season_length
        self.fourier_order = fourier_order
        self.n_changepoints = n_changepoints
        self.changepoint_range = changepoint_range
        self.changepoint_scale = changepoint_scale
        self.trend_samples = trend_samples
        self.use_laplace = use_laplace
        self.exposure = exposure
        self.trials = trials
        self.time_col = time_col
        self.series_col = series_col
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.random_state = random_state
        self.verbose = verbose

    @property
    def changepoints_(self) -> pd.DataFrame:
        """The `time`, `series` and `change` of each changepoint."""
        curves = self.model_.curves
        queries = [
            Query(self.panel_.series[label], curve.changepoints, 0 * curve.changepoints)
            for label, curve in curves.items()
        ]
        changes = np.concatenate([curve.changes for curve in curves.values()])
        return self.panel_.frame(queries).assign(change=changes)

    def _size_col(self) -> Any:
        return self.exposure if self.trials is None else self.trials

    def _plan(self, panel: Panel) -> tuple[int, int]:
        self._check_parameters()
        series = list(panel.series.values())
        if (n_values := max(each.n_values for each in series)) < _FEWEST_VALUES:
            raise ValueError(
                f"A trend needs a series of at least {_FEWEST_VALUES} values, but the "
                f"longest has {n_values}, not counting gaps and closures."
            )
        self.season_lengths_ = choose_seasons(self.season_length, series, panel.clock)
        season = round(min(self.season_lengths_, default=1))
        self.family_ = self._choose_family(series, season)
        family = FAMILIES[self.family_]
        for name in ("exposure", "trials"):
            if getattr(self, name) is not None and family.size_name != name:
                raise ValueError(f"The {self.family_} family takes no {name}.")
        low, high = family.support
        bounds = max(low, self.bounds_[0]), min(high, self.bounds_[1])
        self._support = Support(*bounds, family.discrete, isinstance(self.bounds, str))
        self._settings = CurveSettings(
            self.family_,
            self._size_col() is not None,
            self.season_lengths_,
            self.fourier_order,
            self.n_changepoints,
            self.changepoint_range,
            self.changepoint_scale,
            self.use_laplace,
            1 / max(season, 10),
            panel.clock,
        )
        # Steps beyond the horizon can be asked for, so some are calibrated too.
        return max(self.horizon, min(max(map(len, series)) // 10, 50)), season

    def _check_parameters(self) -> None:
        check_choice("family", self.family, ["auto", *FAMILIES])
        for name in ("fourier_order", "n_changepoints", "trend_samples"):
            check_scalar(getattr(self, name), name, Integral, min_val=0)
        for name, most in [("changepoint_range", 1), ("changepoint_scale", np.inf)]:
            limits = {"min_val": 0, "max_val": most, "include_boundaries": "right"}
            check_scalar(getattr(self, name), name, Real, **limits)

    def _choose_family(self, series: list[Series], season: int) -> str:
        if self.family != "auto":
            return self.family
        if self.trials is not None:
            return "beta_binomial"
        y = np.concatenate([each.y[~np.isnan(each.y)] for each in series])
        whole = Support.of([each.y for each in series], self.bounds).whole
        counts, sized = whole and y.min() >= 0, self.exposure is not None
        multiplies = np.mean([swings_multiply(each.y, season) for each in series]) > 0.5
        if counts and (sized or min(np.nanmedian(s.y) for s in series) < _SMALL_COUNT):
            return "negative_binomial"
        return "gamma" if sized or (multiplies and y.min() > 0) else "normal"

    def _fit_model(
        self, series: list[Series], rng: np.random.Generator, final: bool
    ) -> Curves:
        # The band plays no part in the calibration.
        settings = (
            self._settings if final else replace(self._settings, use_laplace=False)
        )
        season = min(self.season_lengths_, default=1)
        most = max(each.n_values for each in series)
        needed = min(max(_FEWEST_VALUES, 3 * season), most / 2)
        curves = {
            each.label: Curve(settings, each, rng)
            for each in tqdm(series, "series", disable=not self.verbose)
            if each.n_values >= needed
        }
        return Curves(curves, self._support, self.trend_samples, next_seed(rng))

    def _components(self, queries: list[Query], level: float) -> dict[str, np.ndarray]:
        parts = [self.model_.components(query, level) for query in queries]
        return {
            name: np.concatenate([each[name] for each in parts]) for name in parts[0]
        }

    def _predict_chunk(
        self, X: Any, levels: np.ndarray | None, return_std: bool, of_mean: bool
    ) -> list[np.ndarray]:
        wants_spread = return_std or levels is not None
        if of_mean and wants_spread and not self._settings.use_laplace:
            raise ValueError("kind='confidence' needs a fit with use_laplace=True.")
        return super()._predict_chunk(X, levels, return_std, of_mean)
