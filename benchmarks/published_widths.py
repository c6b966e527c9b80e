"""Compare the default's 95% widths with the tuned ensembles of Salem et al. (UAI 2020).

Usage: python benchmarks/published_widths.py DATA_FOLDER

Widths are in standard deviations of y, on random 90/10 splits. The published figure is
the narrowest in their Table 1 among the ensembles that cover 0.94 or more.
"""

import argparse

import numpy as np
import torch
from tabular_data import splits

from skpi import IntervalRegressor
from skpi.metrics import mpiw, picp

PUBLISHED = {
    "concrete": 0.99,
    "energy": 0.16,
    "kin8nm": 1.04,
    "naval": 0.05,
    "power": 0.80,
    "protein": 2.12,
    "wine": 2.62,
    "yacht": 0.12,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    print("set       published  skpi  coverage")
    for name, published in PUBLISHED.items():
        results = []
        for seed, X, y, X_test, y_test in splits(folder, name, train_share=0.9):
            model = IntervalRegressor(confidence_level=0.95, random_state=seed).fit(
                X, y
            )
            interval = model.predict(X_test, return_interval=True)[1]
            results.append([mpiw(y_test, interval) / y.std(), picp(y_test, interval)])
        width, coverage = np.mean(results, axis=0)
        print(f"{name:9} {published:9.2f} {width:5.3f} {coverage:9.3f}")


if __name__ == "__main__":
    main()
