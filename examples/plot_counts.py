"""
Counts
======

Predict yearly visits to the doctor in the RAND Health Insurance Experiment, which ships
with statsmodels. The count families give whole-number bounds that are never negative.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import train_test_split
from statsmodels.datasets import randhie

from skpi import NeuralRegressor
from skpi.metrics import crps, interval_score, picp
from skpi.plot import PITDisplay

data = randhie.load_pandas()
X_train, X_test, y_train, y_test = train_test_split(
    data.exog, data.endog, train_size=4000, test_size=3000, random_state=0
)
models = {
    family: NeuralRegressor(family=family, random_state=0).fit(X_train, y_train)
    for family in ["poisson", "negative_binomial"]
}
models["negative_binomial"].predict(X_test[:5], return_interval=True)[1]

# %%
# A Poisson's variance equals its mean. Real counts usually vary more, so its 90%
# intervals fall short. The negative binomial learns the dispersion. It covers more than
# 90%, because whole-number bounds cannot split a count.

scores = {}
for family, model in models.items():
    _, interval = model.predict(X_test, return_interval=True)
    scores[family] = {
        "coverage": picp(y_test, interval),
        "interval score": interval_score(y_test, interval),
        "CRPS": crps(y_test, model.predict_distribution(X_test)),
    }
pd.DataFrame(scores).T.round(2)

# %%
# The PIT histogram breaks ties at random, so it is flat for the right distribution of
# counts too. A U shape means too little spread.

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (family, model) in zip(axes, models.items(), strict=True):
    PITDisplay.from_estimator(model, X_test, y_test, ax=ax)
    ax.set(title=family, ylim=(0, 4))
plt.show()
