import pickle
import threading
import warnings
from functools import wraps

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks.datasets import read
from livesvm import (
    ClusteredSVR,
    IncrementalNuSVC,
    IncrementalNuSVR,
    IncrementalOneClassSVM,
    IncrementalSVC,
    IncrementalSVR,
    LivePipeline,
)
from livesvm.retention import Window
from livesvm.selection import StructuralRiskSearch, WarmSearchCV, leave_one_out, risk_bound
from tests.reference import outputs, tanimoto
from tests.samples import simulate

GRID = {"C": [10, 0.1, 1], "gamma": [0.1, "scale"]}
ROWS = 120
WEIGHTS = np.random.default_rng(0).uniform(size=ROWS)
GROUPS = np.arange(ROWS) % 7
CLOSE = 1e-5


def svc(**parameters):
    return IncrementalSVC(tol=1e-8, **parameters)


def svr(**parameters):
    return IncrementalSVR(tol=1e-8, **parameters)


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("svm", model)])


def mean_output(model, X, y=None):
    """Unlike accuracy, it shows any change in the solution."""
    return np.abs(model.decision_function(X)).mean()


def two_scores(model, X, y):
    return {"fit": model.score(X, y), "size": np.abs(model.predict(X)).mean()}


def fails_at_large_C(model, X, y):
    if model.C > 5:
        raise RuntimeError("no score")
    return model.score(X, y)


def learns_the_test_rows(model, X, y):
    score = model.score(X, y)
    model.partial_fit(X, y)
    return score


class Shifted(IncrementalSVR):
    def fit(self, X, y):
        return super().fit(X, y - y.mean() * self.C)


class Locked(StandardScaler):
    def fit(self, X, y=None):
        self.lock_ = threading.Lock()
        return super().fit(X, y)


