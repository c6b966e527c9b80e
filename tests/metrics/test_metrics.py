import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from mapie.metrics import regression as mapie
from numpy.testing import assert_allclose
from scipy import stats

from skpi import metrics

Y = np.array([5.0, 12.0, -4.0, 10.0])
INTERVAL = np.array([[0.0, 10.0]] * 4)
BY_HAND = {
    metrics.picp: 0.5,
    metrics.mpiw: 10,
    metrics.pinaw: 10 / 16,
    metrics.pinafd: 3 / 16,
    metrics.mid_interval_deviation: np.sqrt((49 + 81 + 25) / 4),
    metrics.cwc: 10 / 16 * (1 + np.exp(20)),
    metrics.interval_score: (10 + 50 + 90 + 10) / 4,
}
every_metric = pytest.mark.parametrize("metric", BY_HAND)


@every_metric
@pytest.mark.parametrize(
    "convert",
    [np.asarray, list, lambda y: y[:, None], lambda y: pd.Series(y, [3, 1, 2, 0])],
)
def test_values_worked_out_by_hand(metric, convert):
    assert metric(convert(Y), INTERVAL.tolist()) == pytest.approx(BY_HAND[metric])


@every_metric
def test_weights_act_like_repeats_and_outputs_are_averaged(metric):
    rows = [0, 1, 1, 2, 2, 2]
    weighted = metric(Y, INTERVAL, sample_weight=[1, 2, 3, 0])
    assert weighted == pytest.approx(metric(Y[rows], INTERVAL[rows]))
    both = metric(np.c_[Y, Y / 2], np.stack([INTERVAL, INTERVAL], axis=1))
    assert both == pytest.approx((metric(Y, INTERVAL) + metric(Y / 2, INTERVAL)) / 2)


@every_metric
def test_faulty_input_is_an_error(metric):
    for y, interval, message in [
        (Y, INTERVAL[:, ::-1], "lower bound above"),
        (Y, INTERVAL * [1, np.nan], "NaN in row 0"),
        (Y * np.nan, INTERVAL, "y_true contains NaN"),
        (Y[:3], INTERVAL, "must have shape"),
        (Y, INTERVAL.T, "must have shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            metric(y, interval)


def test_several_levels_equal_mapie():
    y, levels = np.random.default_rng(0).normal(size=300), [0.5, 0.9]
    interval = np.tile(stats.norm.interval(levels), (300, 1, 1))
    assert_allclose(
        metrics.picp(y, interval), mapie.regression_coverage_score(y, interval)
    )
    expected = [
        mapie.regression_mwi_score(y, interval[..., [k]], level)
        for k, level in enumerate(levels)
    ]
    assert_allclose(metrics.interval_score(y, interval, levels), expected)
    with pytest.raises(ValueError, match="holds 2 level"):
        metrics.interval_score(y, interval)


def test_infinite_bounds_cover_with_infinite_width():
    everything = np.tile([-np.inf, np.inf], (4, 1))
    assert metrics.picp(Y, everything) == 1
    assert (
        metrics.mpiw(Y, everything) == metrics.interval_score(Y, everything) == np.inf
    )


def test_constant_targets_have_no_range():
    with pytest.warns(UserWarning, match="constant"):
        assert np.isnan(metrics.pinaw(np.ones(4), INTERVAL))


def test_crps_equals_the_closed_form():
    z = Y / 3
    exact = 3 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert metrics.crps(Y, stats.norm(0, 3)) == pytest.approx(exact.mean(), rel=1e-3)


def test_msis_scales_each_series_by_its_own_history():
    value = metrics.msis(
        Y,
        INTERVAL,
        y_train=[0, 9, 2, 11, 0, 0, 10, np.nan],
        season_length=2,
        series=list("aabb"),
        series_train=list("aaaabbbb"),
    )
    assert value == pytest.approx((30 / 2 + 50 / 10) / 2)
    with pytest.raises(ValueError, match="no scale"):
        metrics.msis(Y, INTERVAL, y_train=[1, 1, 1])


def test_metrics_do_not_import_torch():
    script = "import sys, skpi.metrics; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
