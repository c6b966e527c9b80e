"""
Intervals from a raw table
==========================

Fit the default estimator on the diabetes data that ships with scikit-learn, and check
its 90% intervals on patients that it has not seen.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from skpi import IntervalRegressor
from skpi.metrics import mpiw, picp
from skpi.plot import IntervalDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = IntervalRegressor(random_state=0).fit(X_train, y_train)
y_pred, interval = model.predict(X_test, return_interval=True)
print(f"Coverage of the 90% intervals: {picp(y_test, interval):.1%}")
print(f"Mean width: {mpiw(y_test, interval):.1f}")

IntervalDisplay.from_estimator(model, X_test, y_test)
plt.savefig("intervals.png", dpi=110, bbox_inches="tight")
print("Saved the plot as intervals.png")
