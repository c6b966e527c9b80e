"""
A Pipeline on mixed types
=========================

Preprocess numbers, strings and missing values in your own way, and calibrate the whole
Pipeline. The data are scikit-learn's diabetes patients, with the sex written as text
and a tenth of the blood pressures blanked.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skpi import (
    ConformalRegressor,
    EnsembleRegressor,
    NeuralRegressor,
    cross_val_predict_interval,
)
from skpi.metrics import mpiw, picp
from skpi.plot import GroupCoverageDisplay, IntervalDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X["sex"] = X["sex"].map({1: "group 1", 2: "group 2"})
X["bp"] = X["bp"].mask(np.random.default_rng(0).random(len(X)) < 0.1)
X.iloc[:5, :5]

# %%
# The Pipeline goes inside the calibrator, so that no step is fitted on the rows that
# calibrate it. The networks scale their own inputs. A test set from so small a table
# would say little, so each row is predicted by a model that was fitted without it.

columns = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["sex"]),
    (SimpleImputer(add_indicator=True), make_column_selector(dtype_include="number")),
)
pipeline = make_pipeline(columns, EnsembleRegressor(NeuralRegressor(family="gamma"), 5))
model = ConformalRegressor(pipeline, random_state=0)

y_pred, interval = cross_val_predict_interval(model, X, y)
print(f"coverage {picp(y, interval):.1%}, width {mpiw(y, interval):.0f}")

# %%
# The gamma family keeps the bounds positive and lets them widen with the prediction.

_, (left, right) = plt.subplots(
    1, 2, figsize=(10, 4), width_ratios=[3, 2], layout="constrained"
)
IntervalDisplay.from_predictions(y, y_pred, interval, confidence_level=0.9, ax=left)
GroupCoverageDisplay.from_predictions(y, interval, by=X["sex"], ax=right)
plt.show()
