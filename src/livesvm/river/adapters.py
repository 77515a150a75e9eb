"""The river classifier, regressor and anomaly detector."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from river import base
from river.utils import dataframe

from livesvm.estimators.nu_svc import IncrementalNuSVC
from livesvm.estimators.one_class import IncrementalOneClassSVM
from livesvm.estimators.svc import IncrementalSVC
from livesvm.estimators.svr import IncrementalNuSVR, IncrementalSVR
from livesvm.river.base import Adapter, rows_of_frame, series_like
from livesvm.river.columns import checked_number
from livesvm.river.learner import last_step

_DEFAULT_NU = 0.1  # scikit-learn's 0.5 would put half of the normal rows outside the boundary


class SupervisedAdapter(Adapter):
    def learn_one(self, x: dict[Hashable, Any], y: Any, w: float = 1.0, *, id: Any = None) -> None:
        """Learn a row.

        Parameters
        ----------
        x : dict
            Numbers, by feature name. An absent feature is 0.
        y : label or number
            The target.
        w : float, default=1
            The row's weight.
        id : int, str, UUID or time, optional
            Give one to every row or to none. If it is held, this row replaces that one.
        """
        self._learn_one(x, y, w, id)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, *, ids: Any = None, at_once: bool = False) -> None:
        """Learn the rows of a data frame: all of them, or on an error none.

        Parameters
        ----------
        X : data frame of n_rows
        y, w, ids : series of n_rows
            As for `learn_one`. One weight may serve for all.
        at_once : bool, default=False
            Solve once, which is far quicker. The model then matches a loop of `learn_one` only within `tol`.
        """
        self._learn_many(X, y, w, ids, at_once)

    def predict_one(self, x: dict[Hashable, Any], **kwargs: Any) -> Any:
        """The estimator's prediction. Features that no row held has are ignored, and so are `kwargs`."""
        return self._predict([x])[0]

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row of a data frame, as a series."""
        return series_like(X, self._predict(rows_of_frame(X)))

    def _predict(self, rows: list[Any]) -> list[Any]:
        raise NotImplementedError


class RiverClassifier(SupervisedAdapter, base.Classifier):
    """A river classifier that equals a fresh SVM on the rows it holds. With no rows, it predicts None.

    Parameters
    ----------
    estimator : IncrementalSVC, IncrementalNuSVC, or a LivePipeline that ends in one, optional
        Its parameters are copied, and it is never changed. The default, `IncrementalSVC(probability=True)`, keeps
        every row. For an endless stream, pass one with `retention=`.

    Examples
    --------
    >>> model = RiverClassifier()
    >>> model.learn_one({"degrees": 5}, "cold")
    >>> model.learn_one({"degrees": 30, "sun": 1}, "warm")
    >>> model.predict_one({"degrees": 27})
    'warm'
    >>> model.forget(1)
    >>> model.predict_proba_one({"degrees": 27})
    {'cold': 1.0}
    """

    _wraps = (IncrementalSVC, IncrementalNuSVC)

    def __init__(self, estimator: Any = None) -> None:
        super().__init__(IncrementalSVC(probability=True) if estimator is None else estimator)
        self._labels: dict[Any, Any] = {}  # each as it was given, since an array changes its type

    def predict_proba_one(self, x: dict[Hashable, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of each class held. The likeliest need not be the one that `predict_one` gives."""
        return {label: float(chances[0]) for label, chances in self._probabilities([x]).items()}

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row of a data frame, as a frame with a column for each class."""
        return dataframe.to_native_frame(self._probabilities(rows_of_frame(X)), like=dataframe.into_frame(X))

    @property
    def _multiclass(self) -> bool:
        return True

    def _probabilities(self, rows: list[Any]) -> dict[Any, np.ndarray]:
        if not last_step(self.estimator_).probability:
            raise NotImplementedError("There are no probabilities unless the estimator has probability=True.")
        chances = self._ask("predict_proba", rows)
        return {} if chances is None else dict(zip(self._as_given(self.estimator_.classes_), chances.T, strict=True))

    def _predict(self, rows: list[Any]) -> list[Any]:
        labels = self._ask("predict", rows)
        return [None] * len(rows) if labels is None else self._as_given(labels)

    def _as_given(self, labels: np.ndarray) -> list[Any]:
        return [self._labels.get(label, label) for label in labels.tolist()]

    def _checked_targets(self, y: list[Any]) -> np.ndarray:
        for label in y:
            if not (isinstance(label, str | np.bool_) or (isinstance(label, Real) and float(label).is_integer())):
                raise ValueError(f"A label must be a bool, a whole number or text, but is {label!r}.")
        if len({isinstance(label, str) for label in y}) > 1:
            raise ValueError("The labels mix text and numbers.")
        self._labels = {label: label for label in y} | self._labels
        # NumPy would write the name of an Enum's member, where its text is meant.
        return np.array([str.__str__(label) if isinstance(label, str) else label for label in y])

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with super()._changing():
            yield
            if self._learner.seen:  # a label leaves with its last row
                self._labels = {label: label for label in self._as_given(self.estimator_.classes_)}


class RiverRegressor(SupervisedAdapter, base.Regressor):
    """A river regressor that equals a fresh SVM on the rows it holds. With no rows, it predicts 0.

    Parameters
    ----------
    estimator : IncrementalSVR, IncrementalNuSVR, or a LivePipeline that ends in one, optional
        Its parameters are copied, and it is never changed. The default, `IncrementalSVR()`, keeps every row.
        For an endless stream, pass one with `retention=`.

    Examples
    --------
    >>> model = RiverRegressor(IncrementalSVR(kernel="linear", C=100, epsilon=0))
    >>> model.learn_one({"load": 0}, 0, id="a")
    >>> model.learn_one({"load": 1}, 20, id="b")
    >>> model.learn_one({"load": 1}, 2, id="b")  # a correction
    >>> round(model.predict_one({"load": 2}), 2)
    4.0
    """

    _wraps = (IncrementalSVR, IncrementalNuSVR)

    def __init__(self, estimator: Any = None) -> None:
        super().__init__(IncrementalSVR() if estimator is None else estimator)

    def _predict(self, rows: list[Any]) -> list[float]:
        predictions = self._ask("predict", rows)
        return [0.0] * len(rows) if predictions is None else predictions.tolist()

    def _checked_targets(self, y: list[Any]) -> np.ndarray:
        return np.array([checked_number(target, "The target") for target in y])


class RiverAnomalyDetector(Adapter, base.AnomalyDetector):
    """A river anomaly detector that equals a fresh one-class SVM on the rows it holds. With no rows, it scores 0.

    Parameters
    ----------
    estimator : IncrementalOneClassSVM, or a LivePipeline that ends in one, optional
        Its parameters are copied, and it is never changed. The default, `IncrementalOneClassSVM(nu=0.1)`, keeps
        every row. For an endless stream, pass one with `retention=`.

    Examples
    --------
    >>> model = RiverAnomalyDetector(IncrementalOneClassSVM(gamma=0.1))
    >>> for bar in (0, 1, 2, 3):
    ...     model.learn_one({"bar": bar})
    >>> model.score_one({"bar": 1.5}) < 0 < model.score_one({"bar": 20})
    True
    """

    _wraps = (IncrementalOneClassSVM,)

    def __init__(self, estimator: Any = None) -> None:
        super().__init__(IncrementalOneClassSVM(nu=_DEFAULT_NU) if estimator is None else estimator)

    def learn_one(self, x: dict[Hashable, Any], *, w: float = 1.0, id: Any = None) -> None:
        """Learn a row. The parameters are those of `RiverRegressor.learn_one`."""
        self._learn_one(x, None, w, id)

    def learn_many(self, X: Any, *, w: Any = 1.0, ids: Any = None, at_once: bool = False) -> None:
        """Learn the rows of a data frame. The parameters are those of `RiverRegressor.learn_many`."""
        self._learn_many(X, None, w, ids, at_once)

    def score_one(self, x: dict[Hashable, Any], **kwargs: Any) -> float:
        """Higher is more anomalous, and above 0 is outside the boundary. `kwargs` are ignored.

        It is −`decision_function` / (ν × the weight held). Without the divisor, scores would grow with the stream,
        and a threshold or a quantile of earlier ones would soon be too low.
        """
        decisions = self._ask("decision_function", [x])
        if decisions is None:
            return 0.0
        svm = last_step(self.estimator_)
        return float(-decisions[0] / (svm.nu * svm.weights_.sum()))
