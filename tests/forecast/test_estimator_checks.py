from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from skpi import NeuralForecaster, TrendForecaster

ROWS_ARE_STEPS = "Without a time column, the position of a row is its time."
EXPECTED_FAILURES = {
    "check_methods_sample_order_invariance": ROWS_ARE_STEPS,
    "check_methods_subset_invariance": ROWS_ARE_STEPS,
    "check_sample_weight_equivalence_on_dense_data": ROWS_ARE_STEPS,
    "check_fit1d": "One column of times or covariates may be one-dimensional.",
    "check_estimators_empty_data_messages": "A forecaster needs no column in X.",
}


# The checks predict as many rows as they fit, which no direct horizon can reach.
@parametrize_with_checks(
    [
        NeuralForecaster(Ridge(), strategy="recursive", n_paths=20, n_estimators=1),
        TrendForecaster(family="normal", n_changepoints=0),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
