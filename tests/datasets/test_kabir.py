import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skpi.datasets import kabir_quantiles, make_kabir
from skpi.metrics import pinaw

# Of the true 95% intervals on the published test files.
PUBLISHED_PINAW = [0.045, 0.107, 0.103, 0.183, 0.424, 0.191, 0.191, 0.087, 0.088, 0.088]


@pytest.mark.parametrize("k", range(1, 11))
def test_true_quantiles_hold_their_share_of_the_rows(k):
    q = np.array([0.05, 0.3, 0.9])
    _, y, true = make_kabir(k, n_samples=20_000, quantiles=q, random_state=0)
    noisy = true[:, 0] < true[:, -1]
    assert (np.diff(true) >= 0).all()
    assert_allclose((y[noisy, None] <= true[noisy]).mean(axis=0), q, atol=0.015)
    assert_allclose(y[~noisy], true[~noisy, 0])


@pytest.mark.parametrize("k", range(1, 11))
def test_oracle_is_as_wide_as_on_the_published_files(k):
    _, y, oracle = make_kabir(k, "test", quantiles=[0.025, 0.975], random_state=0)
    assert len(y) == (200 if k >= 9 else 2000)
    assert pinaw(y, oracle) == pytest.approx(PUBLISHED_PINAW[k - 1], rel=0.06)


def test_training_rows_are_uneven_where_test_rows_are_not():
    def x(k, subset):
        return make_kabir(k, subset)[0][:, 0]

    assert np.median(x(6, "train")) == pytest.approx(0.5**5, rel=0.01)
    assert np.mean(np.abs(x(7, "train")) < 0.25) == pytest.approx(0.125, rel=0.01)
    assert np.abs(x(9, "train")).min() == pytest.approx(0.1)
    assert x(10, "train").min() == x(10, "validation").min() == -0.9
    for k in (6, 7, 9, 10):
        assert np.ptp(np.diff(x(k, "test"))) < 1e-12
    assert x(10, "test").min() == -1


def test_a_seed_repeats_a_subset_and_subsets_are_independent():
    first, again, other = (
        np.column_stack(make_kabir(3, subset, random_state=1))
        for subset in ("test", "test", "validation")
    )
    assert_array_equal(first, again)
    assert not np.isin(first, other).any()


def test_one_probability_gives_one_value_a_row():
    assert_allclose(kabir_quantiles(4, [[5, 0.5, 0]], 0.5), [25 * (1 + 3 / 16)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_kabir(0), "k must be one of"),
        (lambda: make_kabir(1, "val"), "subset must be one of"),
        (lambda: make_kabir(1, n_samples=0), "n_samples"),
        (lambda: make_kabir(1, quantiles=[5, 95]), "between 0 and 1"),
        (lambda: kabir_quantiles(3, [[0.0]], 0.5), "has 3 feature"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_importing_datasets_does_not_import_torch():
    code = "import sys, skpi.datasets; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
