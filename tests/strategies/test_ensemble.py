import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from skpi import EnsembleRegressor
from skpi.metrics import picp
from tests.estimators import bounds
from tests.nets import small_net, wavy

X, y = wavy(400)
X_new, y_new = wavy(2000, seed=1)


def test_members_differ_and_average_to_the_prediction():
    model = EnsembleRegressor(small_net(), random_state=0).fit(X, y)
    each = np.array([member.predict(X_new) for member in model.estimators_])
    assert len(np.unique(each[:, 0])) == 10
    assert_allclose(each.mean(axis=0), model.predict(X_new))
    _, error = model.predict(X_new, return_std=True, kind="confidence")
    assert_allclose(error, np.sqrt(2) * each.std(axis=0, ddof=1))


def test_the_band_of_a_right_model_covers_the_mean():
    coverages = []
    for seed in range(40):
        rows = wavy(100, seed)[0]
        target = rows[:, 0] + np.random.default_rng([1, seed]).normal(size=100)
        model = EnsembleRegressor(LinearRegression(), random_state=seed).fit(
            rows, target
        )
        coverages.append(
            picp(X_new[:200, 0], bounds(model, X_new[:200], kind="confidence"))
        )
    assert 0.85 < np.mean(coverages) < 0.96


def test_the_band_shrinks_with_rows_and_grows_away_from_them():
    def width(model, rows):
        return np.diff(bounds(model, rows, kind="confidence")).mean()

    few, many = (
        EnsembleRegressor(small_net(), random_state=0).fit(*wavy(n))
        for n in (100, 3000)
    )
    assert width(many, X_new) < 0.7 * width(few, X_new)
    assert width(many, X_new + 4) > 2 * width(many, X_new)


def test_out_of_bag_rows_are_unseen_by_those_who_predict_them():
    model = EnsembleRegressor(DecisionTreeRegressor(), 20, random_state=0).fit(X, y)
    errors = y[model.oob_rows_] - model.oob_distribution_.mean()
    assert len(errors) == 400
    assert errors.std() > 0.3
    assert 0.86 < picp(y_new, bounds(model, X_new)) < 0.95


def test_a_pipeline_inside_gets_the_raw_frame():
    frame = pd.DataFrame(X, columns=list("abc")).assign(c=list("xy") * 200)
    encoder = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = EnsembleRegressor(make_pipeline(encoder, small_net()), 2, random_state=0)
    assert model.fit(frame, y, sample_weight=np.ones(400)).score(frame, y) > 0.8
