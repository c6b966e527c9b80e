"""Every public regressor, built small. A new one is picked up by its name."""

from inspect import signature

import skpi
from tests.nets import small_net

NAMES = [name for name in skpi.__all__ if name.endswith("Regressor")]


def accepts(name, parameter):
    return parameter in signature(getattr(skpi, name)).parameters


def make(name, net=None, **params):
    """Return the estimator around `net`, or around a small net with dropout."""
    if net is None:
        net = small_net(module__dropout=0.05, max_epochs=20)
    defaults = {"net": net, "estimator": net, "n_estimators": 5, "random_state": 0}
    defaults = {key: value for key, value in defaults.items() if accepts(name, key)}
    return getattr(skpi, name)(**{**defaults, **params})


def bounds(model, X, **options):
    return model.predict(X, return_interval=True, **options)[1]
