import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge

from skpi import LaplaceRegressor
from tests.glm import SIZE_NAMES, glm, glm_rows, linear_net, reference_fit


@pytest.mark.parametrize("n_features", [5, 60])
@pytest.mark.parametrize("tuned", [False, True])
def test_a_linear_net_gives_bayesian_ridge_regression(tuned, n_features):
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(2, 40, n_features))
    y = X.sum(axis=1) + np.sqrt(n_features) * rng.normal(size=40)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = BayesianRidge(fit_intercept=False, tol=1e-12, max_iter=10_000, **flat)
    ridge.fit(X, y)
    net = linear_net(n_features, bias=False)
    net.initialize().module_.weight.data = torch.tensor(ridge.coef_[None])

    noise = "training" if tuned else ridge.alpha_**-0.5
    prior = "auto" if tuned else ridge.lambda_
    model = LaplaceRegressor(FrozenEstimator(net), prior_precision=prior, noise=noise)
    mean, std = model.fit(X, y).predict(X_new, return_std=True)

    precision = ridge.alpha_ * X.T @ X + ridge.lambda_ * np.eye(n_features)
    variance = (X_new @ np.linalg.inv(precision) * X_new).sum(axis=1)
    assert model.prior_precision_ == pytest.approx(ridge.lambda_)
    assert_allclose(mean, ridge.predict(X_new))
    assert_allclose(std**2, 1 / ridge.alpha_ + variance, rtol=1e-6)


def test_a_given_prior_holds_while_the_noise_is_learned():
    X, y = glm_rows("gamma", 100)
    model = LaplaceRegressor(glm("gamma"), prior_precision=50.0, random_state=0)
    assert model.fit(X, y).prior_precision_ == pytest.approx(50)


@pytest.mark.parametrize("family", SIZE_NAMES)
def test_every_family_has_the_band_of_its_glm_and_covers(family):
    X, y = glm_rows(family, 600)
    model = LaplaceRegressor(glm(family), random_state=0).fit(X, y)
    error = model.predict_distribution(X).linked.std()
    assert_allclose(error, reference_fit(family, X, y).error, rtol=0.15)

    X, y = glm_rows(family, 600, seed=1)
    y_pred, interval = model.predict(X, return_interval=True)
    band = model.predict(X, return_interval=True, kind="confidence")[1]
    assert_allclose(y_pred, model.estimator_.predict(X))
    assert 0.85 < np.mean((interval[:, 0] <= y) & (y <= interval[:, 1])) < 0.97
    assert ((band[:, 0] < y_pred) & (y_pred < band[:, 1])).all()


def test_counts_are_mixed_over_the_uncertain_rate():
    X, y = glm_rows("poisson", 15)
    model = LaplaceRegressor(glm("poisson"), random_state=0).fit(X, y)
    predicted = model.predict_distribution([[3.0, -3.0, 10.0]])
    scores = special.ndtri((np.arange(2000) + 0.5) / 2000)
    rates = 10 * np.exp(predicted.linked.mean() + predicted.linked.std() * scores)
    ends = predicted.interval(0.9)[0]
    assert rates.var() > 4 * rates.mean()
    assert_allclose(
        stats.poisson.cdf(ends[:, None], rates).mean(1), [0.05, 0.95], atol=5e-3
    )
