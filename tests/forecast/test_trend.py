"""The trend model against known curves and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from skpi import TrendForecaster, backtest
from tests.forecast.series import OBSERVED, ar1, covered, seasonal, widths

STEPS = np.arange(320)


def straight(**params):
    return TrendForecaster(
        20, n_changepoints=0, season_length=None, random_state=0, **params
    )


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_without_changepoints_it_is_a_glm(family):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.normal(size=320)})
    y = rng.poisson(np.exp(3 + 0.002 * STEPS - 0.2 * X["price"]))
    design = np.column_stack([np.ones(320), STEPS, X["price"]])
    law = sm.families.Poisson() if family == "poisson" else sm.families.Gaussian()
    reference = sm.GLM(y[:300], design[:300], law).fit().get_prediction(design[300:])

    forecaster = straight(family=family, use_laplace=True).fit(X[:300], y[:300])
    frame = forecaster.forecast(X[300:])
    assert_allclose(frame["yhat"], reference.predicted_mean, rtol=2e-3)
    band = frame["yhat_upper"] - frame["yhat_lower"]
    assert_allclose(band, np.diff(reference.conf_int(alpha=0.1))[:, 0], rtol=0.12)


@pytest.fixture(scope="module")
def bent():
    truth = 100 + 0.5 * STEPS - 0.8 * np.maximum(STEPS - 152, 0)
    y = truth + 3 * np.sin(2 * np.pi * STEPS / 7) + ar1(320, 0)
    return TrendForecaster(20, random_state=0).fit(None, y[:300]), truth[300:]


def test_changepoint_is_found_and_the_last_rate_goes_on(bent):
    forecaster, truth = bent
    assert_allclose(forecaster.forecast()["trend"], truth, atol=1)
    changes = forecaster.changepoints_.set_index("time")["change"]
    assert changes.loc[140:165].sum() == pytest.approx(-0.8, abs=0.06)
    assert (changes.abs() < 0.01).mean() > 0.7


def test_future_changepoints_widen_the_trend_and_the_intervals(bent):
    forecaster, _ = bent
    frame = forecaster.forecast(horizon=200)
    changes = forecaster.changepoints_["change"]
    # A compound Poisson sum of Laplace changes, each acting from its own step on.
    variance = 25 / 240 * 2 * changes.abs().mean() ** 2 * (np.arange(1, 201) ** 2).sum()
    width = frame["trend_upper"] - frame["trend_lower"]
    assert width.iloc[-1] == pytest.approx(2 * 1.645 * variance**0.5, rel=0.12)
    assert widths(frame)[-1] > 5 * widths(frame)[0]


def test_band_is_the_point_without_laplace(bent):
    frame = bent[0].forecast()
    for column in ("yhat_lower", "yhat_upper"):
        assert_array_equal(frame[column], frame["yhat"])
    with pytest.raises(ValueError, match="use_laplace=True"):
        bent[0].predict([300], True, kind="confidence")


def test_no_trend_samples_means_a_certain_trend():
    frame = TrendForecaster(30, trend_samples=0).fit(None, seasonal(100)).forecast()
    assert_array_equal(frame["trend_lower"], frame["trend_upper"])


def test_counts_out_of_a_changing_capacity():
    seats = np.where(STEPS < 310, 60, 20)
    share = special.expit(3 * np.sin(2 * np.pi * STEPS / 10))
    y, X = np.random.default_rng(0).binomial(seats, share), pd.DataFrame({"n": seats})
    forecaster = TrendForecaster(20, trials="n", use_laplace=True, random_state=0)
    frame = forecaster.fit(X[:300], y[:300]).forecast(X[300:])
    assert_allclose(frame["yhat"], (seats * share)[300:], atol=2.5)
    for values in (frame[OBSERVED].to_numpy().T, forecaster.sample_paths(X[300:])):
        assert ((values >= 0) & (values <= seats[300:]) & (values % 1 == 0)).all()
    for name in ("yhat", "trend"):
        for column in (name, f"{name}_lower", f"{name}_upper"):
            linked = frame[f"{column}_linked"]
            assert_allclose(frame[column], seats[300:] * special.expit(linked))


def test_mean_is_proportional_to_the_exposure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"hours": rng.uniform(1, 10, 320)})
    y = rng.poisson(5 * X["hours"])
    forecaster = straight(exposure="hours", use_laplace=True).fit(X[:300], y[:300])
    frame = forecaster.forecast(X[300:])
    for column in ("yhat", "yhat_lower", "yhat_upper"):
        assert_allclose(frame[column], 5 * X["hours"][300:], rtol=0.08)


@pytest.mark.parametrize("family", ["student_t", "mixture", "gamma", "beta"])
def test_continuous_families(family):
    y = seasonal(206) / 100
    frame = (
        TrendForecaster(6, family=family, random_state=0).fit(None, y[:200]).forecast()
    )
    assert_allclose(frame["yhat"], seasonal(206, noise=0)[200:] / 100, atol=0.02)
    assert_allclose(widths(frame), 0.033, rtol=0.6)


def test_intervals_cover_when_errors_are_autocorrelated():
    y = seasonal(2000, noise=0) + ar1(2000, 0.95)
    forecaster = TrendForecaster(12, random_state=0)
    rows = backtest(forecaster, None, y, n_origins=50, step=13).predictions
    assert covered(rows).mean() == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"family": "poisson"}, "poisson family needs whole numbers"),
        ({"family": "normal", "trials": "n"}, "normal family takes no trials"),
        ({"trials": "seats"}, "'seats' is not a column"),
        ({"changepoint_scale": 0}, "changepoint_scale == 0"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        TrendForecaster(**params).fit(pd.DataFrame({"n": [99] * 40}), seasonal(40))


def test_short_random_walks_are_covered_at_far_steps():
    shares = []
    for seed in range(16):
        y = ar1(72, 1, seed)
        frame = TrendForecaster(12, random_state=0).fit(None, y).forecast()
        ends = (frame[OBSERVED].to_numpy() - y[-1]) / np.sqrt(np.arange(1, 13))[:, None]
        shares.append(np.diff(special.ndtr(ends))[6:].mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.05)
