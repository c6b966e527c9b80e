import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.estimators import NAMES, make
from tests.nets import small_net

REPEATS = (
    "Rows are split at random and trained on in random batches, so a weight of two and "
    "a repeated row agree in distribution, but not draw for draw."
)


def expected_failures(estimator):
    return {
        "check_sample_weight_equivalence_on_dense_data": REPEATS,
        "check_sample_weight_equivalence_on_sparse_data": REPEATS,
    }


# The checks fit on as few as ten rows, which cannot calibrate a high level.
NET = small_net(module__dropout=0.05, module__width=8, max_epochs=12, lr=0.1)
CHECKS = parametrize_with_checks(
    [make(name, NET, confidence_level=0.5) for name in NAMES],
    expected_failed_checks=expected_failures,
    xfail_strict=False,
)


def short_name(value):
    """Name a case without the net, whose repr differs between test workers."""
    return (
        type(value).__name__ if hasattr(value, "fit") else CHECKS.kwargs["ids"](value)
    )


@pytest.mark.parametrize(*CHECKS.args, ids=short_name)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
