"""
Diagnosing intervals
====================

Intervals can cover 90% overall and still fail the rows that matter. In these synthetic
data the noise grows with the mean.
"""

import textwrap

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from skpi import ConformalRegressor, IntervalRegressor
from skpi.datasets import make_kabir
from skpi.diagnostics import diagnose
from skpi.plot import CalibrationCurveDisplay, GroupCoverageDisplay

X_train, y_train = make_kabir(4, n_samples=3000, random_state=0)
X_test, y_test = make_kabir(4, "test", random_state=0)

# %%
# Calibrated trees give every row the same margin.

trees = HistGradientBoostingRegressor(max_depth=3)
same_margin = ConformalRegressor(trees, random_state=0).fit(X_train, y_train)
print(diagnose(same_margin, X_test, y_test))

# %%
# The default estimator lets the width depend on the row.

own_margin = IntervalRegressor(random_state=0).fit(X_train, y_train)
diagnose(own_margin, X_test, y_test).to_frame().round(3)

# %%
# The calibration curve averages over all rows, and hides what the groups show.

_, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
models = {"same margin": same_margin, "own margin": own_margin}
for ax, (name, model) in zip(axes[1:], models.items(), strict=True):
    CalibrationCurveDisplay.from_estimator(model, X_test, y_test, name=name, ax=axes[0])
    GroupCoverageDisplay.from_estimator(model, X_test, y_test, ax=ax)
    ax.set(title=name, xlim=(0.55, 1.01))
plt.show()

# %%
# Now let the level of y creep up along the rows. Several checks fail, and the report
# picks the one that explains the others.

drifting = y_test + np.linspace(0, 2, len(y_test))
print(textwrap.fill(str(diagnose(own_margin, X_test, drifting).cause), 80))
