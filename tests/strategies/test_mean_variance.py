import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from skpi import (
    BootstrapRegressor,
    ConformalRegressor,
    MeanVarianceRegressor,
    NeuralRegressor,
)
from skpi.metrics import interval_score, picp
from tests.estimators import bounds
from tests.nets import small_net


def fan(n_rows, seed=0):
    """Noise that grows with the first feature, and a mean that follows the second."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 2))
    return X, 4 * X[:, 1] + (0.1 + X[:, 0]) * rng.normal(size=n_rows)


def assert_covers_each_third(model):
    X, y = fan(6000, seed=1)
    interval, thirds = bounds(model, X), (3 * X[:, 0]).astype(int)
    for third in range(3):
        assert 0.85 < picp(y[thirds == third], interval[thirds == third]) < 0.95


@pytest.mark.parametrize(
    "model",
    [
        MeanVarianceRegressor(LinearRegression()),
        MeanVarianceRegressor(LinearRegression(), LinearRegression()),
        MeanVarianceRegressor(small_net()),
        ConformalRegressor(MeanVarianceRegressor(BootstrapRegressor(small_net()))),
        ConformalRegressor(
            MeanVarianceRegressor(BootstrapRegressor(small_net())), cv="oob"
        ),
    ],
    ids=["line", "own noise model", "net", "conformal", "conformal out of bag"],
)
def test_covers_each_third_when_noise_grows(model):
    assert_covers_each_third(model.set_params(random_state=0).fit(*fan(1500)))


def test_learns_the_true_standard_deviation():
    model = MeanVarianceRegressor(LinearRegression(), random_state=0).fit(*fan(2000))
    X = fan(500, seed=1)[0]
    ratio = model.predict(X, return_std=True)[1] / (0.1 + X[:, 0])
    assert np.abs(np.log(ratio)).mean() < 0.12


def test_constant_noise_costs_little():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3500, 5)), rng.normal(size=3500)
    model = MeanVarianceRegressor(LinearRegression(), random_state=0)
    interval = bounds(model.fit(X[:500], y[:500]), X[500:])
    oracle = np.tile([-1.645, 1.645], (3000, 1))
    assert interval_score(y[500:], interval) < 1.06 * interval_score(y[500:], oracle)


def test_covers_around_a_model_without_training_error():
    model = MeanVarianceRegressor(DecisionTreeRegressor(), random_state=0)
    X, y = fan(3000, seed=1)
    assert 0.86 < picp(y, bounds(model.fit(*fan(800)), X)) < 0.94


def test_keeps_the_inner_band_and_widens_with_it():
    model = MeanVarianceRegressor(BootstrapRegressor(Ridge()), random_state=0)
    X = np.r_[fan(50, seed=1)[0], [[0.5, 500.0]]]
    band = bounds(model.fit(*fan(400)), X[:-1], kind="confidence")
    assert_allclose(band, bounds(model.estimator_, X[:-1], kind="confidence"))
    assert_allclose(model.predict(X), model.estimator_.predict(X))
    std = model.predict(X, return_std=True)[1]
    assert (std > model.predict(X, return_std=True, kind="confidence")[1]).all()
    assert std[-1] > 10 * std[:-1].max()


def test_an_ensemble_is_fitted_only_once(monkeypatch):
    fits, fit = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda *args: fits.append(1) or fit(*args))
    MeanVarianceRegressor(BootstrapRegressor(Ridge(), 8), random_state=0).fit(*fan(200))
    assert len(fits) == 8


def test_a_frozen_model_is_kept():
    line = LinearRegression().fit(*fan(200, seed=2))
    model = MeanVarianceRegressor(FrozenEstimator(line), random_state=0)
    X, y = fan(1500)
    assert_array_equal(model.fit(X, y).predict(X), line.predict(X))
    assert_covers_each_third(model)


def shops(n_rows, seed):
    rng = np.random.default_rng(seed)
    size, is_busy = rng.normal(size=n_rows), rng.random(n_rows) < 0.5
    y = size + np.where(is_busy, 2.0, 0.4) * rng.normal(size=n_rows)
    size[rng.random(n_rows) < 0.02] = np.nan
    kind = pd.Categorical(np.where(is_busy, "busy", "calm"))
    return pd.DataFrame({"size": size, "kind": kind}), y


def encoding_line():
    columns = (SimpleImputer(), ["size"]), (OneHotEncoder(), ["kind"])
    return make_pipeline(make_column_transformer(*columns), Ridge())


@pytest.mark.parametrize(
    "estimator",
    [
        encoding_line(),
        BootstrapRegressor(encoding_line(), 10),
        HistGradientBoostingRegressor(max_iter=30, max_depth=2),
    ],
    ids=["pipeline", "ensemble of pipelines", "trees"],
)
def test_learns_noise_from_a_raw_frame(estimator):
    model = MeanVarianceRegressor(estimator, random_state=0).fit(*shops(1000, seed=0))
    X, y = shops(3000, seed=1)
    interval, busy = bounds(model, X), (X["kind"] == "busy").to_numpy()
    assert np.diff(interval[busy]).mean() > 3 * np.diff(interval[~busy]).mean()
    for rows in (busy, ~busy):
        assert 0.85 < picp(y[rows], interval[rows]) < 0.95


def test_without_a_table_the_noise_follows_the_prediction():
    rng = np.random.default_rng(0)
    is_big = rng.random(400) < 0.5
    texts = ["big house" if big else "small house" for big in is_big]
    y = np.where(is_big, 10, 1) * (1 + 0.1 * rng.normal(size=400))
    model = MeanVarianceRegressor(make_pipeline(CountVectorizer(), Ridge()))
    model.set_params(random_state=0).fit(texts, y)
    std = model.predict(["big house", "small house"], return_std=True)[1]
    assert_allclose(std, [1, 0.1], rtol=0.3)


def test_counts_keep_their_support():
    X = fan(400)[0]
    y = np.random.default_rng(0).poisson(np.exp(2 * X[:, 0] - 1))
    model = MeanVarianceRegressor(NeuralRegressor(small_net(), family="poisson"))
    interval = bounds(model.set_params(random_state=0).fit(X, y), X)
    assert interval.min() == 0
    assert (interval % 1 == 0).all()
