"""A chronological backtest at 90% on hourly electricity load, a day ahead.

    python benchmarks/forecast_load.py DATA [--model recursive]

DATA holds series/aep_hourly.csv.gz, from the repository e-dyn/gloria.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from skpi import NeuralForecaster, TrendForecaster, backtest

HORIZON = 24
STEP = 13  # so that the origins pass through every hour of the day and of the week


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument(
        "--model", choices=["auto", "direct", "recursive", "trend"], default="auto"
    )
    parser.add_argument("--origins", type=int, default=1350, help="1350 are two years")
    args = parser.parse_args()
    table = pd.read_csv(Path(args.data, "series/aep_hourly.csv.gz"))
    # The hour that the clocks repeat each autumn is in the file twice.
    load = table.groupby("Datetime")["AEP_MW"].mean()

    forecaster = NeuralForecaster(horizon=HORIZON, strategy=args.model, random_state=0)
    if args.model == "trend":
        forecaster = TrendForecaster(HORIZON, random_state=0)
    start = time.process_time()
    scores = backtest(
        forecaster, None, load, n_origins=args.origins, step=STEP
    ).by_step()
    scores.loc["mean"] = scores.mean()
    print(scores.loc[[1, 6, 12, 24, "mean"]].round(3))
    print(f"{time.process_time() - start:.0f} s of CPU")


if __name__ == "__main__":
    main()
