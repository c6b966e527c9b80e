"""Intervals through scikit-learn's wrappers, which cannot pass them on themselves."""

from ._predict import (
    confidence_level_of,
    cross_val_predict_interval,
    predict_distribution,
    predict_interval,
)
from ._routing import fit_arguments
from ._target import untransform
from ._unwrap import final_estimator, is_search, unwrap

__all__ = [
    "confidence_level_of",
    "cross_val_predict_interval",
    "final_estimator",
    "fit_arguments",
    "is_search",
    "predict_distribution",
    "predict_interval",
    "untransform",
    "unwrap",
]
