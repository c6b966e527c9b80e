"""Missing and wild values in a table of numbers."""

import numpy as np
import pandas as pd

_WILD = 10.0  # in standard deviations of a column without its extremes
_ROWS_TO_LEARN_A_GAP = 15


class Gaps:
    """Fill gaps with the median beside an indicator, and draw wild values in.

    A few codes such as 99999999 would otherwise set a column's scale, and leave nothing
    of its other values.

    Parameters
    ----------
    numbers : ndarray of shape (n, n_columns)
    is_indicator : ndarray of shape (n_columns,) or ()
        Marks the indicators of categories, where a gap means some other category.
    tames : bool
        Whether to draw wild values in.

    Attributes
    ----------
    novelty : ndarray of shape (n_columns,)
        One if a gap in the column was never seen, and near zero if it is common.
    """

    def __init__(
        self, numbers: np.ndarray, is_indicator: np.ndarray, tames: bool
    ) -> None:
        table = pd.DataFrame(numbers)
        n_missing = table.isna().sum().to_numpy()
        self.novelty = 1 / (1 + (n_missing / _ROWS_TO_LEARN_A_GAP) ** 2)
        self.flagged = (n_missing > 0) & ~is_indicator
        self.medians = np.where(is_indicator, 0, table.median().fillna(0))
        low, high = table.quantile([0.025, 0.975], interpolation="nearest").to_numpy()
        usual = pd.DataFrame(np.clip(numbers, low, high)).std().to_numpy()
        is_wild = (low < high) & (table.std().to_numpy() > 3 * usual)
        self.wild = np.flatnonzero(is_wild & tames)
        self.reach = _WILD * usual[self.wild]

    def fill(self, numbers: np.ndarray) -> np.ndarray:
        missing = np.isnan(numbers)
        filled = np.where(missing, self.medians, numbers)
        if len(self.wild):
            centre = self.medians[self.wild]
            z = (filled[:, self.wild] - centre) / self.reach
            # Past the reach a value grows as a double logarithm: in order, but tame.
            tamed = np.sign(z) * (1 + np.log1p(np.log(np.maximum(np.abs(z), 1))))
            tamed = centre + self.reach * tamed
            filled[:, self.wild] = np.where(np.abs(z) > 1, tamed, filled[:, self.wild])
        return np.hstack([filled, missing[:, self.flagged]])
