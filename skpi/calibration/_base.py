"""What calibrators share: held-out errors, updates, and the implied distribution."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.utils import Tags, check_scalar

from skpi.base import BaseIntervalRegressor, distribution_of
from skpi.distributions import Distribution
from skpi.inputs import Sample, check_bounds, count_rows
from skpi.networks import as_estimator, inherit_tags
from skpi.strategies import predict_held_out

from ._history import History
from ._rank import check_enough_rows, effective_rows, independent_rows, rows_needed
from ._scores import TABLE_LEVELS


class BaseCalibrator(BaseIntervalRegressor):
    """The base of calibrators.

    A subclass says what to `_record` of a held-out row, and which `_ends` follow from
    the records of a group.
    """

    estimator: Any
    cv: Any
    window: int | None
    adaptation_rate: float
    n_jobs: int | None
    verbose: int

    def _start(self, predicted: Distribution, y: np.ndarray) -> None:
        """Settle what depends on the kind of prediction, before any `_record`."""

    def _record(self, predicted: Distribution, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _ends(
        self, predicted: Distribution, group: History, level: float, adapted: float
    ) -> np.ndarray:
        """Return bounds (2, *shape) for `level`, moved by feedback to `adapted`."""
        raise NotImplementedError

    def _missed(self, ends: np.ndarray, y: np.ndarray) -> float:
        return float(np.mean((y < ends[0]) | (y > ends[1])))

    def _labels(self, X: Any) -> np.ndarray:
        """Return the group that each row is calibrated in."""
        return np.zeros(count_rows(X), dtype=int)

    def _group_name(self, label: int) -> str:
        return ""

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), self.estimator)

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        check_scalar(
            self.adaptation_rate, "adaptation_rate", Real, min_val=0, max_val=1
        )
        if self.window is not None:
            check_scalar(self.window, "window", Integral, min_val=1)
            check_enough_rows(self.window, self.levels_.max(), " in the window")
        labels = self._labels(sample.X)
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight

        def check_rows(rows: np.ndarray) -> None:
            for label in np.unique(labels):
                n_rows = effective_rows(weight[rows][labels[rows] == label])
                check_enough_rows(n_rows, self.levels_.max(), self._group_name(label))

        self.estimator_, parts, predictions = predict_held_out(
            as_estimator(self.estimator),
            sample,
            self.cv,
            rng,
            check_rows,
            self.n_jobs,
            self.verbose,
        )
        rows = np.concatenate(parts)
        check_rows(rows)
        self._start(predictions[0], sample.y[parts[0]])
        records = np.concatenate(
            [
                self._record(p, sample.y[r])
                for p, r in zip(predictions, parts, strict=True)
            ]
        )
        # The window applies from the first update: until then no row is known to be
        # old.
        history = History(records, weight[rows], labels[rows])
        self.history_ = history.take(np.argsort(rows, kind="stable"))
        self.miss_ratio_ = 1.0
        self._output_shape = sample.y.shape[1:]
        self._allowance = 0.0
        if sample.groups is not None:
            errors = sample.y[rows] - np.concatenate([p.mean() for p in predictions])
            self._allow_for_groups(errors, sample.groups[rows])

    def _allow_for_groups(self, errors: np.ndarray, groups: np.ndarray) -> None:
        """Raise the level as the conformal rank would for fewer, independent rows."""
        n_rows, level = independent_rows(errors, groups), self.levels_.max()
        self._allowance = 1 / n_rows - 1 / len(errors)
        if n_rows < rows_needed(level):
            warnings.warn(
                f"The {len(np.unique(groups))} held-out group(s) tell as much as about "
                f"{int(n_rows)} independent rows, and confidence_level={level:g} needs "
                f"{rows_needed(level)}. The largest error is used, but new groups may "
                "be covered less. Only more held-out groups would help.",
                stacklevel=2,
            )

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from realised errors, without refitting the model.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows that the model was not fitted on, oldest first.
        y : array-like of shape (n,) or (n, m)
        sample_weight : array-like of shape (n,), default=None
            On the same scale as in `fit`; None is a weight of one.

        Returns
        -------
        self
        """
        sample = Sample.check(self._check_input(X), y, sample_weight)
        if sample.y.shape[1:] != self._output_shape:
            raise ValueError(
                f"y has shape {sample.y.shape}, but each target had shape "
                f"{self._output_shape} in fit."
            )
        if isinstance(self.bounds, str) and sample.y.min() < 0:
            self.bounds_ = check_bounds(self.bounds, sample.y)
        predicted = distribution_of(self.estimator_, sample.X)
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        new = History(self._record(predicted, sample.y), weight, self._labels(sample.X))
        if not self.adaptation_rate:
            self.history_ = self.history_.followed_by(new, self.window)
            return self

        # Adaptive conformal inference: each miss lowers the rate of misses asked for.
        level = float(self.levels_.max())
        for start in range(len(sample)):
            row = slice(start, start + 1)
            ends = self._calibrated_ends(predicted.take(row), new.labels[row], level)
            surplus = 1 - self._missed(ends, sample.y[row]) / (1 - level)
            ratio = self.miss_ratio_ + self.adaptation_rate * surplus
            self.miss_ratio_ = min(max(ratio, 0.0), 0.99 / (1 - level))
            self.history_ = self.history_.followed_by(new.take(row), self.window)
        return self

    def _point(self, X: Any) -> np.ndarray:
        return distribution_of(self.estimator_, X).mean()

    def _distribution_at(self, X: Any, levels: np.ndarray) -> Distribution:
        labels = self._labels(X)
        for label in np.unique(labels):
            n_rows = self._group(label).n_effective
            check_enough_rows(n_rows, levels.max(), self._group_name(label))
        return self._calibrate(distribution_of(self.estimator_, X), labels, levels)

    def _distribution(self, X: Any) -> Distribution:
        levels = np.union1d(TABLE_LEVELS, self.levels_)
        return self._calibrate(
            distribution_of(self.estimator_, X), self._labels(X), levels
        )

    def _calibrate(
        self, predicted: Distribution, labels: np.ndarray, levels: np.ndarray
    ) -> Distribution:
        ends = np.stack([self._calibrated_ends(predicted, labels, lv) for lv in levels])
        interval = np.moveaxis(ends, (0, 1), (-1, -2))
        return Distribution.from_intervals(interval, levels, like=predicted)

    def _calibrated_ends(
        self, predicted: Distribution, labels: np.ndarray, level: float
    ) -> np.ndarray:
        ends = np.empty((2, *predicted.shape))
        present = np.unique(labels)
        for label in present:
            rows = slice(None) if len(present) == 1 else labels == label
            ends[:, rows] = self._group_ends(
                predicted.take(rows), self._group(label), level
            )
        if predicted.family.discrete:
            ends = np.stack([np.ceil(ends[0]), np.floor(ends[1])])
        return np.clip(ends, *predicted.within(*self.bounds_).limits)

    def _group_ends(
        self, predicted: Distribution, group: History, level: float
    ) -> np.ndarray:
        highest = group.n_effective / (group.n_effective + 1)
        if level > highest + 1e-9:
            # Only `predict_distribution` asks for this. Its tails go on like a
            # normal's.
            ends = self._group_ends(predicted, group, highest)
            growth = special.ndtri((1 + level) / 2) / special.ndtri((1 + highest) / 2)
            return ends.mean(axis=0) + growth * (ends - ends.mean(axis=0))
        adapted = level
        if self.miss_ratio_ != 1 or self._allowance:
            adapted = (1 - self.miss_ratio_ * (1 - level)) * (1 + self._allowance)
            adapted = min(max(adapted, 1e-3), highest)
        return self._ends(predicted, group, level, adapted)

    def _group(self, label: int) -> History:
        history = self.history_
        if label not in history.cache:
            history.cache[label] = history.take(history.labels == label)
        return history.cache[label]
