"""Whether to trust an interval: a report, the tests behind it, and a comparison."""

from ._arguments import check_columns as check_columns
from ._arguments import check_interval as check_interval
from ._arguments import check_level as check_level
from ._check import Check
from ._compare import compare
from ._correctness import bias_test, input_dependence_test, slope_test
from ._coverage import coverage_test
from ._diagnose import diagnose
from ._fitted import level_of as level_of
from ._noise import added_noise_test
from ._order import autocorrelation_test, drift_test, independence_test
from ._pit import pit_test, pit_values
from ._quality import adaptation_tests, generalization_test, skill_test
from ._report import Report
from ._sampling import some_rows as some_rows
from ._subgroups import coverage_by_group, group_coverage_test

# The names imported "as" themselves are for skpi.plot, and are not public.
__all__ = [
    "Check",
    "Report",
    "adaptation_tests",
    "added_noise_test",
    "autocorrelation_test",
    "bias_test",
    "compare",
    "coverage_by_group",
    "coverage_test",
    "diagnose",
    "drift_test",
    "generalization_test",
    "group_coverage_test",
    "independence_test",
    "input_dependence_test",
    "pit_test",
    "pit_values",
    "skill_test",
    "slope_test",
]
