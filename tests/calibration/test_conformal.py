import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skpi import (
    ConformalRegressor,
    EnsembleRegressor,
    NeuralRegressor,
    QuantileNetRegressor,
)
from skpi.calibration._rank import conformal_rank
from skpi.metrics import mpiw, picp
from tests.estimators import bounds
from tests.nets import small_net, wavy

X, y = wavy(600)
X_cal, y_cal = wavy(333, seed=2)
X_new, y_new = wavy(3000, seed=1)
ZERO = FrozenEstimator(DummyRegressor(strategy="constant", constant=0).fit(X, y))


def test_the_rank_is_exact():
    rng = np.random.default_rng(0)
    for n, per_mille in zip(
        rng.integers(1, 400, 3000), rng.integers(1, 1000, 3000), strict=True
    ):
        level = Fraction(int(per_mille), 1000)
        assert conformal_rank(n, per_mille / 1000) == math.ceil((int(n) + 1) * level)


@pytest.mark.parametrize(("n", "level"), [(9, 0.9), (19, 0.95), (99, 0.99)])
def test_the_fewest_rows_give_the_largest_score(n, level):
    model = ConformalRegressor(ZERO, confidence_level=level)
    model.fit(X[:n], np.arange(1, n + 1))
    assert_array_equal(bounds(model, X[:1]), [[-n, n]])
    with pytest.raises(ValueError, match="needs at least 999 calibration rows"):
        bounds(model, X[:1], confidence_level=0.999)
    with pytest.raises(ValueError, match=f"needs at least {n} calibration rows"):
        model.fit(X[: n - 1], np.arange(1, n))


def test_too_few_rows_are_noticed_before_training():
    with pytest.raises(ValueError, match="needs at least 9"):
        ConformalRegressor(small_net(module=None)).fit(X[:30], y[:30])


def test_split_conformal_equals_mapie():
    model = LinearRegression().fit(X, y)
    theirs = SplitConformalRegressor(model, [0.8, 0.95]).conformalize(X_cal, y_cal)
    ours = ConformalRegressor(FrozenEstimator(model)).fit(X_cal, y_cal)
    model_bounds = bounds(ours, X_new, confidence_level=[0.8, 0.95])
    assert_allclose(model_bounds, theirs.predict_interval(X_new)[1])


class OneQuantile(RegressorMixin, BaseEstimator):
    def __init__(self, model, q):
        self.model, self.q = model, q

    def fit(self, X, y):
        self.n_features_in_ = 3
        return self

    def predict(self, X):
        return self.model.predict_distribution(X).ppf(self.q)


def test_cqr_equals_mapie():
    model = QuantileNetRegressor(small_net(), random_state=0).fit(X, y)
    parts = [OneQuantile(model, q).fit(X, y) for q in (0.05, 0.95, 0.5)]
    theirs = ConformalizedQuantileRegressor(parts, 0.9, prefit=True)
    theirs.conformalize(X_cal, y_cal)
    ours = ConformalRegressor(FrozenEstimator(model), conformity_score="cqr")
    expected = theirs.predict_interval(X_new, symmetric_correction=True)[1][..., 0]
    assert_allclose(bounds(ours.fit(X_cal, y_cal), X_new), expected)


def test_a_negative_correction_keeps_bounds_ordered_and_nested():
    noisy = wavy(600, noise=3)[1] * (X[:, 2] > 0)
    model = QuantileNetRegressor(small_net(), random_state=0).fit(X, noisy)
    calibrated = ConformalRegressor(FrozenEstimator(model), conformity_score="cqr")
    loud = X_cal[X_cal[:, 2] > 1]
    calibrated.fit(loud, model.predict(loud))
    interval = bounds(calibrated, X_new, confidence_level=[0.5, 0.8, 0.95])
    assert calibrated.conformity_scores_.max() < 0
    assert (np.diff(np.hstack([interval[:, 0, ::-1], interval[:, 1]])) >= 0).all()


