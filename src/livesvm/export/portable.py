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
from livesvm.table.fitted import FittedCommittee, FittedTarget
from livesvm.table.model import TableModel

EXPORTABLE = "Retune, or fit again, with --exportable."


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


class PortableCommittee(NamedTuple):
    name: str
    inputs: FittedCommittee
    archive: Portable | None


def portables(model: Any, target: str | None) -> list[Portable | PortableCommittee]:
    if isinstance(model, LivePipeline):
        part = _portable("y", model[-1], None, None, 0.0, 1.0)
        scalings = tuple(each for name, step in model.steps[:-1] for each in scalings_of(name, step))
        return [part._replace(scalings=scalings)]
    if not isinstance(model, TableModel):
        return [_portable("y", model, None, None, 0.0, 1.0)]
    fitted = model.fitted_targets()
    return [_of_target(name, fitted[name]) for name in ([require(target, fitted)] if target else fitted)]


def _of_target(name: str, each: FittedTarget | FittedCommittee) -> Portable | PortableCommittee:
    if each.dates:
        raise ValueError(
            f"The date column {each.dates[0]!r} cannot be exported. Retune with --ignore for it, or --exportable."
        )
    if each.lags:
        advice = "Retune with --lags 0." if isinstance(each, FittedCommittee) else EXPORTABLE
        raise ValueError(f"The model of {name!r} uses lags, which cannot be exported. {advice}")
    if not (each.numbers or (each.categories if isinstance(each, FittedCommittee) else each.indicators)):
        raise ValueError("The model has no inputs that can be exported.")
    if isinstance(each, FittedCommittee) and len(each.constant):
        svm = each.archive
        return PortableCommittee(
            name, each, svm and _portable(name, svm.estimator, svm.classes, svm, svm.shift, svm.unit)
        )
    if isinstance(each, FittedCommittee) or each.estimator is None:
        raise ValueError(f"The model holds no labelled rows for {name!r}.")
    return _portable(name, each.estimator, each.classes, each, each.shift, each.unit)


def _portable(
    name: str, estimator: Any, names: Any, inputs: FittedTarget | None, shift: float, unit: float
) -> Portable:
    if not isinstance(estimator, IncrementalSVM):
        advice = "Only the exact estimators can be: alone, in a LivePipeline or in a table model."
        if inputs is not None:
            advice += f" {EXPORTABLE}"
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
