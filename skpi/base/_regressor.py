"""`fit` and `predict`, written once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skpi.distributions import Distribution, concatenate
from skpi.inputs import (
    Sample,
    check_bounds,
    check_choice,
    check_levels,
    count_rows,
    make_rng,
    row_chunks,
)


class BaseIntervalRegressor(RegressorMixin, BaseEstimator):
    """The base of all skpi estimators.

    A subclass takes `confidence_level`, `bounds` and `random_state`, and writes two
    methods: ``_fit(sample, rng)`` and ``_distribution(X)``. Points, intervals, bands,
    bounds, chunking and metadata routing follow from those.
    """

    confidence_level: Any
    bounds: Any
    random_state: Any

    # Requested by default, so that pipelines pass them on when routing is enabled.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}
    __metadata_request__predict: ClassVar = dict.fromkeys(
        ["return_interval", "confidence_level", "kind", "return_std"], True
    )

    # If true, `_distribution` is only meant to be read at the fitted levels.
    _tied_to_levels = False
    _chunk_rows = 4096

    def _fit(self, sample: Sample, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _distribution(self, X: Any) -> Distribution:
        """Predict for one chunk of rows, whose feature names have been checked."""
        raise NotImplementedError

    def _distribution_at(self, X: Any, levels: np.ndarray) -> Distribution:
        """Like `_distribution`, but only these levels have to be right."""
        return self._distribution(X)

    def _point(self, X: Any) -> np.ndarray:
        """Return what `_distribution(X).mean()` would; override if that is cheaper."""
        return self._distribution(X).mean()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the model. If that fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n, ...)
        y : array-like of shape (n,) or (n, m)
        sample_weight : array-like of shape (n,), default=None
            The relative importance of each row, in training and in calibration.
        groups : array-like of shape (n,), default=None
            Rows with the same label stay on one side of every internal split.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            sample = Sample.check(X, y, sample_weight, groups)
            self._begin_fit(X, sample.y)
            if not get_tags(self).target_tags.multi_output:
                self._check_single_output(sample.y, y)
            self._fit(sample, make_rng(self.random_state))
        return self

    def predict(
        self,
        X: Any,
        return_interval: bool = False,
        confidence_level: Any = None,
        kind: str = "prediction",
        return_std: bool = False,
    ) -> Any:
        """Predict values, and on request their intervals or standard deviations.

        Parameters
        ----------
        X : array-like of shape (n, ...)
        return_interval : bool, default=False
        confidence_level : float or list of k floats, default=None
            None means the estimator's own.
        kind : {"prediction", "confidence"}, default="prediction"
            Whether the interval or the standard deviation describes an observation, or
            the model's uncertainty about the expected value.
        return_std : bool, default=False

        Returns
        -------
        y_pred : ndarray of shape (n,) or (n, m)
        interval : ndarray of shape (*y_pred.shape, 2) or (*y_pred.shape, 2, k)
            Lower and upper bounds, if `return_interval`.
        std : ndarray of shape y_pred.shape
            If `return_std`.
        """
        X = self._check_input(X)
        check_choice("kind", kind, ["prediction", "confidence"])
        if return_interval and return_std:
            raise ValueError("Ask for return_interval or return_std, not both.")
        if return_std and self._tied_to_levels:
            raise ValueError(
                f"{type(self).__name__} has no standard deviation: use return_interval."
            )
        if confidence_level is not None and not return_interval:
            raise ValueError("confidence_level needs return_interval=True.")
        if kind == "confidence" and not (return_interval or return_std):
            raise ValueError("kind='confidence' needs return_interval or return_std.")
        levels = self._levels(confidence_level) if return_interval else None

        results: list[np.ndarray] = []
        for rows, chunk in row_chunks(X, self._chunk_rows):
            parts = self._predict_chunk(chunk, levels, return_std, kind == "confidence")
            results = results or [
                np.empty((count_rows(X), *p.shape[1:])) for p in parts
            ]
            for result, part in zip(results, parts, strict=True):
                result[rows] = part
        return tuple(results) if len(results) > 1 else results[0]

    @available_if(lambda self: not self._tied_to_levels)
    def predict_distribution(self, X: Any) -> Distribution:
        """Predict the distribution of each row's outcome.

        Parameters
        ----------
        X : array-like of shape (n, ...)

        Returns
        -------
        Distribution
            Has `mean`, `std`, `cdf`, `ppf`, `logpdf` and `sample`, and agrees with the
            intervals of `predict`.
        """
        return self._whole_distribution(X)

    def _whole_distribution(self, X: Any) -> Distribution:
        chunks = row_chunks(self._check_input(X), self._chunk_rows)
        return concatenate([self._bounded(chunk) for _, chunk in chunks])

    def _bounded(self, X: Any) -> Distribution:
        return self._distribution(X).within(*self.bounds_)

    def _predict_chunk(
        self, X: Any, levels: np.ndarray | None, return_std: bool, of_mean: bool
    ) -> list[np.ndarray]:
        if levels is not None:
            predicted = self._distribution_at(X, levels.ravel()).within(*self.bounds_)
            ends = predicted.band if of_mean else predicted.interval
            return [predicted.mean(), ends(levels)]
        if return_std:
            predicted = self._bounded(X)
            return [
                predicted.mean(),
                predicted.band_std() if of_mean else predicted.std(),
            ]
        return [np.clip(self._point(X), *self.bounds_)]

    def _levels(self, confidence_level: Any) -> np.ndarray:
        if self._tied_to_levels and confidence_level is None:
            return self.levels_
        own = confidence_level is None
        levels = check_levels(self.confidence_level if own else confidence_level)
        if self._tied_to_levels and not np.isin(levels, self.levels_).all():
            raise ValueError(
                f"{type(self).__name__} is tied to the confidence_level it was fitted "
                f"with, {self.levels_.tolist()}. Refit it for {levels.tolist()}."
            )
        return levels

    def _begin_fit(self, X: Any, y: np.ndarray) -> None:
        """Set the fitted attributes that all estimators have."""
        validate_data(self, X, skip_check_array=True)
        self.levels_ = check_levels(self.confidence_level)
        self.bounds_ = check_bounds(self.bounds, y)

    def _check_single_output(self, checked: np.ndarray, given: Any) -> None:
        if checked.ndim > 1:
            raise ValueError(
                f"{type(self).__name__} takes one output, but y has shape "
                f"{checked.shape}. Fit one model for each column."
            )
        if np.asarray(given).ndim > 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=3,
            )

    def _check_input(self, X: Any) -> Any:
        fits = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if fits and X.shape[1:] == (getattr(self, "n_features_in_", None),):
            return X  # the checks below would cost a single row dearly
        check_is_fitted(self)
        if hasattr(self, "n_features_in_") and getattr(X, "ndim", 2) == 1:
            raise ValueError(
                "Expected a 2D array, got a 1D array. Reshape your data with "
                "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row."
            )
        return validate_data(self, X, skip_check_array=True, reset=False)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Forget the last fit, and bring it back if the new one does not finish."""
        before = dict(vars(self))
        for name in before:
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
