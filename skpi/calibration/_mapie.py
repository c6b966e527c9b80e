"""MAPIE's "plus" method, on the predictions of models that are already trained.

MAPIE would train its models one by one. To let networks train side by side, it is given
a table of their predictions in place of X, and a stand-in that reads one column.
"""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from mapie.conformity_scores import (
    AbsoluteConformityScore,
    BaseRegressionScore,
    GammaConformityScore,
    StdConformityScore,
)
from mapie.regression import CrossConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import BaseCrossValidator

from skpi.inputs import check_choice, row_chunks

from ._rank import rows_needed

_MOST_PAIRS = 2_000_000  # of a calibration and a new row; MAPIE takes 32 bytes for each


def as_mapie_score(score: Any) -> BaseRegressionScore:
    """Return a copy of one of MAPIE's scores, or the score of that name."""
    if isinstance(score, BaseRegressionScore):
        return copy.deepcopy(score)
    named = {
        "absolute": AbsoluteConformityScore(),
        "gamma": GammaConformityScore(),
        "std_normalized": StdConformityScore(eps=1e-150),
    }
    check_choice("conformity_score", score, named)
    # The check has an absolute tolerance, which large targets fail by rounding alone.
    named[score].consistency_check = False
    return named[score]


def level_of_each_bound(score: BaseRegressionScore, level: float) -> float:
    """Return the quantile of the scores that an interval at `level` needs."""
    return level if score.sym else (1 + level) / 2


class _HeldOutRows(BaseCrossValidator):
    """Yield each model's held-out rows on both sides: `_Column` knows it by them."""

    def __init__(self, rows: list[np.ndarray]) -> None:
        self.rows = rows

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        return zip(self.rows, self.rows, strict=True)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.rows)


class _Column(RegressorMixin, BaseEstimator):
    """Stand in for the model that held out the rows whose numbers `fit` is given."""

    def __init__(self, model_of: dict[bytes, int]) -> None:
        self.model_of = model_of

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.model_of)

    def fit(self, table: np.ndarray, y: np.ndarray) -> Self:
        # MAPIE also fits a model on all rows, which has no say in the bounds.
        self.model_ = self.model_of.get(table[:, 0, 2].astype(np.intp).tobytes(), 0)
        return self

    def predict(self, table: np.ndarray, return_std: bool = False) -> Any:
        mean, std = table[:, self.model_, :2].T
        return (mean, std) if return_std else mean


class PlusBounds:
    """The bounds of CV+, jackknife+ or jackknife+-after-bootstrap.

    Parameters
    ----------
    table : ndarray of shape (n, n_models, 2)
        The mean and standard deviation that each model predicts for each calibration
        row; NaN unless it held that row out.
    y : ndarray of shape (n,)
    levels : ndarray of shape (k,)
    score : BaseRegressionScore
    """

    def __init__(
        self,
        table: np.ndarray,
        y: np.ndarray,
        levels: np.ndarray,
        score: BaseRegressionScore,
    ) -> None:
        unseen = ~np.isnan(table[..., 0])
        self.shares = (unseen / unseen.sum(axis=1, keepdims=True)).mean(axis=0)
        rows = [np.flatnonzero(column) for column in unseen.T]
        model_of = {each.tobytes(): model for model, each in enumerate(rows)}
        # With just enough rows, MAPIE's rounding can ask for a rank past the last.
        tight = [len(y) == rows_needed(level_of_each_bound(score, v)) for v in levels]
        self.mapie = CrossConformalRegressor(
            _Column(model_of),
            (levels - 1e-12 * np.array(tight)).tolist(),
            score,
            cv=_HeldOutRows([each for each in rows if len(each)]),
            random_state=0,  # unused, but None would advance numpy's global generator
        )
        numbers = np.broadcast_to(np.arange(len(y))[:, None], unseen.shape)
        self.mapie.fit_conformalize(np.dstack([table, numbers]), y)

    @property
    def scores(self) -> np.ndarray:
        return self.mapie.conformity_scores

    def point(self, table: np.ndarray) -> np.ndarray:
        """Return MAPIE's mean over all calibration rows, without visiting them."""
        return (table[..., 0] * self.shares).sum(axis=1)

    def interval(self, table: np.ndarray) -> np.ndarray:
        """Return bounds (n, 2, k) from all models' predictions for new rows."""
        chunks = row_chunks(table, max(1, _MOST_PAIRS // len(self.scores)))
        return np.concatenate(
            [
                self.mapie.predict_interval(chunk, None, allow_infinite_bounds=True)[1]
                for _, chunk in chunks
            ]
        )
