import numpy as np
import pytest
from sklearn.linear_model import Ridge

import skpi
from skpi.diagnostics import diagnose
from tests.diagnostics.scenarios import exact_backtest


@pytest.mark.parametrize(
    "design",
    [
        {"n_origins": 10},
        {"n_origins": 200, "step": 1},
        {"n_origins": 100, "phi": 1.0},
        {"n_origins": 5, "n_series": 40},
    ],
)
def test_dependent_errors_of_exact_forecasts_seldom_raise_an_alarm(design):
    backtests = (exact_backtest(np.random.default_rng(s), **design) for s in range(40))
    assert sum(diagnose(backtest).passed is False for backtest in backtests) <= 2


@pytest.mark.parametrize(
    ("cause", "plant"),
    [
        ("coverage", lambda rows, error, half: error),
        ("bias", lambda rows, error, half: 0.6 * half),
        ("drift", lambda rows, error, half: half * (rows["origin"] / 400 - 1)),
        ("group_coverage", lambda rows, error, half: 2 * error * (rows["step"] == 8)),
        ("group_coverage", lambda rows, error, half: 2 * error * (rows["series"] == 0)),
    ],
)
def test_planted_faults_are_named(cause, plant):
    backtest = exact_backtest(np.random.default_rng(0), n_origins=100, n_series=4)
    rows = backtest.predictions
    assert diagnose(backtest).passed is not False
    half = rows["observed_upper"] - rows["yhat"]
    rows["y"] += plant(rows, rows["y"] - rows["yhat"], half)
    assert diagnose(backtest).cause.name == cause


def test_few_origins_cannot_pass_but_can_fail():
    backtest = exact_backtest(
        np.random.default_rng(0), n_origins=5, horizon=100, step=100
    )
    assert diagnose(backtest)["coverage"].passed is None
    backtest.predictions["y"] += 20
    assert diagnose(backtest)["coverage"].passed is False


def test_order_and_missing_outcomes_do_not_matter():
    backtest = exact_backtest(np.random.default_rng(0), n_origins=60)
    rows = backtest.predictions
    backtest.predictions = rows[rows.index % 7 > 0]
    expected = diagnose(backtest).to_frame()
    rows.loc[rows.index % 7 == 0, "y"] = np.nan
    backtest.predictions = rows.sample(frac=1, random_state=0)
    assert diagnose(backtest).to_frame().equals(expected)


def test_a_backtest_takes_no_rows():
    with pytest.raises(ValueError, match="pass it alone"):
        diagnose(exact_backtest(np.random.default_rng(0), 5), [[0]], [0])


def test_a_forecaster_is_judged_by_its_backtest_and_not_by_one_forecast():
    y = np.random.default_rng(0).normal(size=500).cumsum()
    forecaster = skpi.NeuralForecaster(Ridge(), horizon=2, random_state=0)
    assert diagnose(skpi.backtest(forecaster, None, y, n_origins=100)).cause is None
    # The forecaster adapts to one jump in the noise, but lags behind steady growth.
    y[400:] += np.random.default_rng(1).normal(size=100) * 1.2 ** np.arange(100)
    result = skpi.backtest(forecaster, None, y, n_origins=100)
    assert diagnose(result).cause.aspect == "reliability"
    with pytest.raises(TypeError, match="skpi.backtest"):
        diagnose(forecaster.fit(None, y), None, y)
