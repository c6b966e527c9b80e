import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skpi import NeuralRegressor
from tests.glm import SIZE_NAMES, glm, glm_rows, linear_net, reference_fit


@pytest.fixture(scope="module", params=list(SIZE_NAMES))
def fitted(request):
    X, y = glm_rows(request.param, 1500)
    return glm(request.param, random_state=0).fit(X, y), X, y


def test_a_linear_net_gives_the_maximum_likelihood_fit(fitted):
    model, X, y = fitted
    predicted = model.predict_distribution(X)
    size = X[:, 2] if SIZE_NAMES[model.family] else 1.0
    linked = reference_fit(model.family, X, y).linked
    assert_allclose(model.predict(X), size * predicted.family.link.invert(linked), 5e-3)


def test_intervals_cover_new_rows_and_keep_to_the_support(fitted):
    model = fitted[0]
    X, y = glm_rows(model.family, 3000, seed=1)
    interval = model.predict(X, return_interval=True)[1]
    # Whole-number ends make count intervals cover more than their level.
    assert 0.86 < np.mean((interval[:, 0] <= y) & (y <= interval[:, 1])) < 0.96
    assert interval.min() >= 0
    if model.family not in ("gamma", "beta"):
        assert_array_equal(interval, interval.round())
    if SIZE_NAMES[model.family] == "trials":
        assert (interval[:, 1] <= X[:, 2]).all()


@pytest.mark.parametrize(
    ("family", "name"), [("poisson", "exposure"), ("binomial", "trials")]
)
def test_the_mean_is_proportional_to_a_named_column(family, name):
    X, y = glm_rows(family, 200)
    frame = pd.DataFrame(X, columns=["a", "b", "size"])[["a", "size", "b"]]
    model = NeuralRegressor(
        linear_net(), family=family, random_state=0, **{name: "size"}
    )
    model.fit(frame, y)
    tripled = frame.assign(size=3 * frame["size"])
    assert_allclose(model.predict(tripled), 3 * model.predict(frame))


@pytest.mark.parametrize("family", SIZE_NAMES)
def test_a_target_outside_the_support_names_the_family(family):
    X, y = glm_rows(family, 30)
    with pytest.raises(ValueError, match=f"The {family} family needs"):
        glm(family).fit(X, np.r_[-1, y[1:]])
