"""What the diagnostics need to know about a fitted model."""

from typing import Any

import numpy as np

from skpi.wrappers import confidence_level_of, final_estimator

from ._arguments import check_level

_ASSUMED_CALIBRATION_ROWS = 250


def level_of(estimator: Any, confidence_level: Any) -> float:
    """Return the level asked for, or else the estimator's highest."""
    if confidence_level is None:
        confidence_level = np.max(confidence_level_of(estimator))
    return check_level(confidence_level)


def calibration_rows(estimator: Any) -> float:
    """Return how many held-out rows set the width of the intervals."""
    model = final_estimator(estimator)
    if hasattr(getattr(model, "history_", None), "n_effective"):
        return model.history_.n_effective
    if hasattr(model, "n_calibration_"):
        return model.n_calibration_
    if hasattr(model, "oob_rows_"):
        return len(model.oob_rows_)
    if hasattr(model, "trained_") and len(model.trained_.held_out[0]):
        return len(model.trained_.held_out[0])
    if hasattr(model, "estimator_"):
        return calibration_rows(model.estimator_)
    return _ASSUMED_CALIBRATION_ROWS