def assert_same_search(estimator, grid, X, y, options=None, **params):
    """Both searches give the same results, attributes and kinds of warning. Returns ours."""
    searches = []
    warned = []
    for kind in (WarmSearchCV, GridSearchCV):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            searches.append(kind(estimator, grid, **options or {}).fit(X, y, **params))
        warned.append({each.category for each in caught})
    ours, theirs = searches
    assert warned[0] == warned[1]
    assert vars(ours).keys() == vars(theirs).keys()
    assert ours.estimator is estimator
    assert ours.n_jobs == theirs.n_jobs
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for name, values in theirs.cv_results_.items():
        if name == "params":
            assert ours.cv_results_[name] == values
        elif name.startswith(("param_", "rank_")):
            assert ours.cv_results_[name].dtype == values.dtype
            assert_equal(ours.cv_results_[name].tolist(), values.tolist(), err_msg=name)
        elif not name.endswith("_time"):
            assert_allclose(ours.cv_results_[name], values, atol=CLOSE, err_msg=name)
    for name in ("best_index_", "best_params_", "multimetric_", "n_splits_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    if theirs.refit:
        assert vars(ours.best_estimator_).keys() == vars(theirs.best_estimator_).keys()
        assert_allclose(ours.predict(X), theirs.predict(X), atol=CLOSE)
    return ours


SEARCHES = {
    "train scores": (svc(class_weight="balanced"), GRID, {"return_train_score": True, "scoring": mean_output}),
    "list of grids": (svc(), [GRID, {"kernel": ["linear"]}, {}], {}),
    "ν-classification": (IncrementalNuSVC(tol=1e-8), {"nu": [0.6, 0.3, 0.99]}, {"scoring": mean_output}),
    "ν-regression": (IncrementalNuSVR(tol=1e-8), {"nu": [0.6, 0.3]}, {}),
    "hard margin": (svr(gamma=1.0), {"C": [1, np.inf]}, {}),
    "probabilities": (svc(probability=True), GRID, {"scoring": "neg_log_loss"}),
    "other kernels": (svr(), {"kernel": ["matern", tanimoto], "C": [1, 5]}, {}),
    "live pipeline": (LivePipeline([("scale", StandardScaler()), ("svm", svr())]), {"svm__C": [5, 1]}, {}),
    "tied scores": (svc(), {"C": [2e-4, 1e-4, 3e-4]}, {}),
    "list of scorers": (svc(), GRID, {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}),
    "dict of scorers": (
        svr(),
        GRID,
        {"scoring": {"r2": "r2", "mae": make_scorer(mean_absolute_error)}, "refit": False},
    ),
    "scorer of dicts": (svr(), GRID, {"scoring": two_scores, "refit": "size"}),
    "callable refit": (svr(), GRID, {"scoring": two_scores, "refit": lambda results: results["std_test_fit"].argmin()}),
    "no refit": (svr(), GRID, {"refit": False}),
    "n_jobs": (svr(), GRID, {"n_jobs": 2, "pre_dispatch": 1}),
    "failing fits": (svr(), {"C": [5, -1, "big", 1], "gamma": [0.1, -1]}, {"return_train_score": True}),
    "failing fits with a score": (
        svr(),
        {"C": [1, np.nan, 5]},
        {"error_score": -7, "scoring": two_scores, "refit": "fit"},
    ),
    "failing scorer": (svr(), GRID, {"scoring": fails_at_large_C, "error_score": -7}),
    "one failing scorer": (svr(), GRID, {"scoring": {"a": fails_at_large_C, "b": "r2"}, "refit": "b"}),
    "scorer that learns": (svr(), GRID, {"scoring": learns_the_test_rows}),
    "time series": (svr(), GRID | {"epsilon": [0.05, 0.3]}, {"cv": TimeSeriesSplit(4, max_train_size=60)}),
    "shuffled": (svr(), GRID, {"cv": ShuffleSplit(3, random_state=0)}),
    "repeated rows": (svr(), GRID, {"cv": [(np.r_[:80, :20], np.r_[90:120]), (np.r_[:90, :10, :5], np.r_[90:120])]}),
    "one class": (IncrementalOneClassSVM(tol=1e-8, gamma=0.2), {"nu": [0.5, 0.1, 0.3]}, {"scoring": mean_output}),
    "indefinite": (svr(coef0=-1, gamma=1), {"C": [1, 10], "kernel": ["sigmoid", "poly"]}, {"cv": 3}),
    "max_iter": (svr(max_iter=20), GRID, {}),
    "retention": (svr(retention=Window(50)), GRID | {"retention__n": [30, 90]}, {"cv": KFold(3)}),
    "own fit": (Shifted(tol=1e-8), GRID, {}),
    "clustered": (ClusteredSVR(), {"C": [1, 10]}, {"cv": 2}),
    "pipeline": (scaled(svr()), {"svm__C": [5, 1], "scale__with_std": [True, False]}, {}),
    "nested pipeline": (make_pipeline(scaled(svr())), {"pipeline__svm__C": [5, 1]}, {}),
    "steps in the grid": (
        scaled(SVR()),
        {"svm": [svr(), SVR()], "svm__C": [5, 1], "scale": [StandardScaler(), None]},
        {},
    ),
    "lambdas": (
        make_pipeline(FunctionTransformer(), svr(gamma=0.2)),
        {"functiontransformer__func": [lambda X: X, lambda X: 2 * X], "incrementalsvr__C": [5, 1]},
        {},
    ),
    "unpicklable step": (make_pipeline(Locked(), svr()), {"incrementalsvr__C": [5, 1]}, {}),
}


@pytest.mark.parametrize(("estimator", "grid", "options"), SEARCHES.values(), ids=SEARCHES)
def test_warm_search_gives_grid_searchs_results(estimator, grid, options):
    X, y = simulate(estimator, ROWS, classes=3)
    assert_same_search(estimator, grid, pd.DataFrame(X, columns=list("abcd")), y, options)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("params", [{"sample_weight": WEIGHTS}, {"ids": [f"row {n}" for n in range(ROWS)]}])
def test_warm_search_with_fit_parameters(form, params):
    X, y = simulate(svr(), ROWS)
    assert_same_search(svr(), GRID, form(X.clip(0)), y, {"cv": GroupKFold(4)}, groups=GROUPS, **params)


def test_warm_search_with_weights_for_a_step():
    X, y = simulate(svr(), ROWS)
    assert_same_search(scaled(svr()), {"svm__C": [5, 1]}, X, y, svm__sample_weight=WEIGHTS)


def test_warm_search_without_targets():
    X, _ = simulate(svr(), ROWS)
    assert_same_search(
        IncrementalOneClassSVM(tol=1e-8, gamma=0.2), {"nu": [0.5, 0.2]}, X, None, {"scoring": mean_output}
    )


def test_warm_search_where_a_fold_lacks_a_class():
    X, y = simulate(svc(), ROWS)
    y[:10] = 2
    model = svc(gamma=0.2, class_weight={0: 1, 2: 3})  # which `fit` refuses when class 2 is absent
    splits = [(np.r_[:100], np.r_[100:120]), (np.r_[10:110], np.r_[110:120])]
    search = assert_same_search(model, {"C": [1, 5]}, X, y, {"cv": splits, "error_score": -7})
    assert_array_equal(search.cv_results_["split1_test_score"], -7)


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("fit_request", [True, False, "fit_weight"])
@pytest.mark.parametrize("scoring", [None, "one", "several"])
def test_warm_search_routes_metadata(in_pipeline, fit_request, scoring):
    X, y = simulate(svr(), ROWS)
    with config_context(enable_metadata_routing=True):
        model = svr(gamma=0.2).set_fit_request(sample_weight=fit_request).set_score_request(sample_weight=True)
        if in_pipeline:
            model = scaled(model)
            model["scale"].set_fit_request(sample_weight=True)
        weighted = get_scorer("r2").set_score_request(sample_weight=True)
        unweighted = get_scorer("r2").set_score_request(sample_weight=False)
        scorers = {None: None, "one": weighted, "several": {"score": weighted, "plain": unweighted}}
        options = {"cv": GroupKFold(4), "scoring": scorers[scoring], "refit": "score", "error_score": "raise"}
        params = {"fit_weight": 1 - WEIGHTS} if fit_request == "fit_weight" else {}
        grid = {"svm__C" if in_pipeline else "C": [5, 1]}
        assert_same_search(model, grid, X, y, options, groups=GROUPS, sample_weight=WEIGHTS, **params)


def test_warm_search_cuts_a_precomputed_kernel_both_ways():
    X, y = simulate(svr(), ROWS)
    model = make_pipeline(SVR(kernel="precomputed"))
    assert_same_search(model, {"svr__C": [5, 1]}, rbf_kernel(X), y, {"error_score": "raise"})


@pytest.mark.parametrize(
    ("grid", "options", "params"),
    [
        ({"C": [1, -1]}, {"error_score": "raise"}, {}),
        ({"C": [1, 10]}, {"error_score": "raise", "scoring": fails_at_large_C}, {}),
        ({"C": [-1, -2]}, {}, {}),
        ({"C": []}, {}, {}),
        ([], {}, {}),
        ({"c": [1]}, {}, {}),
        (GRID, {"scoring": ["r2", "explained_variance"]}, {}),
        (GRID, {"cv": "five"}, {}),
        (GRID, {"error_score": "raise"}, {"weights": WEIGHTS}),
    ],
)
def test_warm_search_fails_as_grid_search_does(grid, options, params):
    X, y = simulate(svr(), ROWS)
    failures = []
    for kind in (WarmSearchCV, GridSearchCV):
        with pytest.raises((RuntimeError, TypeError, ValueError)) as failure:
            kind(svr(), grid, **options).fit(X, y, **params)
        failures.append((failure.type, str(failure.value).replace(kind.__name__, "").strip().splitlines()[0]))
    assert failures[0] == failures[1]


def test_a_warm_search_can_be_nested_and_keeps_no_solutions():
    X, y = simulate(svr(), ROWS)
    ours, theirs = (kind(svr(), GRID, cv=3) for kind in (WarmSearchCV, GridSearchCV))
    assert_allclose(cross_val_score(ours, X, y, cv=2), cross_val_score(theirs, X, y, cv=2), atol=CLOSE)
    assert len(pickle.dumps(ours.fit(X, y))) == pytest.approx(len(pickle.dumps(theirs.fit(X, y))), rel=0.05)


@pytest.fixture
def work(monkeypatch):
    """Counts the calls of `fit`, and the solver's steps in any call."""
    counts = {"fits": 0, "steps": 0}

    def counted(method):
        @wraps(method)
        def call(self, *arguments, **keywords):
            method(self, *arguments, **keywords)
            counts["fits"] += method.__name__ == "fit"
            counts["steps"] += int(np.sum(self.n_iter_))
            return self

        return call

    for kind in (IncrementalSVR, IncrementalOneClassSVM):
        for name in ("fit", "partial_fit", "forget"):
            monkeypatch.setattr(kind, name, counted(getattr(kind, name)))
    return counts


PATH = [1.5, 1, 1.25, 1.75, 2]


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "fits"),
    [
        (IncrementalSVR(), {"C": PATH, "gamma": [0.1, 0.3]}, {}, 2),
        (IncrementalSVR(), {"C": PATH, "epsilon": [0.1, 0.3]}, {}, 10),
        (IncrementalSVR(gamma=0.2), {"C": [1]}, {"cv": LeaveOneOut(), "scoring": "neg_mean_absolute_error"}, 1),
        (IncrementalOneClassSVM(gamma=0.2), {"nu": [0.32, 0.3, 0.31, 0.33]}, {"scoring": mean_output}, 1),
        (make_pipeline(FunctionTransformer(lambda X: X), scaled(IncrementalSVR())), {"pipeline__svm__C": PATH}, {}, 5),
    ],
)
def test_warm_starts_save_work(estimator, grid, options, fits, work):
    X, y = simulate(svr(), ROWS)
    WarmSearchCV(estimator, grid, refit=False, n_jobs=2, **options).fit(pd.DataFrame(X), y)
    assert work["fits"] == fits
    warm_steps = work["steps"]
    GridSearchCV(estimator, grid, refit=False, **options).fit(pd.DataFrame(X), y)
    assert warm_steps < work["steps"] - warm_steps


@pytest.mark.parametrize(("gamma", "fits"), [("scale", 25), (0.2, 1)])
def test_solutions_are_kept_only_within_working_memory(gamma, fits, work):
    X, y = simulate(svr(), ROWS)
    with config_context(working_memory=0):
        assert_same_search(svr(gamma=gamma), {"C": PATH}, X, y, {"refit": False})
    assert work["fits"] == fits + 25  # with those of GridSearchCV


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
