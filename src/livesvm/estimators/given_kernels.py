"""Checks on X where the user supplies the kernel, as a function or as its values."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from livesvm.estimators.checks import checked_X
from livesvm.kernels.precomputed import KernelRows
from livesvm.store import Store
from livesvm.store.ids import Id

_SYMMETRY_SAMPLE = 64  # rows
_MOST_ASYMMETRY = 1e-4  # of the largest entry: float32 rounding passes


def checked_items(estimator: BaseEstimator, X: Any, *, reset: bool, allow_empty: bool = False) -> Any:
    """Rows for a kernel function. Numbers keep their type, since it may work on bits; anything else is an object."""
    if sparse.issparse(X):
        return checked_X(estimator, X, reset=reset, allow_empty=allow_empty)
    if isinstance(X, str | bytes | dict) or not hasattr(X, "__len__"):
        raise ValueError(f"X must be an array or a list with an entry for each row, not a {type(X).__name__}.")
    items = _as_array(X)
    if len(items) == 0 and not allow_empty:
        raise ValueError("X has no rows.")
    if items.ndim == 2:
        validate_data(estimator, X if hasattr(X, "columns") else items, reset=reset, skip_check_array=True)
    elif reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = items.shape[1] if items.ndim > 1 else 1
    return items


def _as_array(X: Any) -> np.ndarray:
    if hasattr(X, "__array__"):
        items = np.asarray(X)
        return items.astype(object) if items.dtype.kind in "US" else items
    # NumPy would also unpack any object with a length, such as a fingerprint.
    if all(isinstance(row, list | tuple | np.ndarray) for row in X):
        with suppress(ValueError):  # rows of unequal length
            if (items := np.asarray(X)).dtype.kind in "biuf":
                return items
    return np.fromiter(X, object, len(X))


def checked_entries(estimator: BaseEstimator, X: Any, *, reset: bool, allow_empty: bool) -> np.ndarray:
    """The store checks that they are finite as it copies them, which saves a pass."""
    if reset:
        vars(estimator).pop("feature_names_in_", None)
    return _as_entries(X, ensure_all_finite=False, ensure_min_samples=not allow_empty, ensure_min_features=0)


def training_entries(X: np.ndarray, store: Store | None, ids: list[Id] | None, n_jobs: int | None) -> KernelRows:
    """Columns are the rows held, then the rows given: all of them, or only those that replace none."""
    count = len(X)
    held = np.empty(0, np.int64) if store is None else store.held()
    slots = np.full(count, -1) if store is None or ids is None else store.find(ids)
    is_new = slots < 0
    slots[is_new] = (0 if store is None else store.size) + np.arange(np.count_nonzero(is_new))
    if X.shape[1] == len(held) + count:
        columns = np.concatenate((np.where(np.isin(held, slots), -1, held), slots))
    elif X.shape[1] == len(held) + np.count_nonzero(is_new):
        columns = np.concatenate((held, slots[is_new]))
    elif len(held) == 0:
        raise ValueError(f"A precomputed kernel must be a square matrix, but X has the shape {X.shape}.")
    else:
        raise ValueError(
            f"A precomputed kernel needs a column for each of the {len(held)} rows held, in the order of ids_, and "
            f"then for each of the {count} given. X has {X.shape[1]} columns."
        )
    _require_symmetry(X, slots, columns)
    return KernelRows(X, columns, n_jobs)


def query_entries(X: Any, store: Store) -> KernelRows:
    X = _as_entries(X)
    if X.shape[1] != store.count:
        raise ValueError(
            f"X has {X.shape[1]} features, but the precomputed kernel is expecting {store.count} features as input: "
            "one for each row held, in the order of ids_."
        )
    return KernelRows(X, store.held(), None)


def _as_entries(X: Any, **checks: Any) -> np.ndarray:
    if sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels cannot be used. Pass X.toarray().")
    return check_array(X, dtype=np.float64, order="C", input_name="X", **checks)


def _require_symmetry(X: np.ndarray, slots: np.ndarray, columns: np.ndarray) -> None:
    """Only one of each two entries is kept. A sample shows whether the other was meant to differ."""
    rows = np.arange(0, len(X), 1 + len(X) // _SYMMETRY_SAMPLE)
    order = columns.argsort(kind="stable")
    among = X[np.ix_(rows, order[columns[order].searchsorted(slots[rows])])]
    if not np.isfinite(among).all():
        raise ValueError("The precomputed kernel contains NaN or infinity.")
    if np.abs(among - among.T).max(initial=0.0) > _MOST_ASYMMETRY * np.abs(among).max(initial=0.0):
        raise ValueError(
            "The precomputed kernel is not symmetric among the rows given. Are its columns in the order of the rows?"
        )
