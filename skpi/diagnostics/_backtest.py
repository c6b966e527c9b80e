"""All tests that apply to a backtest."""

from typing import Any

import numpy as np
import pandas as pd

from ._arguments import check_level
from ._correctness import bias_test, slope_test
from ._coverage import coverage_test, rows_for_coverage
from ._order import autocorrelation_test, drift_test, independence_test
from ._quality import skill_test
from ._report import Report
from ._subgroups import group_coverage_test

# The calibration is not at hand, and its rows depend on each other too.
_CALIBRATION_ROWS = 100
_VALUES = ["y", "yhat", "observed_lower", "observed_upper"]


def diagnose_backtest(backtest: Any) -> Report:
    """Test the forecasts of many origins, whose errors depend on each other."""
    level = check_level(np.max(backtest.confidence_level))
    table = backtest.predictions.dropna(subset=_VALUES)
    table = table.sort_values(["origin", "step"], kind="stable", ignore_index=True)
    series = pd.factorize(table["series"], use_na_sentinel=False)[0]
    y, y_pred, interval = _on_one_scale(table, series)
    origins, blocks = _origins_and_blocks(table, series)
    n_rows = rows_for_coverage(y, interval[:, 0], interval[:, 1], blocks)
    # Only the errors of the first step should be independent from origin to origin.
    first = (table["step"] == table["step"].min()).to_numpy()
    order = {"series": series[first], "groups": origins[first]}
    checks = [
        skill_test(y, y_pred, interval, level, series=series, groups=blocks),
        coverage_test(
            y, interval, level, n_calibration=_CALIBRATION_ROWS, groups=blocks
        ),
        group_coverage_test(
            y,
            interval,
            pd.DataFrame(
                {"step": table["step"], "series": table["series"].astype(str)}
            ),
            level,
            groups=blocks,
        ),
        drift_test(y, y_pred, interval, groups=blocks),
        independence_test(y[first], interval[first], **order),
        bias_test(y, y_pred, n_calibration=_CALIBRATION_ROWS, groups=blocks),
        slope_test(y, y_pred, n_calibration=_CALIBRATION_ROWS, groups=blocks),
        autocorrelation_test(y[first], y_pred[first], **order),
    ]
    note = (
        f"The errors of a forecast depend on each other, so the {len(y):,} outcomes "
        f"from {origins.max() + 1:,} origins tell as much about coverage as "
        f"{n_rows:,.0f} independent ones. More origins make the tests sharper."
    )
    scaled = ["Errors are in units of each series' mean interval width."]
    return Report(checks, [note, *scaled] if series.any() else [note])


def _on_one_scale(
    table: pd.DataFrame, series: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put several series in units of their own mean width."""
    values = table[_VALUES].to_numpy(dtype=float)
    if series.any():
        # A mean of the series would know the future, and make the slope look too low.
        start = table["yhat"].groupby(series).transform("first").to_numpy()
        width = table["observed_upper"] - table["observed_lower"]
        width = width.groupby(series).transform("mean").to_numpy()
        unit = np.where(np.isfinite(width) & (width > 0), width, 1.0)
        values = (values - start[:, None]) / unit[:, None]
    return values[:, 0], values[:, 1], values[:, 2:]


def _origins_and_blocks(
    table: pd.DataFrame, series: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the origins, and long runs of them, whose forecasts barely overlap."""
    origins = pd.factorize(table["origin"], sort=True)[0]
    times_forecast = table.groupby([series, "time"]).size().max()
    return origins, origins // (2 * times_forecast - 1)
