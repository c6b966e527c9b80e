"""
A grid search with interval scorers
===================================

Tune the width and the depth of your own network with scikit-learn's search. The data
are synthetic, so the best possible score is known.
"""

import matplotlib.pyplot as plt
import pandas as pd
import torch
from sklearn.model_selection import GridSearchCV
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from torch import nn

from skpi import ConformalRegressor, QuantileNetRegressor
from skpi.datasets import make_kabir
from skpi.metrics import interval_score, interval_scorer
from skpi.plot import IntervalDisplay


class MLP(nn.Sequential):
    def __init__(self, n_features_in, n_outputs, width=32, depth=2):
        layers = [nn.Linear(n_features_in, width), nn.SiLU()]
        for _ in range(depth - 1):
            layers += [nn.Linear(width, width), nn.SiLU()]
        super().__init__(*layers, nn.Linear(width, n_outputs))


net = NeuralNetRegressor(
    MLP,
    optimizer=torch.optim.Adam,
    lr=0.02,
    max_epochs=60,
    callbacks=[EarlyStopping(patience=15, load_best=True)],
    verbose=0,
)
X, y, oracle = make_kabir(4, n_samples=1500, quantiles=[0.05, 0.95], random_state=0)

# %%
# A list of metrics predicts once for all of them. Choose by the interval score, which
# the true quantiles minimise. Coverage cannot choose: calibration gives it to every
# candidate, however poor.

search = GridSearchCV(
    ConformalRegressor(QuantileNetRegressor(net), random_state=0),
    {
        "estimator__net__module__width": [2, 8, 32],
        "estimator__net__module__depth": [1, 3],
    },
    scoring=interval_scorer(["interval_score", "picp", "mpiw"]),
    refit="interval_score",
    cv=3,
).fit(X, y)

results = pd.DataFrame(search.cv_results_).filter(regex="^(param|mean_test)_")
results.columns = results.columns.str.replace(r".*(__|test_)", "", regex=True)
results[["interval_score", "mpiw"]] *= -1  # scorers negate losses
results.round(2)

# %%
# A search's ``predict`` gives only points. The displays, and
# :func:`skpi.predict_interval`, reach the intervals of its best estimator.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
scores = results.pivot(index="width", columns="depth", values="interval_score")
scores.plot.bar(ax=left, rot=0, ylabel="interval score (dashes: true quantiles)")
left.axhline(interval_score(y, oracle), color="0.3", linestyle="--")
X_test, y_test = make_kabir(4, "test", n_samples=300, random_state=0)
IntervalDisplay.from_estimator(search, X_test, y_test, ax=right)
plt.show()
