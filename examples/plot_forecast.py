"""
Forecasting
===========

Forecast two years of the Mauna Loa carbon dioxide record, which ships with statsmodels.
The monthly series has a trend, a season and a few gaps.
"""

import matplotlib.pyplot as plt
from statsmodels.datasets import co2

from skpi import NeuralForecaster, TrendForecaster, backtest
from skpi.plot import ForecastDisplay

series = co2.load_pandas().data["co2"].resample("MS").mean()
past, future = series[:-24], series[-24:]
neural = NeuralForecaster(horizon=24, random_state=0).fit(None, past)
trend = TrendForecaster(horizon=24, use_laplace=True, random_state=0).fit(None, past)
neural.forecast().head()

# %%
# Both find the yearly season and continue the trend.

_, axes = plt.subplots(2, sharex=True, figsize=(8, 7), layout="constrained")
for ax, forecaster in zip(axes, [neural, trend], strict=True):
    ForecastDisplay.from_estimator(forecaster, y=future, ax=ax)
    ax.set(title=type(forecaster).__name__, ylabel="ppm")

# %%
# A path that starts high tends to stay high. So a band that holds all 24 months at once
# is wider than the interval for each month.

each, whole = neural.forecast(), neural.forecast(simultaneous=True)
time, yhat = each["time"], each["yhat"]
_, ax = plt.subplots(figsize=(8, 4), layout="constrained")
for frame, label in [(whole, "all months at once"), (each, "each month")]:
    ends = frame["observed_lower"] - yhat, frame["observed_upper"] - yhat
    ax.fill_between(
        time, *ends, color="C0", alpha=0.15 + 0.15 * (frame is each), label=label
    )
ax.plot(time, (neural.sample_paths(n_paths=6) - yhat.to_numpy()).T, "C0", linewidth=0.7)
ax.plot(time, future.to_numpy() - yhat, "k.", label="observed")
ax.set(ylabel="ppm above the forecast", title="Six paths and the 90% bounds")
ax.legend(loc="lower left")

# %%
# A backtest replays the last ten years, and scores each step ahead.

forecaster = NeuralForecaster(horizon=6, random_state=0)
backtest(forecaster, None, series, n_origins=120, step=1).by_step()

# %%
plt.show()
