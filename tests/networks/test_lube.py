import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from skpi import LUBERegressor
from skpi.metrics import picp
from tests.estimators import bounds
from tests.nets import small_net, wavy, wavy_mean

X_NEW, Y_NEW = wavy(3000, seed=1)


@pytest.mark.parametrize("level", [0.6, 0.9])
@pytest.mark.parametrize(
    "settings", [{}, {"callbacks": None, "train_split": None}], ids=["stops", "fixed"]
)
def test_covers_new_rows_around_a_sensible_point(level, settings):
    model = LUBERegressor(small_net(**settings), confidence_level=level, random_state=0)
    y_pred, interval = model.fit(*wavy(1500)).predict(X_NEW, return_interval=True)
    assert abs(picp(Y_NEW, interval) - level) < 0.06
    assert np.abs(y_pred - wavy_mean(X_NEW)).mean() < 0.12
    assert np.diff(interval).mean() < 1.25 * np.ptp(
        np.quantile(Y_NEW - wavy_mean(X_NEW), [(1 - level) / 2, (1 + level) / 2])
    )


def test_width_follows_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1500, 1))
    y = 3 * X[:, 0] + (0.1 + X[:, 0]) * rng.normal(size=1500)
    model = LUBERegressor(small_net(), random_state=0).fit(X, y)
    narrow, wide = np.diff(bounds(model, [[0.1], [0.9]]))[:, 0]
    assert wide > 2.5 * narrow


def test_is_tied_to_its_levels():
    model = LUBERegressor(small_net(), confidence_level=[0.9, 0.5], random_state=0)
    both = bounds(model.fit(*wavy(1500)), X_NEW)
    assert_allclose(picp(Y_NEW, both), [0.9, 0.5], atol=0.08)
    assert_allclose(bounds(model, X_NEW, confidence_level=0.5), both[..., 1])
    assert not hasattr(model, "predict_distribution")
    with pytest.raises(ValueError, match="tied to the confidence_level"):
        bounds(model, X_NEW, confidence_level=0.8)


def test_row_losses_add_up_to_the_loss_of_each_members_batch():
    generator = torch.Generator().manual_seed(0)
    outputs = torch.randn(2, 50, 3, generator=generator).double().requires_grad_()
    y = torch.randn(2, 50, 1, generator=generator).double()
    objective = LUBERegressor(penalty=7, steepness=5)._objective(np.zeros((9, 1)), None)
    losses = objective.train().losses(outputs, y, None).mean((1, 2))

    for k, loss in enumerate(losses):
        (lower, centre, upper), t = objective.params(outputs)[k, :, 0].T, y[k, :, 0]
        width, unit = upper - lower, (upper - lower).mean().item()
        soft = (5 * (upper - t) / unit).sigmoid() * (5 * (t - lower) / unit).sigmoid()
        quality = (
            width[(lower <= t) & (t <= upper)].mean()
            + 7 * 50**0.5 * unit * (0.9 - soft.mean()).relu() ** 2
            + ((lower - t).relu() + (t - upper).relu()).mean() / 0.1
        )
        expected = 0.1 * quality + (t - centre).abs().mean()
        torch.testing.assert_close(loss, expected)
        torch.testing.assert_close(
            *(
                torch.autograd.grad(v, outputs, retain_graph=True)
                for v in (loss, expected)
            )
        )


@pytest.mark.parametrize("name", ["penalty", "steepness"])
def test_bad_settings_are_named(name):
    with pytest.raises(ValueError, match=name):
        LUBERegressor(small_net(), **{name: 0}).fit(*wavy(50))
