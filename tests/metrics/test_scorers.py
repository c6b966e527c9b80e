import pickle

import numpy as np
import pytest
import sklearn
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    cross_validate,
    validation_curve,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skpi import ConformalRegressor, NeuralRegressor, metrics, predict_interval
from skpi.metrics import NarrowestCovering, interval_scorer
from tests.nets import small_net, wavy

X, y = wavy(600)
MODEL = ConformalRegressor(Ridge(), confidence_level=0.8, random_state=0)
PIPELINE = Pipeline([("scale", StandardScaler()), ("model", MODEL)])
bare_and_in_a_pipeline = pytest.mark.parametrize(
    ("model", "alpha"),
    [(MODEL, "estimator__alpha"), (PIPELINE, "model__estimator__alpha")],
)


def test_scores_are_the_metrics_at_the_estimators_level():
    model = sklearn.clone(PIPELINE).fit(X, y)
    interval = predict_interval(model, X)[1]
    scores = interval_scorer(["picp", "interval_score", "crps"])(model, X, y)
    assert scores["picp"] == metrics.picp(y, interval)
    assert scores["interval_score"] == -metrics.interval_score(y, interval, 0.8)
    assert -0.4 < scores["crps"] < -0.15
    assert interval_scorer("picp", 0.5)(model, X, y) == pytest.approx(0.5, abs=0.1)
    with pytest.raises(ValueError, match="metric must be one of"):
        interval_scorer("coverage")


@bare_and_in_a_pipeline
@pytest.mark.parametrize(
    ("search", "options"),
    [
        (GridSearchCV, {}),
        (RandomizedSearchCV, {"n_iter": 2}),
        (HalvingGridSearchCV, {"min_resources": 200}),
        (HalvingRandomSearchCV, {"min_resources": 200, "n_candidates": 2}),
    ],
)
def test_searches_pick_the_better_model(model, alpha, search, options):
    grid = {alpha: [1e6, 1]}
    fitted = search(model, grid, scoring=interval_scorer(), n_jobs=2, **options).fit(
        X, y
    )
    assert fitted.best_params_ == {alpha: 1}


@bare_and_in_a_pipeline
def test_cross_validation_and_curves(model, alpha):
    scoring = interval_scorer(["picp", "pinaw"])
    result = cross_validate(model, X, y, scoring=scoring, n_jobs=2)
    assert result["test_picp"].mean() == pytest.approx(0.8, abs=0.06)
    _, widths = validation_curve(
        model,
        X,
        y,
        param_name=alpha,
        param_range=[1, 1e6],
        scoring=interval_scorer("mpiw"),
        n_jobs=2,
    )
    assert (widths[0] > widths[1]).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("as_dict", [False, True])
def test_weights_reach_the_scorer(routing, as_dict):
    ruined = y + 100 * (np.arange(600) % 2)
    scoring = (
        {"picp": interval_scorer("picp")} if as_dict else interval_scorer(["picp"])
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(MODEL, {"cv": [0.5]}, scoring=scoring, refit=False)
        search.fit(X, ruined, sample_weight=1.0 * (ruined < 50))
    assert search.cv_results_["mean_test_picp"][0] > 0.7


def test_a_search_over_a_net_refits_by_rule_and_pickles():
    search = GridSearchCV(
        NeuralRegressor(small_net(), random_state=0),
        {"confidence_level": [0.99, 0.9, 0.6], "net__module__width": [8]},
        scoring=interval_scorer(["picp", "mpiw"]),
        refit=NarrowestCovering(0.9),
        n_jobs=2,
    ).fit(X, y)
    assert search.best_params_["confidence_level"] == 0.9
    assert predict_interval(pickle.loads(pickle.dumps(search)), X)[1].shape == (600, 2)


def test_the_rule_allows_for_chance_and_warns_if_none_covers():
    results = {
        "mean_test_picp": [0.895, 0.95, np.nan],
        "mean_test_mpiw": [-1, -2, np.nan],
    }
    assert NarrowestCovering()(results) == 0
    assert NarrowestCovering(tolerance=0)(results) == 1
    with pytest.warns(UserWarning, match="No candidate covers"):
        assert NarrowestCovering(0.99)(results) == 1
