"""What every estimator promises about `predict`."""

import logging
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from skpi.metrics import picp
from tests.estimators import NAMES, accepts, bounds, make
from tests.nets import wavy

X, y = wavy(500)
X_new, y_new = wavy(1000, seed=1)
LEVELS = [0.9, 0.5, 0.8]

every_estimator = pytest.mark.parametrize("name", NAMES)


@cache
def fitted(name):
    return make(name).fit(X, y)


def is_tied(name):
    return not hasattr(make(name), "predict_distribution")


@every_estimator
def test_intervals_cover_new_rows(name):
    y_pred, interval = fitted(name).predict(X_new, return_interval=True)
    assert y_pred.shape == (1000,)
    assert interval.shape == (1000, 2)
    assert_allclose(y_pred, fitted(name).predict(X_new), rtol=1e-12)
    assert 0.82 < picp(y_new, interval) < 0.97
    assert fitted(name).score(X_new, y_new) > 0.75


@every_estimator
def test_levels_nest_in_the_order_asked(name):
    if is_tied(name):
        with pytest.raises(ValueError, match="tied to the confidence_level"):
            bounds(fitted(name), X_new, confidence_level=0.8)
        return
    interval = bounds(fitted(name), X_new, confidence_level=LEVELS)
    assert interval.shape == (1000, 2, 3)
    for k, level in enumerate(LEVELS):
        single = bounds(fitted(name), X_new, confidence_level=level)
        assert_allclose(interval[..., k], single, atol=1e-8)
    chain = np.hstack([interval[:, 0, [0, 2, 1]], interval[:, 1, [1, 2, 0]]])
    assert (np.diff(chain) > 0).all()


@every_estimator
def test_distribution_agrees_with_intervals(name):
    model = fitted(name)
    if is_tied(name):
        with pytest.raises(ValueError, match="no standard deviation"):
            model.predict(X_new, return_std=True)
        return
    distribution = model.predict_distribution(X_new[:50])
    y_pred, std = model.predict(X_new[:50], return_std=True)
    lower, upper = bounds(model, X_new[:50]).T
    assert_allclose(distribution.mean(), y_pred)
    assert_allclose(distribution.ppf(0.05), lower, atol=1e-8)
    assert_allclose(distribution.cdf(upper), 0.95, atol=1e-8)
    assert np.isfinite(distribution.logpdf(y_new[:50])).all()
    assert_allclose(
        distribution.sample(4000, random_state=0).std(axis=0), std, rtol=0.12
    )


@every_estimator
def test_band_lies_inside_the_interval_or_names_the_way_to_one(name):
    try:
        band = bounds(fitted(name), X_new, kind="confidence")
    except ValueError as error:
        assert "EnsembleRegressor" in str(error)
        return
    interval = bounds(fitted(name), X_new)
    assert (np.diff(np.c_[interval[:, 0], band, interval[:, 1]]) >= 0).all()
    assert 0 < np.diff(band).mean() < 0.9 * np.diff(interval).mean()


@every_estimator
def test_order_chunks_threads_and_repeats_change_nothing(name):
    model, rows = fitted(name), X_new[:200]
    expected = bounds(model, rows)
    order = np.random.default_rng(0).permutation(200)
    assert_allclose(bounds(model, rows[order]), expected[order], atol=1e-8)
    with ThreadPoolExecutor(4) as pool:
        chunks = pool.map(lambda part: bounds(model, part), np.split(rows, [1, 8, 100]))
    assert_allclose(np.concatenate(list(chunks)), expected, atol=1e-8)
    assert_array_equal(bounds(model, rows), expected)


@every_estimator
def test_refit_is_seeded_and_leaves_global_state_alone(name):
    def state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return (
            torch.get_rng_state().tolist(),
            (numpy_state[1].tolist(), numpy_state[2]),
            torch.get_num_threads(),
            logging.root.level,
        )

    before = state()
    model = make(name, random_state=None).fit(X[:100, :2], 5 * y[:100])
    model.set_params(random_state=0).fit(X, y)
    assert_array_equal(bounds(model, X_new), bounds(fitted(name), X_new))
    assert state() == before


