import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from skpi.networks._warp import Warp


def test_a_skewed_column_is_straightened_and_restored_beyond_its_range_too():
    normal = np.random.default_rng(0).normal(size=(5000, 2))
    values = np.c_[7 + np.exp(0.7 * normal[:, 0]), normal[:, 1]]
    warp = Warp.fit(values)
    assert_allclose(stats.skew(warp.apply(values)), 0, atol=0.25)
    assert_allclose(warp.invert(warp.apply(9 * normal)), 9 * normal, atol=1e-9)
    assert Warp.fit(normal) is None
