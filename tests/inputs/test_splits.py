import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from skpi.inputs import Sample, draw_splits

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 2))


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        sparse.csr_array,
        np.ndarray.tolist,
        lambda X: pd.DataFrame(X).astype(str),
    ],
)
@pytest.mark.parametrize("y", [X[:, 0], X[:, 0].round()], ids=["continuous", "ratings"])
def test_copies_are_found(convert, y):
    rows = np.tile(np.arange(100), 3)
    assert Sample.check(convert(X[rows]), y[rows]).groups.tolist() == rows.tolist()


def test_a_running_id_does_not_hide_copies():
    rows = np.tile(np.arange(100), 3)
    table = np.c_[np.arange(300), X[rows]]
    assert Sample.check(table, X[rows, 0]).groups.tolist() == rows.tolist()


def test_a_few_measurements_of_one_setting_are_copies_but_many_are_not():
    few, many = np.tile(np.arange(100), 3), np.tile(np.arange(20), 15)
    assert Sample.check(X[few], np.arange(300)).groups.tolist() == few.tolist()
    assert Sample.check(X[many], np.arange(300)).groups is None


def test_chance_ties_are_not_copies():
    few_values = RNG.integers(3, size=(2000, 3))
    assert Sample.check(few_values, RNG.poisson(0.3, 2000).clip(0, 1)).groups is None
    assert Sample.check(few_values[:, :1], few_values[:, 0] * 2.0).groups is None


def test_given_folds_count_rows_without_weight_too():
    sample = Sample.check(X[:6], np.arange(6.0), sample_weight=[0, 1, 1, 0, 1, 1])
    (split,) = draw_splits(PredefinedSplit([-1, -1, -1, 0, 0, 0]), sample, RNG)
    assert sample.y[split.train].tolist() == [1, 2]
    assert sample.y[split.held_out].tolist() == [4, 5]


def test_one_group_cannot_be_split():
    with pytest.raises(ValueError, match="different groups"):
        draw_splits(5, Sample.check(X, X[:, 0], groups=["a"] * 100), RNG)


def test_copies_are_found_in_a_matrix_too_large_to_make_dense():
    rows = np.tile(np.arange(100), 3)
    wide = sparse.random_array((100, 10**6), density=1e-4, format="csr", rng=0)
    assert Sample.check(wide[rows], X[rows, 0]).groups.tolist() == rows.tolist()
