"""IntervalRegressor as it comes, on the built-in net."""

import datetime
import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.model_selection import GridSearchCV
from torch import nn

from skpi import IntervalRegressor
from skpi.encoding import TableEncoder
from skpi.inputs import Sample
from skpi.metrics import interval_score, interval_scorer, mpiw, picp
from tests.estimators import bounds
from tests.nets import small_net, wavy, wavy_mean


def shop_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.integers(400, size=n_rows), "D"
    )
    frame = pd.DataFrame(
        {
            "price": np.where(
                rng.random(n_rows) < 0.1, np.nan, rng.integers(1, 9, n_rows)
            ),
            "colour": rng.choice(["red", "blue", None], n_rows),
            "shop": [f"s{code}" for code in rng.integers(40, size=n_rows)],
            "day": day,
        }
    )
    effects = 2 * np.sin(frame.shop.str[1:].astype(int)) + 3 * (day.day_of_week >= 5)
    mean = frame.price.fillna(12) / 2 + 2 * (frame.colour == "red") + effects
    return frame, (mean + rng.normal(0, 0.5, n_rows)).to_numpy()


def encode(frame, y, new=None):
    encoder = TableEncoder()
    encoder.fit_transform(Sample.check(frame, y), np.random.default_rng(0))
    return encoder.transform(frame if new is None else new)


def test_a_raw_table_is_learned_and_unseen_categories_pass():
    model = IntervalRegressor(n_estimators=5, random_state=0).fit(*shop_table(1500))
    frame, y = shop_table(1500, seed=1)
    interval = bounds(model, frame)
    assert 0.87 < picp(y, interval) < 0.96
    assert mpiw(y, interval) < 1.6 * 2 * 1.645 * 0.5
    assert_allclose(bounds(model, frame[3:4]), interval[3:4])
    assert np.isfinite(bounds(model, frame.assign(colour="green", shop="new"))).all()