def test_pickles_load_in_a_new_process(tmp_path):
    path = tmp_path / "models.pickle"
    cases = [
        (fitted(name), X_new[:9], bounds(fitted(name), X_new[:9])) for name in NAMES
    ]
    path.write_bytes(pickle.dumps(cases))
    script = (
        "import pickle, sys, numpy\n"
        "for model, X, expected in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    interval = model.predict(X, return_interval=True)[1]\n"
        "    numpy.testing.assert_allclose(interval, expected, atol=1e-10)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


@every_estimator
def test_bounds_limit_intervals_and_samples(name):
    model = make(name, bounds=(-1, 1)).fit(X, np.clip(y, -1, 1))
    assert_array_equal(np.quantile(bounds(model, X_new), [0, 1]), [-1, 1])
    if not is_tied(name):
        samples = model.predict_distribution(X_new).sample(5, random_state=0)
        assert np.abs(samples).max() == 1


@every_estimator
def test_several_outputs_work_or_are_refused(name):
    Y, Y_new = np.c_[y, 1000 * y + 5], np.c_[y_new, 1000 * y_new + 5]
    if not get_tags(make(name)).target_tags.multi_output:
        with pytest.raises(ValueError, match="one output"):
            make(name).fit(X, Y)
        return
    model = make(name).fit(X, Y)
    y_pred, interval = model.predict(
        X_new, return_interval=True, confidence_level=[0.9]
    )
    assert y_pred.shape == (1000, 2)
    assert interval.shape == (1000, 2, 2, 1)
    for output in range(2):
        assert 0.8 < picp(Y_new[:, output], interval[:, output, :, 0]) < 0.98


@every_estimator
@pytest.mark.parametrize("routing", [False, True])
def test_pipeline_passes_keywords_on(name, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(StandardScaler(), make(name)).fit(X[:100], y[:100])
        _, interval = pipeline.predict(
            X_new, return_interval=True, confidence_level=0.9
        )
    assert_array_equal(interval, bounds(pipeline[-1], pipeline[0].transform(X_new)))


@every_estimator
def test_mistakes_are_named(name):
    with pytest.raises(ValueError, match="Did you mean 0.95"):
        make(name, confidence_level=95).fit(X, y)
    with pytest.raises(ValueError, match="kind must be one of"):
        bounds(fitted(name), X_new, kind="band")
    with pytest.raises(ValueError, match="Input y contains NaN"):
        make(name).fit(X, np.r_[y[1:], np.nan])
    for parameter in ("net", "estimator"):
        if accepts(name, parameter):
            with pytest.raises((TypeError, ValueError), match="widht"):
                model = make(name).set_params(**{f"{parameter}__module__widht": 3})
                clone(model).fit(X, y)


@every_estimator
def test_columns_must_match_and_a_failed_refit_loses_nothing(name):
    frame = pd.DataFrame(X[:100], columns=list("abc"))
    model = make(name).fit(frame, y[:100])
    expected = bounds(model, frame)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("cba")])
    with pytest.raises(ValueError):
        model.fit(frame.assign(d=np.inf), y[:100])
    assert_array_equal(bounds(model, frame), expected)


def test_a_low_level_is_probably_alpha():
    with pytest.warns(UserWarning, match="the level, not alpha"):
        bounds(fitted("NeuralRegressor"), X_new, confidence_level=0.05)


def test_large_inputs_are_predicted_in_chunks():
    rows = np.tile(X_new, (20, 1))
    model = fitted("IntervalRegressor")
    assert_allclose(bounds(model, rows)[-1000:], bounds(model, X_new))
    assert_allclose(model.predict_distribution(rows).mean(), model.predict(rows))
