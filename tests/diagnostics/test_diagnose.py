import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from skpi import ConformalRegressor, JackknifePlusRegressor, NeuralRegressor
from skpi.diagnostics import diagnose, group_coverage_test
from tests.diagnostics import scenarios
from tests.diagnostics.scenarios import conformal, even_noise, linear
from tests.nets import small_net, wavy

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reports(scenario, n_runs, **params):
    for seed in range(n_runs):
        yield diagnose(*scenario(np.random.default_rng(seed), **params))


@pytest.mark.parametrize("scenario", scenarios.SOUND)
def test_sound_models_seldom_raise_an_alarm(scenario):
    assert sum(report.passed is False for report in reports(scenario, 40)) <= 2


@pytest.mark.parametrize("scenario", scenarios.SOUND)
def test_trivial_faults_raise_no_alarm_however_many_the_rows(scenario):
    assert all(report.passed for report in reports(scenario, 2, n_rows=100_000))


@pytest.mark.parametrize(("scenario", "aspect"), scenarios.ASPECT_OF_FAULT.items())
def test_planted_faults_are_caught_and_named(scenario, aspect):
    causes = [report.cause for report in reports(scenario, 20)]
    assert sum(cause is not None and cause.aspect == aspect for cause in causes) >= 18


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (scenarios.memorised_rows, "over-adapted"),
        (scenarios.missed_curve, "under-adapted"),
        (scenarios.no_signal, "no better than a constant"),
        (scenarios.drifting_mean, "data drift"),
        (scenarios.noisy_category, "under-covered"),
        (scenarios.wrong_slope, "systematic error"),
        (scenarios.doubled_noise, "too narrow"),
    ],
)
def test_the_report_opens_with_the_cause(scenario, words, rng):
    opening = str(diagnose(*scenario(rng))).split("\n\n")[0]
    assert words in " ".join(opening.split())


def test_the_bad_subgroup_is_named(rng):
    report = diagnose(*scenarios.noisy_category(rng))
    assert "Where shop is d," in report["group_coverage"].finding


def test_a_sound_net_passes_and_an_overfitted_one_does_not():
    train, new = wavy(300, seed=0, noise=0.5), wavy(1000, seed=1, noise=0.5)
    seen = {"X_train": train[0], "y_train": train[1]}
    sound = NeuralRegressor(small_net(), random_state=0).fit(*train)
    assert diagnose(sound, *new, **seen).passed

    module = nn.Sequential(
        nn.Linear(3, 96), nn.ReLU(), nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 1)
    )
    net = small_net(module, lr=0.01, max_epochs=300, callbacks=[], train_split=None)
    overfitted = ConformalRegressor(net, random_state=0).fit(*train)
    assert diagnose(overfitted, *new).cause.name == "over_adaptation"
    assert diagnose(overfitted, *new, **seen)["generalization"].passed is False


def test_noisier_rows_are_not_taken_for_overfitting(rng):
    X, y = linear(rng, 1000)
    report = diagnose(conformal(X, y), *linear(rng, 1000, 5), X_train=X, y_train=y)
    assert report.cause.name == "coverage"
    assert "noisier rows" in " ".join(report.notes)


def test_the_frame_has_a_row_for_each_check(rng):
    report = diagnose(*scenarios.doubled_noise(rng))
    frame = pickle.loads(pickle.dumps(report)).to_frame()
    assert list(frame) == ["aspect", "check", "statistic", "p_value", "passed"]
    assert list(frame["aspect"].unique()) == ["quality", "reliability", "correctness"]
    assert (frame["passed"] == (frame["p_value"] >= 0.05)).all()
    assert set(frame["check"][~frame["passed"]]) == {"coverage", "pit"}


@pytest.mark.parametrize("n_rows", [1, 2, 5, 25])
def test_too_few_rows_never_pass(n_rows, rng):
    report = diagnose(*even_noise(rng, n_rows))
    assert report.passed is None
    assert report.to_frame()["passed"].isna().all()
    assert "not enough data" in str(report)


def test_a_few_rows_can_still_fail(rng):
    model, X, y = even_noise(rng, 15)
    assert diagnose(model, X, y + 100)["coverage"].passed is False


def test_rows_sorted_by_y_are_not_taken_for_drift(rng):
    model, X, y = even_noise(rng)
    report = diagnose(model, X[y.argsort()], np.sort(y))
    assert report.passed
    assert "sorted by y" in str(report)


def test_groups_keep_shared_errors_from_raising_an_alarm(rng):
    model, X, _ = even_noise(rng)
    groups = np.arange(1000) // 50
    y = model.predict(X) + 0.9 * rng.normal(size=20)[groups] + rng.normal(0, 0.4, 1000)
    assert diagnose(model, X, y).passed is False
    assert diagnose(model, X, y, groups=groups).passed is not False


