import numpy as np
import pytest
import statsmodels.api as sm
import torch
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.frozen import FrozenEstimator

from skpi import DeltaRegressor, NeuralRegressor
from tests.glm import SIZE_NAMES, glm, glm_rows, linear_net, linear_rows, reference_fit

TEXTBOOK = {"weight_decay": 0, "noise": "training", "random_state": 0}


def least_squares(X, y, X_new, weight=1.0):
    fit = sm.WLS(y, sm.add_constant(X), weight).fit()
    return fit.get_prediction(sm.add_constant(X_new), weights=np.mean(weight))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_a_linear_net_gives_the_intervals_of_least_squares(kind, weighted):
    X, y = linear_rows(25)
    X_new = 2 * linear_rows(10, seed=1)[0]
    weight = np.linspace(1, 9, 25) if weighted else np.ones(25)
    model = DeltaRegressor(linear_net(), **TEXTBOOK).fit(X, y, weight)
    interval = model.predict(X_new, True, 0.95, kind)[1]
    expected = least_squares(X, y, X_new, weight).conf_int(obs=kind == "prediction")
    assert_allclose(interval, expected, atol=5e-3)
    assert_allclose(np.diff(interval), np.diff(expected), rtol=1e-5)
    assert model.df_ == pytest.approx(22)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_come_close_to_least_squares(seed, frozen):
    torch.manual_seed(seed)
    X, y = linear_rows(200, seed)
    net = linear_net()
    if frozen:
        net = FrozenEstimator(net.fit(X.astype("f4"), y.astype("f4")[:, None]))
    model = DeltaRegressor(net, random_state=0).fit(X, y)
    for kind in ["prediction", "confidence"]:
        interval = model.predict(X, True, 0.95, kind)[1]
        expected = least_squares(X, y, X).conf_int(obs=kind == "prediction")
        assert_allclose(np.diff(interval), np.diff(expected), rtol=0.03)


@pytest.mark.parametrize("family", SIZE_NAMES)
def test_a_linear_net_gives_the_standard_errors_of_a_glm(family):
    X, y = glm_rows(family, 600)
    expected = reference_fit(family, X, y)
    linked = (
        DeltaRegressor(glm(family), **TEXTBOOK).fit(X, y).predict_distribution(X).linked
    )
    assert_allclose(linked.mean(), expected.linked, atol=5e-3)
    # For these two the reference has the observed information, not the expected one.
    rtol = 0.05 if family.startswith("beta") else 2e-3
    assert_allclose(linked.std(), expected.error, rtol)

    default = DeltaRegressor(glm(family), random_state=0).fit(X, y)
    assert_allclose(default.predict_distribution(X).linked.std(), expected.error, 0.15)


@pytest.mark.parametrize("n_features", [4, 30])
def test_weight_decay_follows_the_formula_with_fewer_or_more_weights_than_rows(
    n_features,
):
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(2, 20, n_features))
    y = X[:, 0] + rng.normal(size=20)
    torch.manual_seed(0)
    net = linear_net(n_features, optimizer__max_iter=1, max_epochs=1)
    net.fit(X.astype("f4"), y.astype("f4")[:, None])
    model = DeltaRegressor(FrozenEstimator(net), weight_decay=20.0, noise="training")
    y_pred, interval = model.fit(X, y).predict(X_new, return_interval=True)

    J, G = sm.add_constant(X), sm.add_constant(X_new)
    inverse = np.linalg.inv(J.T @ J + 20 * np.eye(n_features + 1))
    hat = J @ inverse @ J.T
    df = 20 - np.trace(2 * hat - hat @ hat)
    variance = ((y - model.predict(X)) ** 2).sum() / df
    variance *= 1 + ((G @ inverse @ J.T) ** 2).sum(axis=1)
    assert model.df_ == pytest.approx(df)
    assert_allclose(interval[:, 1] - y_pred, stats.t.ppf(0.95, df) * variance**0.5)


def test_outliers_do_not_widen_the_band_of_a_student_t_net():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.standard_t(2.5, size=1000)
    network = NeuralRegressor(linear_net(), family="student_t")
    linked = (
        DeltaRegressor(network, **TEXTBOOK).fit(X, y).predict_distribution(X).linked
    )
    leverage = sm.OLS(y, sm.add_constant(X)).fit().get_influence().hat_matrix_diag
    assert_allclose(linked.std(), np.sqrt(leverage * 5.5 / 3.5), rtol=0.1)