@pytest.mark.parametrize("score", ["absolute", "normalized", "cqr", "distributional"])
def test_mean_coverage_is_that_of_the_rank(score):
    frozen = FrozenEstimator(BayesianRidge().fit(X, y))
    model = ConformalRegressor(frozen, conformity_score=score)
    coverages = [
        picp(y_new[:600], bounds(model.fit(*wavy(19, seed)), X_new[:600]))
        for seed in range(10, 130)
    ]
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    ("estimator", "score"),
    [
        (LinearRegression(), "absolute"),
        (BayesianRidge(), "normalized"),
        (QuantileNetRegressor(small_net()), "distributional"),
    ],
)
def test_the_score_follows_what_is_inside(estimator, score):
    assert ConformalRegressor(estimator).fit(X, y).conformity_score_ == score


def test_overdispersed_counts_are_covered_with_whole_numbers():
    rng = np.random.default_rng(0)
    counts = rng.poisson(
        300 * np.exp(0.3 * np.r_[X, X_new][:, 0]) * rng.gamma(4, 0.25, 3600)
    )
    network = NeuralRegressor(small_net(), family="poisson")
    with pytest.warns(UserWarning, match="vary more than the poisson"):
        model = ConformalRegressor(network, cv=0.5, random_state=0).fit(X, counts[:600])
    interval = bounds(model, X_new)
    assert 0.86 < picp(counts[600:], interval) < 0.94
    samples = model.predict_distribution(X_new).sample(2, random_state=0)
    assert not (interval % 1).any() and not (samples % 1).any() and samples.min() >= 0


@pytest.mark.parametrize("cv", [0.3, 5, KFold(5, shuffle=True)])
def test_a_model_that_memorises_still_covers(cv):
    model = ConformalRegressor(KNeighborsRegressor(1), cv).fit(
        X_new[:2000], y_new[:2000]
    )
    assert 0.83 < picp(y_new[2000:], bounds(model, X_new[2000:])) < 0.97


@pytest.mark.parametrize(
    "cv", [0.4, 5, KFold(5), KFold(5, shuffle=True), GroupKFold(5)]
)
def test_groups_stay_together_whatever_cv_is(cv):
    groups = np.tile(np.arange(300), 3)
    rows = X[groups] + np.random.default_rng(0).normal(0, 1e-6, (900, 3))
    model = ConformalRegressor(KNeighborsRegressor(1), cv, random_state=0)
    assert picp(y_new, bounds(model.fit(rows, y[groups], groups=groups), X_new)) > 0.83


def test_groups_that_err_alike_count_as_fewer_rows():
    def draw(n_groups, rng):
        groups = np.repeat(np.arange(n_groups), 30)
        return groups, rng.normal(size=n_groups)[groups] + rng.normal(
            0, 0.3, len(groups)
        )

    rng, coverages = np.random.default_rng(0), []
    model = ConformalRegressor(ZERO, confidence_level=0.8)
    for _ in range(100):
        groups, target = draw(12, rng)
        model.fit(X[:360], target, groups=groups)
        coverages.append(picp(draw(100, rng)[1], bounds(model, X_new)))
    assert 0.8 < np.mean(coverages) < 0.92
    with pytest.warns(UserWarning, match="3 held-out group"):
        model.fit(X[:90], np.repeat([1, 2, -2], 30), groups=groups[:90])


def test_widths_survive_a_target_transform():
    network = NeuralRegressor(small_net())
    logged = TransformedTargetRegressor(network, func=np.log, inverse_func=np.exp)
    model = ConformalRegressor(logged, random_state=0).fit(X, np.exp(y))
    high = X_new[:, 1] > 1
    assert picp(np.exp(y_new[high]), bounds(model, X_new[high])) > 0.84


def test_bounds_that_outcomes_contradict():
    model = ConformalRegressor(ZERO, bounds="auto").fit(X, np.abs(y))
    assert bounds(model, X).min() == 0
    assert bounds(model.update(X, y), X).min() < 0
    with pytest.warns(UserWarning, match="outside bounds"):
        model.set_params(bounds=(0, None)).fit(X, y)


def test_selection_inside_does_not_leak():
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(1200, 1500)), rng.normal(size=1200)
    pipeline = make_pipeline(SelectKBest(f_regression, k=40), LinearRegression())
    model = ConformalRegressor(pipeline, 5, random_state=0).fit(rows[:200], noise[:200])
    assert picp(noise[200:], bounds(model, rows[200:])) > 0.86