FORMS = {
    "csv": lambda f: pd.read_csv(io.StringIO(f.to_csv(index=False))),
    "all text": lambda f: f.astype("string").fillna(" "),
    "categories": lambda f: f.astype({"colour": "category", "shop": "category"}),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "objects": lambda f: f.to_numpy(dtype=object),
    "dates": lambda f: f.assign(day=f.day.dt.date),
    "periods": lambda f: f.assign(day=f.day.dt.to_period("D")),
    "zoned": lambda f: f.assign(
        day=f.day.dt.tz_localize(datetime.timezone(datetime.timedelta(hours=2)))
    ),
    "padded": lambda f: f.assign(colour=f.colour + " "),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_is_encoded_alike(form):
    frame, y = shop_table(300)
    assert_array_equal(encode(FORMS[form](frame), y), encode(frame, y))


def test_stray_text_is_kept_beside_numbers_but_is_not_guessed_at_later():
    frame = pd.DataFrame({"rooms": ["1", "2", "3", "4+"] * 5})
    encoded = encode(frame, np.arange(20))
    assert encoded[:3, 0].tolist() == [1, 2, 3]
    assert len(np.unique(encoded, axis=0)) == 4
    with pytest.raises(ValueError, match="Column 'rooms'.*'many'"):
        encode(
            pd.DataFrame({"rooms": [1, 2]}), [1, 2], pd.DataFrame({"rooms": ["many"]})
        )


def test_text_that_never_repeats_is_reported_and_takes_little_memory():
    frame = pd.DataFrame({"note": [f"{i % 28 + 1}/{i}/2024" for i in range(20_000)]})
    tracemalloc.start()
    with pytest.warns(UserWarning, match="Column 'note'.*to_datetime"):
        encode(frame, np.arange(20_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_noise_that_grows_is_covered_in_each_third_and_nearly_as_the_truth_does():
    X = wavy(9000)[0]
    scale = 0.25 * (X[:, 2] + 2.2)
    y = wavy_mean(X) + scale * np.random.default_rng(1).normal(size=9000)
    interval = bounds(IntervalRegressor(random_state=0).fit(X[:2000], y[:2000]), X)
    for third in np.array_split(2000 + np.argsort(X[2000:, 2]), 3):
        assert 0.86 < picp(y[third], interval[third]) < 0.94
    truth = wavy_mean(X)[:, None] + 1.645 * scale[:, None] * [-1, 1]
    assert interval_score(y[2000:], interval[2000:]) < 1.1 * interval_score(
        y[2000:], truth[2000:]
    )


def test_mean_coverage_over_small_samples():
    coverages = []
    for seed in range(8):
        X, y = wavy(1200, seed)
        model = IntervalRegressor(random_state=seed).fit(X[:200], y[:200])
        coverages.append(picp(y[200:], bounds(model, X[200:])))
    assert 0.88 < np.mean(coverages) < 0.94


def test_intervals_widen_in_a_gap_and_with_distance():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-3, -1, 200), rng.uniform(1, 3, 200)]
    y = np.sin(2 * x) + rng.normal(0, 0.1, 400)
    model = IntervalRegressor(random_state=0).fit(x[:, None], y)
    inside, gap, near, far = np.diff(bounds(model, [[2], [0], [4], [8]]))[:, 0]
    assert gap > 1.5 * inside
    assert far > near > 1.2 * inside


@pytest.mark.parametrize("kind", ["outliers", "two modes", "zeros"])
def test_awkward_noise_is_covered(kind):
    X, y = wavy(3800)
    rng = np.random.default_rng(1)
    y, widest = {
        "outliers": (y + 1e4 * (rng.random(3800) < 0.01), 1.3),
        "two modes": (y + rng.choice([-2, 2], 3800), 5.5),
        "zeros": (np.maximum(y - 0.5, 0), 0.6),
    }[kind]
    model = IntervalRegressor(random_state=0).fit(X[:800], y[:800])
    interval = bounds(model, X[800:])
    assert picp(y[800:], interval) > 0.875
    assert mpiw(y[800:], interval) < widest
    assert (interval.min() == 0) == (kind == "zeros")


@pytest.mark.parametrize("n_seen", [0, 1])
def test_cases_that_training_barely_saw_are_still_covered(n_seen):
    X, y = wavy(1500)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=list("xyz") * 500)
    frame.loc[frame.index < n_seen, ["b", "kind"]] = np.nan, "typo"
    y = y + 2 * np.resize([-1, 0, 1], 1500)
    model = IntervalRegressor(n_estimators=5, random_state=0).fit(frame[:600], y[:600])
    for unknown in ({"b": np.nan}, {"kind": "new"}):
        assert picp(y[600:], bounds(model, frame[600:].assign(**unknown))) > 0.85


def test_a_few_wild_codes_do_not_flatten_a_column():
    frame, y = shop_table(300)
    frame["day"] = frame.day.dt.strftime("%Y-%m-%d")
    frame.loc[:2, ["price", "day"]] = 99999999, "9999-12-31"
    price = encode(frame, y)[:, 0]
    assert price[3:].std() > 0.2 * price.std()
    assert price[:3].min() > price[3:].max()


def test_the_knobs_need_no_nested_names_and_update_recalibrates():
    X, y = wavy(300)
    grid = {"width": [8], "depth": [1], "learning_rate": [1e-6, 0.03]}
    model = IntervalRegressor(n_estimators=5, max_steps=100, random_state=0)
    search = GridSearchCV(model, grid, scoring=interval_scorer(), cv=2).fit(X, y)
    assert search.best_params_["learning_rate"] == 0.03
    model = search.best_estimator_
    before = mpiw(y, bounds(model, X))
    assert mpiw(y, bounds(model.update(*wavy(300, 1, noise=2)), X)) > 2 * before


