"""Daily sales of stores that differ in size, open late and close on some days."""

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skpi import backtest
from tests.forecast.series import (
    OBSERVED,
    linear,
    seasonal,
    stacked,
)

pytestmark = pytest.mark.filterwarnings("error")
every_kind = pytest.mark.parametrize("kind", ["direct", "recursive", "trend"])


def test_two_columns_name_a_series_as_their_join_would():
    X, y = stacked({key: seasonal(60, seed=int(key[1])) for key in ["a1", "a2", "b3"]})
    split = X[["t"]].assign(
        store=X["id"].str[0], item=X["id"].str[1].astype(int) % 2 * -1
    )
    joined = linear(time_col="t", series_col="id")
    paired = linear(time_col="t", series_col=["store", "item"])
    frame = paired.fit(split, y).forecast()
    assert frame.columns[:3].tolist() == ["t", "store", "item"]
    assert_frame_equal(frame[OBSERVED], joined.fit(X, y).forecast()[OBSERVED])
    assert_allclose(paired.predict(frame[["t", "store", "item"]]), frame["yhat"])
    totals = paired.forecast_total()
    assert totals[["store", "item"]].values.tolist() == [["a", -1], ["a", 0], ["b", -1]]
    assert_frame_equal(
        backtest(paired, split.set_index(["store", "item"]), y, n_origins=2).by_step(),
        backtest(joined, X, y, n_origins=2).by_step(),
    )
