"""Input checks that the clusterers share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data


def checked_points(clusterer: BaseEstimator, X: Any, *, reset: bool) -> np.ndarray:
    if not reset:
        check_is_fitted(clusterer)
    X = validate_data(clusterer, X, reset=reset, dtype=np.float64, order="C")
    if np.abs(X).max() > 1e140:
        raise ValueError("X has values so large that their squares overflow. Scale the features.")
    return X if X.flags.carray else X.copy()
