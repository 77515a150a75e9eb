"""Checks on parameters and input. Plain arrays take a short way, since a one-row update is itself short."""

from math import inf
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from livesvm._rules import FLAG, NOT_NEGATIVE, POSITIVE, THREADS, Rule, at_least, is_real, one_of
from livesvm.kernels.kernel import PRECOMPUTED
from livesvm.kernels.kinds import KINDS
from livesvm.kernels.rows import Matrix, all_finite, is_canonical
from livesvm.retention import Policy


def _class_weight(value: Any) -> bool:
    if isinstance(value, dict):
        return all(is_real(weight) and weight >= 0 for weight in value.values())
    return value is None or (isinstance(value, str) and value == "balanced")


_NAMED_KERNEL = one_of(*KINDS, PRECOMPUTED)
RULES: dict[str, Rule] = {
    "C": (lambda value: POSITIVE[0](value) or (isinstance(value, Real) and value == inf), "a number above 0"),
    "kernel": (lambda value: _NAMED_KERNEL[0](value) or callable(value), _NAMED_KERNEL[1] + ", or a function"),
    "degree": at_least(0),
    "gamma": (
        lambda value: value in ("scale", "auto") if isinstance(value, str) else NOT_NEGATIVE[0](value),
        "'scale', 'auto' or " + NOT_NEGATIVE[1],
    ),
    "coef0": (is_real, "a finite number"),
    "tol": POSITIVE,
    "cache_size": POSITIVE,
    "max_iter": at_least(-1),
    "epsilon": NOT_NEGATIVE,
    "nu": (lambda value: is_real(value) and 0 < value <= 1, "above 0 and at most 1"),
    "class_weight": (_class_weight, "None, 'balanced', or a dict of weights that are 0 or more"),
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": FLAG,
    "probability": FLAG,
    "shrinking": FLAG,
    "retention": (lambda value: value is None or isinstance(value, Policy), "None or a policy, such as Window(1000)"),
    "n_jobs": THREADS,
    "device": one_of("cpu", "cuda"),
}


def _is_ready(estimator: BaseEstimator, X: Any) -> bool:
    if type(X) not in (np.ndarray, sparse.csr_matrix, sparse.csr_array) or hasattr(estimator, "feature_names_in_"):
        return False
    if X.dtype != np.float64 or X.shape[1:] != (estimator.n_features_in_,) or X.shape[0] == 0:
        return False
    if type(X) is np.ndarray:
        return X.flags.carray and all_finite(X.reshape(-1))
    return is_canonical(X) and all_finite(X.data) and get_tags(estimator).input_tags.sparse


def checked_X(estimator: BaseEstimator, X: Any, *, reset: bool, allow_empty: bool = False) -> Matrix:
    """Finite float64 rows: a writable C-ordered array, or canonical CSR. It may be the caller's own."""
    if not reset and _is_ready(estimator, X):
        return X
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse=get_tags(estimator).input_tags.sparse and "csr",
        dtype=np.float64,
        order="C",
        ensure_min_samples=not allow_empty,
    )
    if isinstance(X, np.ndarray):
        return X if X.flags.carray else X.copy()
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]} features; the limit is 2**31 - 1.")
    X = sparse.csr_matrix(X, copy=True)
    X.check_format()
    X.sum_duplicates()
    return X


def _one_a_row(values: Any, name: str, count: int) -> np.ndarray:
    if values is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if type(values) is not np.ndarray or values.ndim != 1:
        if name == "y":
            values = column_or_1d(values, warn=True)
        else:
            values = check_array(values, ensure_2d=False, ensure_min_samples=0, input_name=name)
    if values.shape != (count,):
        raise ValueError(f"X has {count} rows but {name} has shape {values.shape}: inconsistent numbers of samples.")
    return values


def checked_numbers(values: Any, name: str, count: int) -> np.ndarray:
    values = _one_a_row(values, name, count)
    if values.dtype != np.float64 or not np.isfinite(values).all():
        values = check_array(values, ensure_2d=False, ensure_min_samples=0, dtype=np.float64, input_name=name)
    if count and np.abs(values).max() > 1e100:
        raise ValueError(f"{name} has values so large that sums of them overflow. Scale it.")
    return values


def checked_weights(weights: Any, count: int) -> np.ndarray:
    if weights is None:
        return np.ones(count)
    weights = checked_numbers(np.full(count, weights) if isinstance(weights, Real) else weights, "sample_weight", count)
    if (weights < 0).any():
        raise ValueError(f"sample_weight must not be negative, but row {weights.argmin()} has {weights.min()}.")
    return weights


def checked_labels(y: Any, count: int, known: np.ndarray) -> np.ndarray:
    """Class labels that can be sorted together with the `known` ones."""
    y = _one_a_row(y, "y", count)
    if y.dtype.kind == "O" and not all(isinstance(label, str) for label in y):
        odd = next(label for label in y if not isinstance(label, str))
        raise ValueError(f"Unknown label type: y holds objects, so all must be text, but one is {odd!r}.")
    is_whole = y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and (y == y.round()).all()
    if y.dtype.kind not in "biuUO" and not is_whole:
        check_classification_targets(checked_numbers(y, "y", count) if y.dtype.kind == "f" else y)
    if count and len(known) and (y.dtype.kind in "UO") != (known.dtype.kind in "UO"):
        raise ValueError(
            f"The label {y.tolist()[0]!r} cannot join labels like {known.tolist()[0]!r}: text and numbers do not mix."
        )
    return y
