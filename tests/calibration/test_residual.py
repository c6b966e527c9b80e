import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator

from skpi import ResidualRegressor
from tests.estimators import bounds

X = np.zeros((500, 1))
ERRORS = np.random.default_rng(0).exponential(size=500)
ZERO = FrozenEstimator(DummyRegressor(strategy="constant", constant=0).fit(X, ERRORS))


@pytest.mark.parametrize("k", [2, 3])
def test_the_sigma_rule(k):
    model = ResidualRegressor(ZERO, n_sigma=k).fit(X, ERRORS)
    sigma = np.sqrt(np.mean(ERRORS**2))
    assert_allclose(bounds(model, X[:1]), [[-k * sigma, k * sigma]])


def test_k_follows_the_level():
    model = ResidualRegressor(ZERO, method="sigma").fit(X, np.resize([-1, 1], 500))
    assert_allclose(
        bounds(model, X[:1], confidence_level=0.95), [[-1.96, 1.96]], atol=0.01
    )


def test_quantiles_follow_skew_and_learn_from_updates():
    model = ResidualRegressor(ZERO, window=300).fit(X[:100], ERRORS[:100])
    for errors in (ERRORS[:100], ERRORS[-300:]):
        expected = np.quantile(errors, [0.05, 0.95], method="weibull")
        assert_allclose(bounds(model, X[:1])[0], expected)
        model.update(X[100:], ERRORS[100:])
