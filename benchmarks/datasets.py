"""Real data sets from the folder LIVESVM_DATA, and simulated ones, prepared alike for every contestant."""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import StandardScaler

FOLDER = Path(os.environ.get("LIVESVM_DATA", Path(__file__).parents[2] / "shared" / "data"))


def read(name: str) -> tuple[Any, np.ndarray]:
    """Rows and targets as the file has them, less rows with empty cells."""
    if (path := FOLDER / f"{name}.libsvm.gz").exists():
        with gzip.open(path) as file:
            X, y = load_svmlight_file(file)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X, y
    table = pd.read_csv(FOLDER / f"{name}.csv.gz").dropna()
    return np.ascontiguousarray(table.iloc[:, :-1], np.float64), np.array(table.iloc[:, -1].tolist())


def shuffled(X: Any, y: np.ndarray, seed: int = 0) -> tuple[Any, np.ndarray]:
    order = np.random.default_rng(seed).permutation(len(y))
    return X[order], y[order]


def standardised(values: np.ndarray, train: int | None = None) -> np.ndarray:
    """Scaled by the first `train` rows."""
    columns = values.reshape(len(values), -1)
    return StandardScaler().fit(columns[:train]).transform(columns).reshape(values.shape)


def halved(y: np.ndarray) -> np.ndarray:
    """The first half of the classes against the rest."""
    classes = np.unique(y)
    return np.isin(y, classes[: len(classes) // 2]).astype(int)
