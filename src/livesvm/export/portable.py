"""One target's fitted function, in the terms that both formats share."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from livesvm.estimators.exact import IncrementalSVM
from livesvm.export.scaling import Scaling, scalings_of
from livesvm.pipeline import LivePipeline
from livesvm.reading.names import require
from livesvm.table.model import TableModel
from livesvm.table.views import FittedTarget


class Portable(NamedTuple):
    """Signs are LIBSVM's: a pair's decision value is positive for its first class. Targets are in their own units."""

    name: str
    estimator: Any
    coefs: np.ndarray
    intercepts: np.ndarray
    classes: list[Any] | None
    inputs: FittedTarget | None
    shift: float
    unit: float
    scalings: tuple[Scaling, ...] = ()  # a pipeline's steps

    def decisions(self, X: Any) -> np.ndarray:
        """What the live model gives, with a column for each pair and scikit-learn's signs."""
        if is_regressor(self.estimator):
            return self.shift + self.unit * self.estimator.predict(X)[:, None]
        if self.classes is not None and len(self.classes) > 2:
            return self.estimator.pair_decisions(X)
        return self.estimator.decision_function(X)[:, None]

    def require_kernel(self, known: Collection[str], format: str) -> None:
        name = self.estimator.kernel_.name
        if name not in known:
            raise ValueError(f"The {name} kernel cannot be exported as {format}, which takes {', '.join(known)}.")

    @property
    def is_one_class(self) -> bool:
        return not (is_classifier(self.estimator) or is_regressor(self.estimator))


def portables(model: Any, target: str | None) -> list[Portable]:
    if isinstance(model, LivePipeline):
        part = _portable("y", model[-1], None, None, 0.0, 1.0)
        scalings = tuple(each for name, step in model.steps[:-1] for each in scalings_of(name, step))
        return [part._replace(scalings=scalings)]
    if not isinstance(model, TableModel):
        return [_portable("y", model, None, None, 0.0, 1.0)]
    fitted = model.fitted_targets()
    parts = []
    for name in [require(target, fitted)] if target else fitted:
        each = fitted[name]
        advice = "Fit again with --exportable."
        if each.dates:
            raise ValueError(f"The date column {each.dates[0]!r} cannot be exported. {advice}")
        if each.lags:
            raise ValueError(f"The model of {name!r} uses lags, which cannot be exported. {advice}")
        if not (each.numbers or each.indicators):
            raise ValueError("The model has no inputs that can be exported.")
        if each.estimator is None:
            raise ValueError(f"The model holds no labelled rows for {name!r}.")
        parts.append(_portable(name, each.estimator, each.classes, each, each.shift, each.unit))
    return parts


def _portable(
    name: str, estimator: Any, names: Any, inputs: FittedTarget | None, shift: float, unit: float
) -> Portable:
    if not isinstance(estimator, IncrementalSVM):
        advice = "Only the exact estimators can be: alone, in a LivePipeline or in a table model."
        if inputs is not None:
            advice += " Fit again with --exportable."
        raise ValueError(f"A {type(estimator).__name__} cannot be exported. {advice}")
    coefs: Any = estimator.dual_coef_
    classes = None
    if is_classifier(estimator):
        classes = [each if names is None else names[each] for each in estimator.classes_.tolist()]
        if len(classes) < 2:
            raise ValueError("A model that has seen only one class cannot be exported.")
        if estimator.break_ties:
            raise ValueError("Neither format can break ties by margin. Set break_ties=False.")
        unit = -1.0 if len(classes) == 2 else 1.0
    coefs = coefs.toarray() if sparse.issparse(coefs) else coefs
    return Portable(name, estimator, unit * coefs, unit * estimator.intercept_ + shift, classes, inputs, shift, unit)
