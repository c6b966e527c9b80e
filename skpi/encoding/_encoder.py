"""Turning a raw table into finite numbers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skpi.inputs import Sample, as_floats, as_frame, draw_splits

from ._columns import as_days, as_numbers, as_text, cycles_in, kinds_of, warn_if_unread
from ._effects import Effects, cross_fit, unexplained
from ._gaps import Gaps
from ._keys import idle_keys

_MOST_INDICATORS = 16  # for one column: its commonest categories
_FEWEST_ROWS = 3  # for a category to get an indicator


@dataclass
class _Plan:
    """How to encode one column."""

    name: Any
    kinds: list[str]
    cycles: list[float] = field(default_factory=list)
    levels: pd.Index | None = None
    has_many_levels: bool = False

    def indicators(self) -> list[bool]:
        """Tell which of the encoded columns are indicators of a category."""
        n_values = 0 if "category" in self.kinds else 1 + 2 * len(self.cycles)
        return [False] * n_values + [True] * (
            0 if self.levels is None else len(self.levels)
        )

    def values(self, column: pd.Series) -> np.ndarray:
        return (as_days if "date" in self.kinds else as_numbers)(column)

    def categories(self, column: pd.Series) -> np.ndarray:
        text = as_text(column).fillna("")
        if "stray" in self.kinds:
            text = text.where(np.isnan(self.values(column)), "")
        return text.to_numpy(dtype=object)


class TableEncoder:
    """Encode numbers, dates and categories, with missing values, for a network.

    A missing number becomes the median, beside an indicator. A date becomes a count of
    days, and its phase in the day, the week and the year. The commonest categories get
    an indicator each; a column with more also gets each category's effect on the
    target and its support, which for a training row are computed without its own fold.

    Wild values are drawn in, and a column of row numbers that tell nothing is made
    constant. Other numbers pass through unchanged, whatever their shape.

    Parameters
    ----------
    keeps_numbers : bool, default=False
        Whether wild values and row numbers pass too, as ids for an embedding must.
    """

    def __init__(self, keeps_numbers: bool = False) -> None:
        self.keeps_numbers = keeps_numbers

    def fit_transform(self, sample: Sample, rng: np.random.Generator) -> Any:
        """Learn the encoding, and return the encoded rows of `sample`."""
        frame = as_frame(sample.X)
        self.plans = None if frame is None else [_plan(*item) for item in frame.items()]
        if all(plan.kinds == ["number"] for plan in self.plans or []):
            self.plans = None
        numbers, labels = self._read(sample.X)
        self.gaps = None
        if numbers.ndim != 2:
            return numbers
        is_indicator = [flag for plan in self.plans or [] for flag in plan.indicators()]
        self.gaps = Gaps(
            numbers, np.array(is_indicator or False), not self.keeps_numbers
        )
        numbers = self.gaps.fill(numbers)
        self.keys = [] if self.keeps_numbers else idle_keys(sample, numbers)
        numbers[:, self.keys] = 0
        self.effects: list[Effects] = []
        if not labels:
            return numbers
        targets, folds = unexplained(sample, numbers), draw_splits(10, sample, rng)
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        weight = weight / weight.mean()
        self.effects = [Effects(column, targets, weight) for column in labels]
        encoded = [cross_fit(column, targets, weight, folds) for column in labels]
        return np.hstack([numbers, *encoded])

    def transform(self, X: Any) -> Any:
        """Encode new rows."""
        return self.transform_and_flag(X)[0]

    def transform_and_flag(self, X: Any) -> tuple[Any, Any]:
        """Also say how much of a guess each entry is, from zero to one."""
        numbers, labels = self._read(X)
        if self.gaps is None:
            return numbers, 0.0
        pairs = zip(self.effects, labels, strict=True)
        effects = [each.transform(column) for each, column in pairs]
        encoded = np.hstack([self.gaps.fill(numbers), *effects])
        encoded[:, self.keys] = 0
        guessed = np.zeros(encoded.shape)
        guessed[:, : numbers.shape[1]] = np.isnan(numbers) * self.gaps.novelty
        return encoded, guessed

    def _read(self, X: Any) -> tuple[Any, list[np.ndarray]]:
        """Return numbers with NaN for gaps, and the columns of many categories."""
        if self.plans is None and not _has_text(X):
            return as_floats(X.toarray() if sparse.issparse(X) else np.asarray(X)), []
        frame = as_frame(X)
        assert frame is not None
        plans = self.plans or [_Plan(name, ["number"]) for name in frame.columns]
        blocks, labels = [], []
        for plan, (_, column) in zip(plans, frame.items(), strict=True):
            if "category" not in plan.kinds:
                blocks += _value_columns(plan, column)
            if plan.levels is not None:
                categories = plan.categories(column)
                codes = plan.levels.get_indexer(categories)
                blocks += [
                    np.where(codes < 0, np.nan, codes == code)
                    for code in range(len(plan.levels))
                ]
                if plan.has_many_levels:
                    labels.append(categories)
        return np.column_stack(blocks or [np.zeros(len(frame))]).astype(float), labels


def _plan(name: Any, column: pd.Series) -> _Plan:
    plan = _Plan(name, kinds_of(column))
    if "date" in plan.kinds:
        plan.cycles = cycles_in(plan.values(column))
    if "category" in plan.kinds or "stray" in plan.kinds:
        counts = pd.Series(plan.categories(column)).value_counts()
        common = counts[counts >= _FEWEST_ROWS]
        plan.levels = pd.Index(sorted(common.index[:_MOST_INDICATORS]), dtype=object)
        plan.has_many_levels = len(counts) > _MOST_INDICATORS
        if plan.has_many_levels:
            is_text = not isinstance(column.dtype, pd.CategoricalDtype)
            warn_if_unread(name, counts.drop("", errors="ignore"), is_text)
    return plan


def _value_columns(plan: _Plan, column: pd.Series) -> list[np.ndarray]:
    values = plan.values(column)
    unreadable = np.isinf(values)
    if "stray" not in plan.kinds and np.isnan(values).any():
        unreadable |= np.isnan(values) & as_text(column).notna().to_numpy()
    if unreadable.any():
        raise ValueError(
            f"Column {plan.name!r} must hold a finite {plan.kinds[0]} or nothing, but "
            f"row {unreadable.argmax()} has {column.tolist()[unreadable.argmax()]!r}."
        )
    phases = [2 * np.pi * values / cycle for cycle in plan.cycles]
    return [values, *map(np.sin, phases), *map(np.cos, phases)]


def _has_text(X: Any) -> bool:
    """Tell whether X may hold more than finite or missing numbers."""
    if sparse.issparse(X):
        return False
    values = X.to_numpy() if isinstance(X, pd.DataFrame) else np.asarray(X)
    if values.ndim != 2:
        return False
    return values.dtype.kind not in "biufc" or bool(np.isinf(values).any())
