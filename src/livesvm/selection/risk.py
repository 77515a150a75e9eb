"""Estimates of the error on new rows that need no held-out data: leave-one-out, and Vapnik's bound."""

from math import comb, inf, log, sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from livesvm.estimators.exact import IncrementalSVM
from livesvm.estimators.svc import IncrementalSVC


def leave_one_out(
    estimator: Any, X: Any, y: Any = None, *, sample_weight: Any = None, method: str = "predict"
) -> np.ndarray:
    """For each row, what `method` gives when the model is fitted on all the others, at the full fit's gamma.

    Only support vectors are forgotten and learned again, unless every row bears on the solution.

    >>> leave_one_out(IncrementalSVC(kernel="linear", C=100), [[0], [1], [4], [5], [7]], [0, 0, 0, 1, 1])
    array([0, 0, 1, 0, 1])
    """
    if not isinstance(estimator, IncrementalSVM) or estimator.retention is not None:
        raise ValueError("leave_one_out needs one of livesvm's exact estimators, with no retention policy.")
    full = clone(estimator).fit(X, y, sample_weight)
    (X, y), weights = full.held_rows(), full.weights_
    model = clone(estimator).set_params(gamma=full.gamma_).fit(X, y, weights, ids=range(len(y)))
    outputs = getattr(model, method)(X)
    for row in model.rows_that_matter():
        alone = slice(row, row + 1)
        model.forget([row])
        # A precomputed kernel has a column for each row held, and to learn, one for the row itself.
        asked, learned = X[alone], X[alone]
        if model.kernel == "precomputed":
            asked, learned = X[alone, model.ids_], X[alone, [*model.ids_, row]]
        output = getattr(model, method)(asked)
        if output.shape[1:] != outputs.shape[1:]:
            raise ValueError(f"Row {row} is alone in its class, so {method} has another shape without it.")
        outputs[alone] = output
        model.partial_fit(learned, y[alone], weights[alone], ids=[row])
    return outputs


class RiskBound(NamedTuple):
    bound: float  # on the error rate; often above 1, and then it says nothing
    empirical_risk: float
    vc_dimension: float  # capped at the number of rows
    uncapped_vc_dimension: float
    radius: float  # of the rows' enclosing sphere in kernel space
    margin: float  # 1 / ‖w‖
    support_vector_bound: float  # on the leave-one-out error: the share of rows that are support vectors
    leave_one_out_error: float | None


def risk_bound(model: IncrementalSVC, *, eta: float = 0.05, with_leave_one_out: bool = True) -> RiskBound:
    """With probability 1 − η, risk ≤ empirical risk + √((h(ln(2l/h) + 1) − ln(η/4)) / l) on l rows.

    The VC dimension h is estimated as min(R²‖w‖², dimension) + 1 in kernel space.
    """
    if not isinstance(model, IncrementalSVC) or model.retention is not None:
        raise ValueError("The risk bound needs an IncrementalSVC with no retention policy.")
    if len(model.classes_) != 2:
        raise ValueError(
            f"Only binary classification is supported by the risk bound, but there is {len(model.classes_)} class(es)."
        )
    if model.kernel == "sigmoid" or (model.kernel == "poly" and model.coef0 < 0):
        raise ValueError("This kernel is indefinite, so it has no kernel space to measure the margin in.")
    if not 0 < eta < 1:
        raise ValueError(f"eta must be between 0 and 1, but is {eta}.")
    (X, y), weights = model.held_rows(), model.weights_
    counted, rows = weights > 0, int(np.count_nonzero(weights))
    coefs = model.dual_coef_.data if sparse.issparse(model.dual_coef_) else model.dual_coef_
    squared_norm, radius = max(2 * (model.objective_ + float(np.abs(coefs).sum())), 0.0), model.enclosing_radius()
    uncapped = min(radius**2 * squared_norm, _dimension(model)) + 1
    h = min(uncapped, rows)  # beyond 2l the formula falls again, and would reward overfitting

    fixed = clone(model).set_params(gamma=model.gamma_)
    empirical = float(np.mean((clone(fixed).fit(X, y, weights).predict(X) != y)[counted]))
    held_out = None
    if with_leave_one_out:
        held_out = float(np.mean((leave_one_out(fixed, X, y, sample_weight=weights) != y)[counted]))
    bound = empirical + sqrt((h * (log(2 * rows / h) + 1) - log(eta / 4)) / rows)
    margin = 1 / sqrt(squared_norm) if squared_norm else inf
    return RiskBound(bound, empirical, h, uncapped, radius, margin, len(model.support_) / rows, held_out)


def _dimension(model: IncrementalSVC) -> float:
    width = model.n_features_in_
    if model.kernel == "poly":
        return comb(width + model.degree - (model.coef0 == 0), model.degree)
    return width if model.kernel == "linear" else inf


class StructuralRiskSearch(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Choose the settings with the least `risk_bound`, and among equals the smallest uncapped VC dimension.

    Fitted: `best_estimator_`, `best_params_`, `best_index_`, `best_bound_` (a `RiskBound`), and `results_`, which has
    a list for `params` and for each field of the bound.
    """

    def __init__(self, estimator: IncrementalSVC, param_grid: Any, *, eta: float = 0.05) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.eta = eta

    def fit(self, X: Any, y: Any) -> Self:
        candidates = list(ParameterGrid(self.param_grid))
        models = (clone(self.estimator).set_params(**each).fit(X, y) for each in candidates)
        bounds = [risk_bound(model, eta=self.eta, with_leave_one_out=False) for model in models]
        fields = {name: [getattr(each, name) for each in bounds] for name in RiskBound._fields[:-1]}
        self.results_ = {"params": candidates, **fields}
        self.best_index_ = min(range(len(bounds)), key=lambda at: (bounds[at].bound, bounds[at].uncapped_vc_dimension))
        self.best_params_ = candidates[self.best_index_]
        self.best_estimator_ = best = clone(self.estimator).set_params(**self.best_params_).fit(X, y)
        self.best_bound_ = risk_bound(best, eta=self.eta)
        self.classes_, self.n_features_in_ = best.classes_, best.n_features_in_
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.sparse = False, True
        return tags
