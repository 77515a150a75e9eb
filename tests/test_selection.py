import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.datasets import read
from livesvm import ClusteredSVR, IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR
from livesvm.retention import Window
from livesvm.selection import StructuralRiskSearch, WarmSearchCV, leave_one_out, risk_bound
from tests.reference import outputs
from tests.samples import simulate

GRID = {"C": [10, 0.1, 1], "gamma": [0.1, "scale"]}


@pytest.mark.parametrize(
    ("estimator", "grid", "options"),
    [
        (IncrementalSVC(tol=1e-7, class_weight="balanced"), GRID, {"return_train_score": True}),
        (
            IncrementalSVC(tol=1e-7),
            [GRID, {"kernel": ["linear"]}],
            {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"},
        ),
        (IncrementalSVR(tol=1e-7), GRID | {"epsilon": [0.05, 0.3]}, {"cv": TimeSeriesSplit(4, max_train_size=150)}),
        (IncrementalSVR(tol=1e-7, retention=Window(50)), GRID | {"retention__n": [30, 90]}, {"cv": KFold(3)}),
        (
            make_pipeline(StandardScaler(), IncrementalSVR(tol=1e-7)),
            {"incrementalsvr__C": [1, 5], "standardscaler__with_std": [True, False]},
            {},
        ),
        (ClusteredSVR(), {"C": [1, 10]}, {"cv": 2}),
    ],
)
def test_warm_search_gives_grid_searchs_results(estimator, grid, options):
    X, y = simulate(estimator, 300, classes=3)
    X = pd.DataFrame(X, columns=list("abcd"))
    ours, theirs = (search(estimator, grid, **options).fit(X, y) for search in (WarmSearchCV, GridSearchCV))
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for name, values in theirs.cv_results_.items():
        if name.startswith(("split", "mean_t", "std_t")):
            assert_allclose(ours.cv_results_[name], values, atol=1e-5, err_msg=name)
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, pytest.approx(theirs.best_score_, abs=1e-5))
    assert ours.score(X, y) == theirs.score(X, y)


def test_warm_search_with_weights_sparse_rows_and_a_bad_setting():
    X, y = simulate(IncrementalSVR(), 200)
    weights = np.random.default_rng(0).uniform(size=200)
    with pytest.warns((FitFailedWarning, UserWarning)):
        ours, theirs = (
            search(IncrementalSVR(tol=1e-7, gamma=0.2), {"C": [-1, 1, 5]}).fit(
                sparse.csr_matrix(X), y, sample_weight=weights
            )
            for search in (WarmSearchCV, GridSearchCV)
        )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-5)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])


def test_leave_one_out_equals_refits_on_heart_scale(data):
    X, y = read("heart_scale")
    X, settings = X.toarray(), {"gamma": 1 / 13, "tol": 1e-7}
    refits = [
        SVC(**settings).fit(np.delete(X, row, 0), np.delete(y, row)).decision_function(X[[row]])[0]
        for row in range(270)
    ]
    assert_allclose(leave_one_out(IncrementalSVC(**settings), X, y, method="decision_function"), refits, atol=1e-4)
    assert_array_equal(leave_one_out(IncrementalSVC(**settings), X, y), np.sign(refits))


@pytest.mark.parametrize(
    "model",
    [
        IncrementalSVC(class_weight="balanced"),
        IncrementalSVC(C=1e-3),
        IncrementalSVR(epsilon=0.5),
        IncrementalOneClassSVM(nu=0.2),
    ],
)
def test_leave_one_out_where_any_row_may_matter(model):
    X, y = simulate(model, 50)
    model = clone(model).set_params(gamma=0.3, tol=1e-8)
    refits = [outputs(clone(model).fit(np.delete(X, row, 0), np.delete(y, row)), X[[row]])[0] for row in range(50)]
    method = "predict" if isinstance(model, IncrementalSVR) else "decision_function"
    assert_allclose(leave_one_out(model, X, y, method=method), refits, atol=1e-5)


def test_the_risk_bound_by_hand():
    X = np.repeat([[-3.0, 0, 0, 0, 0, 0], [-2, 0, 0, 0, 0, 0], [2, 0, 0, 0, 0, 0], [5, 0, 0, 0, 0, 0]], 100, axis=0)
    found = risk_bound(IncrementalSVC(kernel="linear", tol=1e-8).fit(X, X[:, 0] > 0))
    assert (found.radius, found.margin, found.vc_dimension) == pytest.approx((4, 2, 5), rel=1e-3)
    assert found.bound == pytest.approx(np.sqrt((5 * (np.log(800 / 5) + 1) - np.log(0.05 / 4)) / 400), rel=1e-3)
    assert (found.empirical_risk, found.leave_one_out_error) == (0, 0)


def test_the_radius_agrees_with_a_general_optimiser():
    X, y = simulate(IncrementalSVC(), 30)
    K = (0.5 * X @ X.T + 1) ** 2
    constraint = {"type": "eq", "fun": lambda share: share.sum() - 1}
    best = minimize(
        lambda share: share @ K @ share - share @ np.diag(K),
        np.full(30, 1 / 30),
        bounds=[(0, 1)] * 30,
        constraints=constraint,
    )
    model = IncrementalSVC(kernel="poly", degree=2, gamma=0.5, coef0=1).fit(X, y)
    assert model.enclosing_radius() == pytest.approx(np.sqrt(-best.fun), rel=1e-3)


def test_structural_risk_does_not_reward_overfitting():
    X, y = simulate(IncrementalSVC(), 400)
    search = StructuralRiskSearch(IncrementalSVC(), {"C": [0.3, 1e4], "gamma": [0.1, 100]}).fit(X, y)
    assert search.best_params_ == {"C": 0.3, "gamma": 0.1}
    assert max(search.results_["vc_dimension"]) == 400 < max(search.results_["uncapped_vc_dimension"])
    assert search.best_bound_.leave_one_out_error <= search.best_bound_.support_vector_bound
