"""The checks of one model, judged together and put into words."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ._check import Check
from ._sampling import corrected

_ASPECTS = {
    "quality": "does the model fit the signal, and only that?",
    "reliability": "can the intervals be trusted?",
    "correctness": "are the errors free of pattern?",
}
# One fault fails several checks. Each of these can cause failures of those after it.
_CAUSES_FIRST = [
    "generalization",
    "over_adaptation",
    "drift",
    "skill",
    "under_adaptation",
    "slope",
    "group_coverage",
    "bias",
    "input_dependence",
    "coverage",
    "autocorrelation",
    "independence",
    "pit",
    "added_noise",
]


class Report:
    """What `diagnose` found. Print it, or call `to_frame`.

    ``report["coverage"]`` gives one `Check`.

    Parameters
    ----------
    checks : list of Check
    notes : list of str, default=()
        Sentences that carry no verdict.

    Attributes
    ----------
    checks : list of Check
        With p-values corrected for their number, so that 5% bounds the chance of any
        false alarm.
    notes : list of str

    Examples
    --------
    >>> from skpi.diagnostics import Report, coverage_test
    >>> report = Report([coverage_test([9] * 50, [[0, 5]] * 50)])
    >>> report.passed, report.cause.name
    (False, 'coverage')
    """

    def __init__(self, checks: Sequence[Check], notes: Sequence[str] = ()) -> None:
        aspects = list(_ASPECTS)
        self.checks = [
            replace(check, p_value=corrected(check.p_value, len(checks)))
            for check in sorted(checks, key=lambda check: aspects.index(check.aspect))
        ]
        self.notes = list(notes)

    @property
    def passed(self) -> bool | None:
        """False if any check failed; else True, or None if any had too few rows."""
        verdicts = {check.passed for check in self.checks}
        return False if False in verdicts else None if None in verdicts else True

    @property
    def cause(self) -> Check | None:
        """The failed check that best explains the others; None if none failed."""
        failed = [check for check in self.checks if check.passed is False]
        return min(failed, key=_rank_as_cause, default=None)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each check.

        Returns
        -------
        DataFrame
            With `aspect`, `check`, `statistic`, `p_value` and `passed`. The last two
            are missing where there was not enough data.
        """
        rows = [
            (
                check.aspect,
                check.name,
                check.statistic,
                np.nan if check.passed is None else check.p_value,
                check.passed,
            )
            for check in self.checks
        ]
        columns = ["aspect", "check", "statistic", "p_value", "passed"]
        return pd.DataFrame(rows, columns=columns).astype({"passed": "boolean"})

    def __repr__(self) -> str:
        lines = [_wrap(self._summary())]
        cause = self.cause
        for aspect, question in _ASPECTS.items():
            lines += ["", f"{aspect.capitalize()}: {question}"]
            for check in self.checks:
                if check.aspect == aspect:
                    shown = replace(check, advice="") if check is cause else check
                    lines.append(_wrap(f"- {shown}", "  "))
        if self.notes:
            lines += ["", *map(_wrap, self.notes)]
        return "\n".join(lines)

    def _summary(self) -> str:
        verdicts = [check.passed for check in self.checks]
        total = len(verdicts)
        if cause := self.cause:
            return (
                f"{verdicts.count(False)} of {total} checks failed. The likely cause "
                f"lies in {cause.aspect}: see {cause.name}. {cause.advice}"
            )
        if None in verdicts:
            return (
                f"No check failed, but there is not enough data for "
                f"{verdicts.count(None)} of the {total}."
            )
        return f"All {total} checks passed."


def _rank_as_cause(check: Check) -> int:
    name = check.name.partition("[")[0]
    # A model that is far worse than a constant has learned something, but wrongly.
    if name not in _CAUSES_FIRST or (name == "skill" and check.statistic < -0.2):
        return len(_CAUSES_FIRST)
    return _CAUSES_FIRST.index(name)


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 80, subsequent_indent=indent, break_on_hyphens=False)
