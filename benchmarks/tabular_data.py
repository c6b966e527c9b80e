"""The nine real regression sets, and their splits."""

from pathlib import Path

import numpy as np
import pandas as pd

SETS = [
    "yacht",
    "energy",
    "concrete",
    "wine",
    "kin8nm",
    "power",
    "bike",
    "naval",
    "protein",
]


def splits(folder, name, train_share=0.8):
    """Yield `seed, X_train, y_train, X_test, y_test`: five splits if small, else one.

    `folder` holds `tabular/<name>.csv.gz`, with the target in the column "target".
    """
    table = pd.read_csv(Path(folder) / "tabular" / f"{name}.csv.gz")
    y, X = table.pop("target").to_numpy(float), table.to_numpy(float)
    for seed in range(5 if len(y) < 2000 else 1):
        order = np.random.default_rng(seed).permutation(len(y))
        train, test = np.split(order, [round(train_share * len(y))])
        yield seed, X[train], y[train], X[test], y[test]
