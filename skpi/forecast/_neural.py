"""Forecasting with networks, or any regressor, on lagged values."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import special
from sklearn.utils import check_scalar

from skpi.base import BaseIntervalRegressor
from skpi.distributions import FAMILIES
from skpi.inputs import Sample, check_choice
from skpi.networks import BaseNetwork, QuantileNetRegressor, as_estimator
from skpi.nn import TabularNet

from ._base import BaseForecaster
from ._direct import Direct
from ._learner import Learner
from ._model import KNOTS, Model
from ._origins import fewest_values
from ._panel import Panel
from ._recursive import Recursive
from ._scale import Support
from ._seasons import choose_seasons
from ._series import Query, Series
from ._windows import Design, choose_lags

_LONGEST_SEASON = 1100


class NeuralForecaster(BaseForecaster):
    """Forecast one series or thousands from their past, with calibrated intervals.

    One model serves all series, each on its own scale. A copy that is fitted without
    the latest values forecasts them from rolling origins, and its errors calibrate each
    step.

    Parameters
    ----------
    estimator : estimator, skorch net, torch module or None, default=None
        None is a `QuantileNetRegressor` on the built-in net. Any regressor works. It
        sees a table of scaled lags and covariates, and predicts a scaled change.
    horizon : int, default=1
        The number of steps to forecast and to calibrate.
    lags : "auto", int or list of int, default="auto"
        The past values to use: 1 is the last, and an integer means all up to it.
    season_length : "auto", int, list of int or None, default="auto"
        The steps in each season. "auto" reads the calendar and the values; 1 and None
        mean no season.
    strategy : {"auto", "direct", "recursive"}, default="auto"
        "direct", which "auto" means, predicts all steps at once, as corrections to an
        average of exponential smoothers. "recursive" feeds simulated steps back, and so
        can go beyond `horizon`.
    innovations : {"blocks", "residuals", "family"}, default="blocks"
        The noise in recursive paths: runs of `horizon` held-out errors, single ones, or
        draws from the distribution that `estimator` predicts (normal if it has none).
        Under 200 values, it is always the last.
    n_paths : int, default=1000
        The paths behind a recursive forecast.
    n_estimators : int or "auto", default="auto"
        The copies of `estimator` to average. Each holds out a fifth of the time. "auto"
        is five, or one for an skpi meta-estimator such as an ensemble.
    time_col : str or int, default=None
        The column of X with dates or whole numbers. None looks for dates in the index
        and in the columns, and without any takes the rows as consecutive steps.
    series_col : str, int or list of them, default=None
        The columns of X that name the series; None if there is only one. All further
        columns are covariates, which must be known in advance.
    confidence_level : float or list of float, default=0.9
    bounds : (low, high), "auto" or None, default="auto"
        Limits on intervals and paths. "auto" is zero for series with no negative value.
    n_jobs : int, default=None
        For copies that cannot be trained side by side.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    history_ : DataFrame
        The observations so far, in the columns `time`, `series` and `y`.
    lags_ : ndarray of shape (n_lags,)
    season_lengths_ : list of int
    strategy_ : {"direct", "recursive"}
    estimators_ : list
        The fitted copies.

    Examples
    --------
    >>> import numpy as np
    >>> from skpi import NeuralForecaster
    >>> noise = np.random.default_rng(0).normal(size=96)
    >>> y = 50 + 10 * np.sin(np.arange(96) * np.pi / 6) + noise
    >>> forecaster = NeuralForecaster(horizon=6, random_state=0).fit(None, y)
    >>> forecaster.season_lengths_
    [12]
    >>> forecaster.forecast().columns.tolist()
    ['time', 'yhat', 'yhat_lower', 'yhat_upper', 'observed_lower', 'observed_upper']
    """

    def __init__(
        self,
        estimator: Any = None,
        horizon: int = 1,
        *,
        lags: Any = "auto",
        season_length: Any = "auto",
        strategy: str = "auto",
        innovations: str = "blocks",
        n_paths: int = 1000,
        n_estimators: int | str = "auto",
        time_col: str | int | None = None,
        series_col: str | int | list[Any] | None = None,
        confidence_level: Any = 0.9,
        bounds: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.horizon = horizon
        self.lags = lags
        self.season_length = season_length
        self.strategy = strategy
        self.innovations = innovations
        self.n_paths = n_paths
        self.n_estimators = n_estimators
        self.time_col = time_col
        self.series_col = series_col
        self.confidence_level = confidence_level
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def estimators_(self) -> list[Any]:
        """The fitted copies."""
        return self.model_.learner.members.estimators  # type: ignore[attr-defined]

    def _plan(self, panel: Panel) -> tuple[int, int]:
        self._check_parameters()
        series = list(panel.series.values())
        longest = max(map(len, series))
        n_values = max(each.n_values for each in series)
        if n_values < (needed := fewest_values(self.horizon)):
            raise ValueError(
                f"horizon={self.horizon} needs a series of at least {needed} values, "
                f"but the longest has {n_values}, not counting gaps and closures."
            )
        found = choose_seasons(self.season_length, series, panel.clock)
        # A year of days is counted in whole weeks, to keep the weekdays in line.
        seasons = [364 if n == 365.25 else round(n) for n in found]
        if isinstance(self.season_length, str):
            # The calendar stands in for seasons that would need too long a memory.
            seasons = [n for n in seasons if n <= _LONGEST_SEASON or n == seasons[0]]
        self.strategy_ = "direct" if self.strategy == "auto" else self.strategy
        self.season_lengths_ = seasons
        self.lags_ = choose_lags(
            self.lags, seasons, longest, self.horizon, self.strategy_ == "recursive"
        )
        cycles = [days for days, n in panel.clock.cycles().items() if 3 * n <= longest]
        support = Support.of([each.y for each in series], self.bounds)
        self._design = Design(
            self.horizon, self.lags_, seasons, cycles, panel.clock, support
        )
        return self.horizon, self._design.season

    def _check_parameters(self) -> None:
        check_choice("strategy", self.strategy, ["auto", "direct", "recursive"])
        check_choice("innovations", self.innovations, ["blocks", "residuals", "family"])
        check_scalar(self.n_paths, "n_paths", Integral, min_val=20)
        if self.n_estimators != "auto":
            check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        for name, value in self.get_params().items():
            family = FAMILIES.get(value) if name.endswith("__family") else None
            if family and family.link.name != "identity":
                raise ValueError(
                    f"{name}={value!r} cannot describe the scaled changes that the "
                    "estimator predicts. NeuralForecaster handles counts and bounds "
                    "itself; TrendForecaster takes any family."
                )

    def _fit_model(
        self, series: list[Series], rng: np.random.Generator, final: bool
    ) -> Model:
        n_values = sum(each.n_values for each in series)
        estimator = (
            _built_in(n_values)
            if self.estimator is None
            else as_estimator(self.estimator)
        )
        n_copies: Any = self.n_estimators
        if n_copies == "auto":
            is_meta = isinstance(estimator, BaseIntervalRegressor)
            n_copies = 1 if is_meta and not isinstance(estimator, BaseNetwork) else 5

        def learn(sample: Sample, folds: np.ndarray) -> Learner:
            return Learner(
                estimator, n_copies, sample, folds, rng, self.n_jobs, self.verbose
            )

        arguments = self._design, series, learn, rng
        if self.strategy_ == "direct":
            return Direct(*arguments)
        return Recursive(*arguments, self.innovations, self.n_paths)

    def _check_steps(self, queries: list[Query]) -> None:
        # A series whose last rows are blank or closed must reach as far as the others.
        step = max(map(self.panel_.steps_past_end, queries))
        if self.strategy_ == "direct" and step > self._design.horizon:
            raise ValueError(
                f"Step {step} is beyond horizon={self._design.horizon}. Raise "
                "the horizon, update with the values in between, or use "
                "strategy='recursive'. In a search, give TimeSeriesSplit a test_size."
            )


def _built_in(n_values: int) -> QuantileNetRegressor:
    """Return a network whose training suits this many observations."""
    # Windows overlap, so there is far less to learn from than their number suggests.
    net = TabularNet(
        max_steps=int(np.clip(4 * n_values**0.5, 50, 2500)),
        batch_size=256,
        lr=float(np.clip(0.001 * n_values**0.25, 0.003, 0.01)),
        module__width=64,
        module__dropout=0.15,
        module__expansion=None,
    )
    return QuantileNetRegressor(net, quantiles=special.ndtr(KNOTS))