def test_a_raw_frame_goes_through_a_search_over_a_pipeline(rng):
    X, y = linear(rng, 2000)
    frame = pd.DataFrame(X, columns=list("pqrs")).assign(
        s=np.where(rng.random(2000) < 0.2, np.nan, X[:, 3]),
        town=rng.choice(np.array(["a", "b", None]), 2000),
        text=[f"note {row}" for row in range(2000)],
        day=pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(X[:, 3].round(1), "D"),
        flag=pd.array(rng.choice([True, False, None], 2000), "boolean"),
        size=pd.Categorical(rng.choice(["small", "large"], 2000)),
        empty=np.nan,
    )
    pipeline = make_pipeline(
        make_column_transformer((SimpleImputer(), list("pqrs"))),
        ConformalRegressor(Ridge(), random_state=0),
    )
    grid = {"conformalregressor__estimator__alpha": [0.1, 1]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(frame[:1000], y[:1000])
    frame, y = frame[1000:], y[1000:]
    assert diagnose(search, frame, y)["pit"].passed
    assert diagnose(search, frame, y).passed
    y = y + frame["s"].isna() * rng.normal(0, 3, 1000)
    assert "s is missing" in diagnose(search, frame, y).cause.finding


@pytest.mark.parametrize("convert", [sparse.csr_array, np.ndarray.tolist, pl.DataFrame])
def test_containers_give_the_same_report(convert, rng):
    train, (X, y) = linear(rng, 500), linear(rng, 500)
    expected = diagnose(conformal(*train), X, y).to_frame()
    found = diagnose(conformal(convert(train[0]), train[1]), convert(X), list(y))
    pd.testing.assert_frame_equal(found.to_frame(), expected, atol=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_units_of_y_do_not_matter(scale, shift, rng):
    (X_train, y_train), (X, y) = linear(rng, 500), linear(rng, 500, noise=1.4)
    plain = diagnose(conformal(X_train, y_train), X, y).to_frame()
    moved = diagnose(conformal(X_train, scale * y_train + shift), X, scale * y + shift)
    assert list(moved.to_frame()["passed"]) == list(plain["passed"])


@pytest.mark.parametrize(
    "estimator",
    [
        JackknifePlusRegressor(LinearRegression(), random_state=0),
        TransformedTargetRegressor(
            ConformalRegressor(LinearRegression(), random_state=0),
            transformer=StandardScaler(),
        ),
    ],
)
def test_estimators_without_a_distribution_skip_only_the_pit(estimator, rng):
    report = diagnose(estimator.fit(*linear(rng, 500)), *linear(rng, 1000))
    assert report.passed
    assert "pit" not in set(report.to_frame()["check"])


@pytest.mark.parametrize("joint", [False, True])
def test_each_output_is_tested_apart(joint, rng):
    X, y = linear(rng, 2000)
    y = np.column_stack([y, X[:, 0] + rng.normal(size=2000)])
    model = ConformalRegressor(LinearRegression(), joint=joint, random_state=0)
    seen = {"X_train": X[:1000], "y_train": y[:1000]}
    model.fit(*seen.values())
    assert diagnose(model, X[1000:], y[1000:], **seen).passed
    assert (
        diagnose(model, X[1000:], y[1000:] + np.array([0, 1])).cause.name == "bias[1]"
    )


def test_a_constant_model_is_called_under_adapted(rng):
    model = conformal(*linear(rng, 500), DummyRegressor())
    assert diagnose(model, *linear(rng, 1000)).cause.name == "skill"


def test_exact_and_constant_targets_raise_no_alarm(rng):
    X, y = linear(rng, 1000, noise=0)
    for target in (y, np.full(1000, 3.0)):
        model = conformal(X[:500], target[:500])
        assert diagnose(model, X[500:], target[500:]).passed is not False


def test_training_rows_passed_as_new_ones_are_noticed(rng):
    X, y = linear(rng, 1000)
    report = diagnose(conformal(X, y, KNeighborsRegressor(1)), X, y)
    assert "new to the model" in report["coverage"].advice
    assert report["pit"].passed is False


def test_refit_adds_the_noise_test(rng):
    assert diagnose(*even_noise(rng), refit=True, random_state=0)["added_noise"].passed


def test_bad_arguments_are_named(rng):
    model, X, y = even_noise(rng, 50)
    with pytest.raises(ValueError, match="needs rows X and y"):
        diagnose(model)
    with pytest.raises(ValueError, match="both X_train and y_train"):
        diagnose(model, X, y, X_train=X)
    with pytest.raises(ValueError, match="one confidence_level"):
        diagnose(model, X, y, confidence_level=[0.8, 0.9])
    with pytest.raises(ValueError, match="NaN"):
        diagnose(model, X, y * np.nan)
    with pytest.raises(TypeError, match="does not predict intervals"):
        diagnose(Ridge().fit(X, y), X, y)


def test_dates_written_as_text_are_cut_into_ranges():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(1000), "D")
    y = rng.normal(size=1000) * np.where(days > "2026-01-01", 3, 1)
    interval = np.tile([-1.645, 1.645], (1000, 1))
    as_dates, as_text = (
        group_coverage_test(y, interval, pd.DataFrame({"day": column}))
        for column in (days, days.strftime("%Y-%m-%d"))
    )
    assert as_text.passed is False
    assert as_text == as_dates