def test_out_of_bag_calibration_uses_all_rows_and_keeps_the_band():
    ensemble = EnsembleRegressor(small_net(), random_state=0)
    model = ConformalRegressor(ensemble, "oob").fit(X, y)
    assert len(model.conformity_scores_) == 600
    assert 0.87 < picp(y_new, bounds(model, X_new)) < 0.94
    band = bounds(model.estimator_, X_new, kind="confidence")
    assert_allclose(bounds(model, X_new, kind="confidence"), band)
    with pytest.raises(ValueError, match="EnsembleRegressor or a BootstrapRegressor"):
        ConformalRegressor(LinearRegression(), "oob").fit(X, y)


def test_a_frozen_model_is_copied_and_never_cross_fitted():
    inner = LinearRegression().fit(X, y)
    model = ConformalRegressor(FrozenEstimator(inner)).fit(X_cal, y_cal)
    expected = bounds(model, X_new)
    inner.fit(X, -y)
    assert_array_equal(bounds(model, X_new), expected)
    with pytest.raises(ValueError, match="frozen model cannot be refitted"):
        model.set_params(cv=5).fit(X_cal, y_cal)


def test_each_group_is_calibrated_apart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": rng.choice(["calm", "wild"], 4000, p=[0.8, 0.2])})
    target = rng.normal(size=4000) * np.where(frame.site == "wild", 10, 1)
    model = ConformalRegressor(DummyRegressor(), 0.75, group_by="site", random_state=0)
    model.fit(frame[:2000], target[:2000])
    for _, rows in frame[2000:].groupby("site"):
        assert 0.85 < picp(target[rows.index], bounds(model, rows)) < 0.95
    with pytest.raises(ValueError, match="'new' was not seen"):
        bounds(model, pd.DataFrame({"site": ["new"]}))
    with pytest.raises(ValueError, match="rows in group 'wild'"):
        model.fit(frame[:25], target[:25])


def test_outputs_are_covered_jointly_each_on_its_scale():
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(3000, 3)) * [1, 10, 1000]
    model = ConformalRegressor(LinearRegression(), 0.6, joint=True, random_state=0)
    interval = bounds(model.fit(X_new[:1500], Y[:1500]), X_new[1500:])
    covered = (interval[..., 0] <= Y[1500:]) & (Y[1500:] <= interval[..., 1])
    assert covered.all(axis=1).mean() == pytest.approx(0.9, abs=0.03)
    assert covered.mean(axis=0) == pytest.approx(0.9 ** (1 / 3), abs=0.02)


def test_update_adds_scores_and_the_window_forgets():
    model = ConformalRegressor(ZERO).fit(X[:9], np.arange(1, 10))
    assert_array_equal(
        bounds(model.update(X[:10], np.arange(10, 20)), X[:1]), [[-18, 18]]
    )
    model.set_params(window=9).update(X[:9], np.arange(1, 10) / 10)
    assert_array_equal(bounds(model, X[:1]), [[-0.9, 0.9]])


def test_an_adaptive_level_tracks_drift():
    drifting = np.random.default_rng(0).normal(size=1500) * np.linspace(1, 6, 1500)

    def online_coverage(**options):
        model = ConformalRegressor(ZERO, **options).fit(X_new[:200], drifting[:200])
        intervals = []
        for rows in np.split(np.arange(200, 1500), 130):
            intervals.append(bounds(model, X_new[rows]))
            model.update(X_new[rows], drifting[rows])
        return picp(drifting[200:], np.concatenate(intervals))

    assert online_coverage() < 0.8
    assert online_coverage(window=300, adaptation_rate=0.01) == pytest.approx(
        0.9, abs=0.015
    )


def test_weights_move_the_margin():
    scores = np.r_[np.linspace(0, 1, 300), np.linspace(9, 10, 300)]
    model = ConformalRegressor(ZERO).fit(X, scores, np.where(scores > 5, 0.01, 1))
    assert mpiw(y, bounds(model, X)) == pytest.approx(2 * 0.91, abs=0.02)
