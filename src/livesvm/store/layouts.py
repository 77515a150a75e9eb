"""Chooses how a store keeps X: for the first rows given, and for rows that were saved."""

from typing import Any

import numpy as np
from scipy import sparse

from livesvm._undo import Undo
from livesvm.kernels.precomputed import KernelRows
from livesvm.store.features import DenseFeatures, Features, NarrowSparseFeatures, SparseFeatures
from livesvm.store.items import Items
from livesvm.store.triangle import Triangle


def empty_features(like: Any, for_function: bool = False) -> Features:
    """`for_function` keeps dense rows as they are given, for a kernel function to read."""
    if isinstance(like, KernelRows):
        return Triangle(np.empty(0))
    if not sparse.issparse(like):
        return Items(like[:0].copy()) if for_function else DenseFeatures(like.shape[1])
    is_narrow = like.shape[1] <= NarrowSparseFeatures.most_columns
    return NarrowSparseFeatures(like.shape[1]) if is_narrow else SparseFeatures(like.shape[1])


def features_of(X: Any, for_function: bool = False) -> Features:
    features = empty_features(X, for_function)
    features.append(0, X, Undo())
    return features


def features_from_state(state: Any) -> tuple[Features, int]:
    """The features, and how many rows they have."""
    if not isinstance(state, dict):
        return features_of(state), len(state)
    if "items" in state:
        return Items(state["items"].copy()), len(state["items"])
    if "triangle" in state:
        triangle = Triangle(np.array(state["triangle"]))
        return triangle, triangle.size
    shape = len(state["pointers"]) - 1, state["width"]
    X = sparse.csr_matrix((state["values"], state["columns"], state["pointers"]), shape=shape, dtype=np.float64)
    X.check_format()
    return features_of(X), shape[0]
