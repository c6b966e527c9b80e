import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from skpi.strategies.linearized._curvature import Curvature
from skpi.strategies.linearized._linearization import Linearization


class Wired(nn.Module):
    """Some layers, and a function of them and the input."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        self.slope = nn.Parameter(torch.tensor(0.5))

    def forward(self, x):
        return self.function(x, *self.layers) * self.slope


MODULES = {
    "in place": lambda: nn.Sequential(
        nn.Linear(3, 5), nn.ELU(inplace=True), nn.Linear(5, 2, bias=False)
    ),
    "normalised": lambda: nn.Sequential(
        nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 1)
    ),
    "layer run twice": lambda: Wired(lambda x, a: a(a(x).tanh()), nn.Linear(3, 3)),
    "weight used twice": lambda: Wired(lambda x, a: a(x) @ a.weight, nn.Linear(3, 4)),
    "unused head": lambda: Wired(
        lambda x, a, b: torch.cat([a(x), b(x).detach()], 1),
        nn.Linear(3, 1),
        nn.Linear(3, 1),
    ),
    "sequence": lambda: Wired(
        lambda x, a: a(x[..., None]).sin().sum(1), nn.Linear(1, 2)
    ),
    "recurrent": lambda: Wired(
        lambda x, a, b: b(a(x[..., None])[0][:, -1]),
        nn.LSTM(1, 4, batch_first=True),
        nn.Linear(4, 1),
    ),
    "embedding": lambda: Wired(lambda x, a: a((x > 0).sum(1)), nn.Embedding(4, 1)),
}


def finite_differences(module, X):
    module = module.double().eval()
    columns = []
    with torch.no_grad():
        for weights in module.parameters():
            flat = weights.view(-1)
            for k in range(len(flat)):
                flat[k] += 1e-6
                above = module(X)[:, 0]
                flat[k] -= 2e-6
                columns.append((above - module(X)[:, 0]) / 2e-6)
                flat[k] += 1e-6
    return torch.stack(columns, dim=1).numpy()


@pytest.mark.parametrize("name", MODULES)
def test_gradients_equal_finite_differences(name):
    torch.manual_seed(0)
    module, X = MODULES[name](), torch.randn(9, 3).double()
    linearization = Linearization(module, X[:4].float(), last_layer=False)
    with torch.inference_mode():
        J = linearization(X.numpy())
    expected = finite_differences(module, X)
    weights = nn.utils.parameters_to_vector(module.parameters()).detach().numpy()
    # The columns come in another order, which products between rows ignore.
    assert linearization.n_weights == expected.shape[1]
    assert_allclose(J.inner(J), expected @ expected.T, atol=1e-7)
    assert_allclose(J.dense() @ J.dense().T, J.inner(J), atol=1e-12)
    assert_allclose(J.dot(linearization.weights), expected @ weights, atol=1e-7)


def test_the_last_layer_is_a_regression_on_the_hidden_features():
    torch.manual_seed(0)
    module, X = MODULES["normalised"]().double().eval(), torch.randn(9, 3).double()
    J = Linearization(module, X[:4], last_layer=True)(X.numpy())
    assert_allclose(J.dense(), np.c_[module[:-1](X).detach().numpy(), np.ones(9)])


@pytest.mark.parametrize("n_features", [3, 20])
@pytest.mark.parametrize("sandwich", [False, True])
def test_leaving_groups_out_equals_refitting(sandwich, n_features):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, n_features)), rng.normal(size=12)
    weight, groups = rng.uniform(0.5, 2, 12), np.arange(12) // 3
    module = nn.Linear(n_features, 1, bias=False)
    linearization = Linearization(module, torch.tensor(X[:4]), last_layer=False)
    covariance = Curvature(linearization, X, y, weight, 0).invert(2.0, sandwich)
    together = (groups[:, None] == groups) * weight
    undo, variances = covariance.leave_out(linearization(X), together)

    def ridge(kept):
        weighted = X.T * weight * kept
        inverse = np.linalg.inv(weighted @ X + 2 * np.eye(n_features))
        spread = inverse @ weighted @ X @ inverse if sandwich else inverse
        return y - X @ inverse @ weighted @ y, (X @ spread * X).sum(axis=1)

    out = groups == 1
    errors, expected = ridge(~out)
    assert_allclose((undo @ ridge(True)[0])[out], errors[out], rtol=1e-6)
    assert_allclose(variances[out], expected[out], rtol=1e-6)