def test_the_number_of_threads_does_not_change_the_result():
    X, y = wavy(2500)
    model = IntervalRegressor(max_steps=100, random_state=0)
    expected = bounds(model.fit(X, y), X)
    torch.set_num_threads(2)
    try:
        assert_allclose(bounds(model.fit(X, y), X), expected, atol=1e-4)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_repeated_measurements_do_not_leak_into_the_calibration():
    X, y = wavy(1200)
    rows = np.repeat(np.arange(200), 5)
    measured = y[rows] + np.random.default_rng(1).normal(0, 0.05, 1000)
    model = IntervalRegressor(n_estimators=5, random_state=0).fit(X[rows], measured)
    assert picp(y[200:], bounds(model, X[200:])) > 0.85


def test_the_point_prediction_of_rare_amounts_is_their_mean():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 5, (3000, 3))
    chance = 0.04 + 0.03 * X[:, 0]
    y = (rng.random(3000) < chance) * rng.lognormal(5, 1, 3000)
    model = IntervalRegressor(n_estimators=5, random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.2)


def test_counts_get_whole_samples_and_their_probabilities():
    X = wavy(3000)[0]
    truth = stats.poisson(np.exp(0.4 * X[:, 0]))
    y = truth.rvs(random_state=0)
    model = IntervalRegressor(n_estimators=5, random_state=0).fit(X, y)
    predicted = model.predict_distribution(X)
    for count in range(4):
        assert np.abs(predicted.cdf(count) - truth.cdf(count)).mean() < 0.06
    assert not (predicted.sample(3, random_state=0) % 1).any()
    assert_allclose(predicted.interval(0.9), bounds(model, X))


def test_codes_with_leading_zeros_match_the_numbers_that_a_csv_makes_of_them():
    frame = pd.DataFrame({"area": pd.Categorical(["01", "02", "2A"] * 5)})
    expected = encode(frame, np.arange(15))[:2]
    assert_array_equal(
        encode(frame, np.arange(15), frame[:2].astype(str).astype(int)), expected
    )


@pytest.mark.parametrize("form", ["{}.5%", "${},000", "03/{}/2024"])
def test_formatted_values_are_reported_even_if_they_repeat(form):
    frame = pd.DataFrame({"cost": [form.format(1 + i % 28) for i in range(500)]})
    with pytest.warns(UserWarning, match="Column 'cost'.*looks like numbers or dates"):
        encode(frame, np.arange(500))


def test_a_row_number_is_ignored_unless_the_target_follows_it():
    X, y = wavy(400)
    table = np.c_[np.arange(400), X]
    assert not encode(table, y, table + 1000)[:, 0].any()
    for pattern in (table[:, 0] / 200, np.sin(table[:, 0] / 5)):
        assert_array_equal(encode(table, y + pattern), table)


def test_sparse_rows_widen_beyond_the_data_as_dense_ones_do():
    X, y = wavy(200)
    model = IntervalRegressor(n_estimators=2, max_steps=50, random_state=0)
    expected = bounds(model.fit(X, y), 5 * X)
    model.fit(sparse.csr_array(X), y)
    assert_allclose(bounds(model, sparse.csr_array(5 * X)), expected)


def test_rare_large_ids_reach_an_embedding_unchanged():
    ids = np.r_[np.arange(297) % 20, 999, 999, 999][:, None]
    module = nn.Sequential(nn.Embedding(1000, 2), nn.Flatten(), nn.Linear(2, 1))
    model = IntervalRegressor(small_net(module), 2, random_state=0)
    assert model.fit(ids, ids[:, 0] % 3).score(ids, ids[:, 0] % 3) > 0.9


def test_a_window_lets_update_follow_a_shift():
    model = IntervalRegressor(n_estimators=2, max_steps=100, window=200, random_state=0)
    model.fit(*wavy(2000)).update(*wavy(200, 1, noise=2))
    X, y = wavy(1000, 2, noise=2)
    assert picp(y, bounds(model, X)) > 0.85
