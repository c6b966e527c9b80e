"""The result of one test."""

from dataclasses import dataclass

SIGNIFICANCE = 0.05


@dataclass(frozen=True, repr=False)
class Check:
    """The result of one diagnostic test. It prints as plain sentences.

    Attributes
    ----------
    aspect : {"quality", "reliability", "correctness"}
    name : str
    statistic : float
        The size of the effect, as each test defines it.
    p_value : float
        Against a model whose fault, if any, is too small to matter.
    finding : str
        What was measured.
    advice : str
        The likely cause of a failure, and what to try.
    conclusive : bool
        Whether there were enough rows for a pass to mean something.

    Examples
    --------
    >>> from skpi.diagnostics import coverage_test
    >>> check = coverage_test([1, 2, 3], [[0, 5]] * 3)
    >>> check.statistic, check.passed, check.verdict
    (1.0, None, 'not enough data')
    """

    aspect: str
    name: str
    statistic: float = float("nan")
    p_value: float = float("nan")
    finding: str = ""
    advice: str = ""
    conclusive: bool = False

    @property
    def passed(self) -> bool | None:
        """False if the p-value is under 0.05; else True, or None for too few rows."""
        if self.p_value < SIGNIFICANCE:
            return False
        return True if self.conclusive else None

    @property
    def verdict(self) -> str:
        """One of "passed", "failed" and "not enough data"."""
        return {True: "passed", False: "failed", None: "not enough data"}[self.passed]

    def __repr__(self) -> str:
        advice = self.advice if self.passed is False else ""
        return f"{self.name}: {self.verdict}. {self.finding} {advice}".strip()
