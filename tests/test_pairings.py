"""The three layers stack in any combination, or say what would."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import skpi
from skpi.distributions import FAMILIES
from skpi.metrics import interval_scorer, picp
from tests.estimators import bounds, make
from tests.nets import small_net, wavy, wavy_mean

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows the network")

NETWORKS = ["Neural", "QuantileNet", "LUBE", "RVFL"]
STRATEGIES = ["Delta", "Laplace", "MeanVariance", "Bootstrap", "Ensemble", "Dropout"]
CALIBRATORS = ["Residual", "Conformal", "JackknifePlus"]
REFUSED = {
    ("QuantileNet", "Delta"),
    ("QuantileNet", "Laplace"),
    ("LUBE", "Delta"),
    ("LUBE", "Laplace"),
    ("RVFL", "Delta"),
    ("RVFL", "Laplace"),
    ("RVFL", "Dropout"),
}
SMALL = {
    "RVFL": {"n_hidden": 10},
    "Bootstrap": {"n_estimators": 3},
    "Ensemble": {"n_estimators": 3},
    "Dropout": {"n_draws": 5},
    "MeanVariance": {"cv": 2, "noise_estimator": skpi.RVFLRegressor(0)},
    "JackknifePlus": {"cv": 2},
}


def tiny_net(epochs=8):
    settings = {"module__width": 8, "module__dropout": 0.05, "batch_size": 256}
    return small_net(lr=0.1, max_epochs=epochs, **settings)


def stack(*layers, inner=None):
    model = tiny_net() if inner is None else inner
    for layer in filter(None, layers):
        model = make(f"{layer}Regressor", model, **SMALL.get(layer, {}))
    return model


@pytest.mark.parametrize("calibrator", [None, *CALIBRATORS])
@pytest.mark.parametrize("strategy", [None, *STRATEGIES])
@pytest.mark.parametrize("network", NETWORKS)
def test_every_pairing_works_or_names_what_would(network, strategy, calibrator):
    model = stack(network, strategy, calibrator)
    if (network, strategy) in REFUSED:
        with pytest.raises((TypeError, ValueError), match="NeuralRegressor"):
            model.fit(*wavy(300))
        return

    X, y = wavy(300, seed=1)
    y_pred, interval = model.fit(*wavy(300)).predict(X, return_interval=True)
    assert 0.78 < picp(y, interval) < 0.99
    assert np.corrcoef(y_pred, wavy_mean(X))[0, 1] > 0.7
    if network == "RVFL" or strategy not in (None, "MeanVariance"):
        band = bounds(model, X, kind="confidence")
        assert 0 < np.diff(band).mean() < np.diff(interval).mean()
    else:
        with pytest.raises(ValueError, match="Put the network in EnsembleRegressor"):
            bounds(model, X, kind="confidence")


def family_data(family, n_rows, seed):
    """Return X, whose last column is the exposure or the trials, and y."""
    rng = np.random.default_rng(seed)
    x, size = rng.uniform(-1, 1, n_rows), rng.integers(10, 30, n_rows)
    rate, share = size * np.exp(x), 1 / (1 + np.exp(-2 * x))
    shares = rng.beta(20 * share, 20 * (1 - share))
    y = {
        "poisson": rng.poisson(rate),
        "negative_binomial": rng.poisson(rate * rng.gamma(10, 0.1, n_rows)),
        "gamma": rate * rng.gamma(10, 0.1, n_rows),
        "beta": shares,
        "binomial": rng.binomial(size, share),
        "beta_binomial": rng.binomial(size, shares),
    }.get(family, 3 * x + rng.standard_t(6, n_rows))
    return np.column_stack([x, size]), y


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("strategy", ["Ensemble", "Bootstrap", "residual", "Dropout"])
def test_every_family_works_under_every_set_of_draws(family, strategy):
    law = FAMILIES[family]
    size = {law.size_name: 1} if law.size_name else {}
    network = skpi.NeuralRegressor(tiny_net(epochs=25), family=family, **size)
    if strategy == "residual":
        model = stack("Bootstrap", inner=network).set_params(resampling=strategy)
    else:
        model = stack(strategy, inner=network)
    model.fit(*family_data(family, 400, seed=0))

    X, y = family_data(family, 400, seed=1)
    y_pred, interval = model.predict(X, return_interval=True)
    band = bounds(model, X, kind="confidence")
    assert 0.82 < picp(y, interval) < 0.98
    assert law.support[0] <= interval.min() and interval.max() <= law.support[1]
    assert not law.discrete or (interval % 1 == 0).all()
    assert ((band[:, 0] <= y_pred) & (y_pred <= band[:, 1])).all()
    assert model.predict_distribution(X).family.name == family


def test_a_grid_search_chooses_the_strategy_itself():
    X, y = wavy(600)
    y = wavy_mean(X) + (y - wavy_mean(X)) * np.where(X[:, 2] > 0, 8, 0.5)
    strategies = [stack(name, inner=tiny_net(epochs=20)) for name in STRATEGIES]
    search = GridSearchCV(
        skpi.ConformalRegressor(random_state=0),
        {"estimator": strategies},
        scoring=interval_scorer("interval_score"),
        cv=2,
        error_score="raise",
    ).fit(X, y)
    # It alone can follow noise that depends on X.
    assert isinstance(search.best_params_["estimator"], skpi.MeanVarianceRegressor)
    assert skpi.predict_interval(search, X[:5])[1].shape == (5, 2)
