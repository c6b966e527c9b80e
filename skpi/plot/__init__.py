"""Plots of intervals, in the style of scikit-learn's displays. They need matplotlib."""

from ._calibration import CalibrationCurveDisplay, PITDisplay
from ._comparison import ComparisonDisplay
from ._forecast import ForecastDisplay
from ._groups import GroupCoverageDisplay
from ._intervals import IntervalDisplay

__all__ = [
    "CalibrationCurveDisplay",
    "ComparisonDisplay",
    "ForecastDisplay",
    "GroupCoverageDisplay",
    "IntervalDisplay",
    "PITDisplay",
]
