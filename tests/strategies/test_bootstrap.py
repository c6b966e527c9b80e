import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpi import BootstrapRegressor, ConformalRegressor, NeuralRegressor
from skpi.metrics import picp
from skpi.nn._stacked_loop import StackedLoop
from tests.estimators import bounds
from tests.nets import small_net, wavy

RESAMPLINGS = ["pairs", "residual", "block"]


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.y_ = X[:, 0].astype(int), y
        return self

    def predict(self, X):
        return np.zeros(len(X))


def recorded(resampling, n_rows=120, groups=None, **params):
    X = np.arange(n_rows, dtype=float)[:, None]
    y = np.random.default_rng(0).normal(size=n_rows)
    model = BootstrapRegressor(Recorder(), 10, resampling, random_state=0, **params)
    return model.fit(X, y, groups=groups).estimators_, y


def line(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, X @ [1.0, -2.0] + rng.normal(size=n_rows)


@pytest.mark.parametrize("resampling", RESAMPLINGS)
def test_band_of_a_line_has_the_standard_error_of_least_squares(resampling):
    X, y = line(400)
    new = np.array([[0.0, 0.0], [2.0, 1.0], [-6.0, 6.0]])
    model = BootstrapRegressor(LinearRegression(), 200, resampling, random_state=0)
    std = model.fit(X, y).predict(new, return_std=True, kind="confidence")[1]
    ols = sm.OLS(y, sm.add_constant(X)).fit()
    assert_allclose(std, ols.get_prediction(sm.add_constant(new)).se_mean, rtol=0.2)


@pytest.mark.parametrize("resampling", RESAMPLINGS)
def test_band_covers_the_true_mean_and_shrinks_with_more_rows(resampling):
    new = 2 * line(20, seed=99)[0]

    def band(n_rows, seed):
        model = BootstrapRegressor(LinearRegression(), 10, resampling)
        model.set_params(random_state=seed).fit(*line(n_rows, seed))
        return bounds(model, new, kind="confidence")

    bands = [band(100, seed) for seed in range(40)]
    assert 0.83 < np.mean([picp(new @ [1.0, -2.0], each) for each in bands]) < 0.97
    assert np.diff(band(2500, 0)).mean() < 0.35 * np.diff(bands).mean()


@pytest.mark.parametrize("resampling", RESAMPLINGS)
def test_covers_around_a_model_without_training_error(resampling):
    model = BootstrapRegressor(KNeighborsRegressor(1), 20, resampling, random_state=0)
    X, y = wavy(2000, seed=1)
    assert 0.86 < picp(y, bounds(model.fit(*wavy(600)), X)) < 0.97


@pytest.mark.parametrize("resampling", RESAMPLINGS)
def test_networks_train_stacked_and_cover(resampling, monkeypatch):
    sizes, run = [], StackedLoop.run

    def counting_run(loop, verbose):
        sizes.append(len(loop.members))
        run(loop, verbose)

    monkeypatch.setattr(StackedLoop, "run", counting_run)
    inner = BootstrapRegressor(small_net(), 12, resampling)
    model = ConformalRegressor(inner, cv="oob", random_state=0).fit(*wavy(500))
    X, y = wavy(2000, seed=1)
    assert sizes[-1] == 12
    assert len(model.conformity_scores_) > 490
    assert 0.86 < picp(y, bounds(model, X)) < 0.94
    assert 0.86 < picp(y, bounds(model.estimator_, X)) < 0.94


@pytest.mark.parametrize("resampling", RESAMPLINGS)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_members_never_validate_on_a_row_they_train_on(
    resampling, in_pipeline, monkeypatch
):
    shared, run = [], StackedLoop.run

    def checking_run(loop, verbose):
        ids = loop.data.X[:, 0].numpy()
        assert all(len(member.valid) for member in loop.members)
        shared.extend(np.intersect1d(ids[m.train], ids[m.valid]) for m in loop.members)
        run(loop, verbose)

    monkeypatch.setattr(StackedLoop, "run", checking_run)
    net = small_net(max_epochs=10)
    estimator = make_pipeline(StandardScaler(), net) if in_pipeline else net
    BootstrapRegressor(estimator, 3, resampling, random_state=0).fit(*wavy(150))
    assert len(shared) >= 3
    assert not any(map(len, shared))


@pytest.mark.parametrize("resampling", RESAMPLINGS)
def test_groups_are_drawn_whole(resampling):
    groups = np.arange(120) % 30
    for member in recorded(resampling, groups=groups)[0]:
        counts = np.bincount(member.rows_, minlength=120).reshape(4, 30)
        assert (counts == counts[0]).all()
        assert (counts == 0).any()


def test_blocks_are_runs_of_rows():
    for member in recorded("block", block_length=10)[0]:
        counts = np.bincount(member.rows_, minlength=120)
        cuts = np.flatnonzero(counts != np.roll(counts, 1))
        assert counts.sum() == 120
        assert len(set(cuts % 10)) == 1


def test_blocks_show_the_uncertainty_of_correlated_errors():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.normal(size=60), 10) + 0.1 * rng.normal(size=600)
    X = rng.normal(size=(600, 1))

    def standard_error(**params):
        model = BootstrapRegressor(LinearRegression(), 60, random_state=0, **params)
        return model.fit(X, y).predict([[0]], return_std=True, kind="confidence")[1]

    truth = y.std() / np.sqrt(60)
    assert_allclose(standard_error(resampling="block", block_length=30), truth, 0.3)
    assert standard_error() < 0.5 * truth


def test_residual_resampling_keeps_the_rows_and_draws_new_targets():
    members, y = recorded("residual")
    for member in members:
        assert len(set(member.rows_)) == len(member.rows_) == 96
        assert abs(np.corrcoef(member.y_, y[member.rows_])[0, 1]) < 0.35


@pytest.mark.parametrize("resampling", RESAMPLINGS)
def test_takes_several_outputs(resampling):
    X, y = line(300)
    Y = np.column_stack([y, 100 * y])
    model = BootstrapRegressor(LinearRegression(), 10, resampling, random_state=0)
    interval = bounds(model.fit(X, Y, groups=np.arange(300) // 2), X[:5])
    assert_allclose(interval[:, 1], 100 * interval[:, 0], rtol=1e-3, atol=0.1)


def test_residual_resampling_keeps_counts_whole():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(300, 2))
    network = NeuralRegressor(small_net(), family="poisson")
    model = BootstrapRegressor(network, 5, "residual", random_state=0)
    model.fit(X, rng.poisson(np.exp(1 + X[:, 0])))
    assert_allclose(model.predict(X).mean(), np.exp(1 + X[:, 0]).mean(), rtol=0.1)
    assert (bounds(model, X) % 1 == 0).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"resampling": "wild"}, "resampling must be one of"),
        ({"n_estimators": 1}, "n_estimators"),
        ({"resampling": "block", "block_length": 0}, "block_length"),
        ({"resampling": "block", "block_length": 30}, "at least 2 blocks of 30"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        BootstrapRegressor(LinearRegression(), **params).fit(*line(50))
