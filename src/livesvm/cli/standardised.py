"""An estimator behind a scaler that follows the rows learned so far."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.preprocessing import StandardScaler


class Standardised(BaseEstimator):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._past, self._running, self._scaler = [(X, y)], StandardScaler().fit(X), StandardScaler().fit(X)
        self._centre: float
        self._unit: float
        self._centre, self._unit = (0, 1) if is_classifier(self) else (y.mean(), y.std() or 1)
        self._model = clone(self.estimator).fit(*self._encode(X, y))
        return self

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._past.append((X, y))
        if np.abs(np.log(self._running.partial_fit(X).scale_ / self._scaler.scale_)).max() > np.log(1.25):
            return self.fit(*map(np.concatenate, zip(*self._past, strict=True)))
        self._model.partial_fit(*self._encode(X, y))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        predicted = self._model.predict(self._scaler.transform(X))
        return predicted if is_classifier(self) else predicted * self._unit + self._centre

    def _encode(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._scaler.transform(X), y if is_classifier(self) else (y - self._centre) / self._unit
