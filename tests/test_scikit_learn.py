"""The estimators behave as scikit-learn's do."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from livesvm import (
    ClusteredSVR,
    IncrementalNuSVC,
    IncrementalNuSVR,
    IncrementalOneClassSVM,
    IncrementalSVC,
    IncrementalSVR,
    LivePipeline,
)
from livesvm.cluster import FuzzyCMeans, NeighborGraphClustering, SelfOrganizingMap, SOMKMeans
from livesvm.retention import Budget
from livesvm.selection import StructuralRiskSearch, WarmSearchCV
from tests.reference import dense, outputs, scikit_learn_fit
from tests.samples import ESTIMATORS, NU_ESTIMATORS, simulate


@parametrize_with_checks(
    [
        *(estimator(tol=1e-10) for estimator in ESTIMATORS),
        IncrementalSVC(kernel="matern", tol=1e-10),
        IncrementalNuSVC(nu=0.3, tol=1e-9),  # some checks have classes too unequal for 0.5
        IncrementalNuSVR(tol=1e-10),
        ClusteredSVR(),
        FuzzyCMeans(3),
        NeighborGraphClustering(a=3),
        SelfOrganizingMap((1, 3)),
        SOMKMeans(3, grid=(4, 4)),
        StructuralRiskSearch(IncrementalSVC(), {"C": [1, 10]}),
        WarmSearchCV(IncrementalSVC(gamma=0.5), {"C": [1, 10]}, cv=2, error_score="raise"),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_class_weight_classifiers": "As in NuSVC, class_weight has no effect"}
        if isinstance(estimator, IncrementalNuSVC)
        else {}
    ),
)
@pytest.mark.filterwarnings("ignore:.*the classes overlap")  # as they do, where the labels are random
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", ESTIMATORS + NU_ESTIMATORS)
def test_parameters_and_defaults_are_scikit_learns(ours):
    theirs = getattr(svm, ours.__name__.removeprefix("Incremental"))
    expected = {name: value for name, value in theirs().get_params().items() if name != "probability"}
    assert expected.items() <= ours().get_params().items()


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [(IncrementalSVC, 4), (IncrementalNuSVC, 3), *((each, 2) for each in ESTIMATORS + NU_ESTIMATORS)],
)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_fitted_attributes_are_scikit_learns(estimator, classes, kernel, form):
    model = estimator(kernel=kernel, tol=1e-9, coef0=1)
    X, y = simulate(model, 80, width=5, classes=classes)
    X = form(X + 1)
    peer = scikit_learn_fit(model.fit(X, y), X, y)
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_", "shape_fit_", "fit_status_"]
    for name in [*names, "coef_", "classes_", "class_weight_", "offset_"]:
        assert hasattr(model, name) == hasattr(peer, name), name
        if hasattr(peer, name):
            ours, theirs = getattr(model, name), getattr(peer, name)
            assert sparse.issparse(ours) == sparse.issparse(theirs), name
            assert_allclose(dense(ours), dense(theirs), atol=2e-3, strict=True, err_msg=name)
    assert np.shape(model.n_iter_) == np.shape(peer.n_iter_)
    assert_allclose(outputs(model, X), outputs(peer, X), atol=1e-3)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_are_scikit_learns(break_ties):
    random = np.random.default_rng(0)
    X, y, probes = random.normal(size=(100, 2)), random.integers(0, 5, 100), random.normal(size=(500, 2))
    model = IncrementalSVC(tol=1e-9, break_ties=break_ties).fit(X, y)
    assert_array_equal(model.predict(probes), scikit_learn_fit(model, X, y).predict(probes))


def test_a_pipeline_in_a_parallel_grid_search():
    X, y = simulate(IncrementalSVC(), 200, classes=3)
    frame = pd.DataFrame(X, columns=list("abcd"))

    def scores(model):
        pipeline = make_pipeline(StandardScaler(), model).set_output(transform="pandas")
        grid = {f"{pipeline.steps[-1][0]}__C": [0.1, 10]}
        return GridSearchCV(pipeline, grid, n_jobs=2).fit(frame, y).cv_results_["mean_test_score"]

    assert_allclose(scores(IncrementalSVC(tol=1e-6)), scores(svm.SVC(tol=1e-6)))


def test_calibration():
    X, y = simulate(IncrementalSVC(), 200)
    ours, theirs = (CalibratedClassifierCV(model).fit(X, y) for model in (IncrementalSVC(), svm.SVC()))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=5e-3)


def test_several_targets_streamed():
    X, y = simulate(IncrementalSVR(), 200)
    Y = np.column_stack((y, X[:, 1]))
    ours = MultiOutputRegressor(IncrementalSVR(gamma=0.2)).fit(X[:150], Y[:150])
    ours.partial_fit(X[150:], Y[150:])
    assert_allclose(ours.predict(X), MultiOutputRegressor(svm.SVR(gamma=0.2)).fit(X, Y).predict(X), atol=5e-3)


def test_columns_in_another_order_are_refused():
    X, y = simulate(IncrementalSVR(), 20)
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match="feature names"):
        IncrementalSVR().fit(frame, y).partial_fit(frame[list("dcba")], y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_write_to_coef_is_refused(form):
    X, y = simulate(IncrementalSVC(), 40)
    model = IncrementalSVC(kernel="linear").fit(form(X), y)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0


def test_forgotten_rows_are_counted():
    model = IncrementalSVC().fit(*simulate(IncrementalSVC(), 40))
    assert model.forget([3, 5]).last_update_ == (0, 2, 0)


@pytest.mark.parametrize(
    "model",
    [
        IncrementalSVC(probability=True, class_weight={0: 2.0}),
        IncrementalNuSVC(retention=Budget(60)),
        IncrementalSVR(),
        IncrementalOneClassSVM(),
        ClusteredSVR(),
        LivePipeline([StandardScaler(), IncrementalSVR()]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("ids", [None, [f"row {number}" for number in range(100)]])
def test_skops_saves_a_model_that_goes_on_learning(model, ids):
    X, y = simulate(model, 100, classes=3)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = clone(model).fit(X[:90], y[:90], ids=ids and ids[:90])
    saved = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=saved)
    loaded = skops.io.loads(saved, trusted=untrusted)
    for each in (model, loaded):
        each.partial_fit(X[90:], y[90:], ids=ids and ids[90:])
    assert_allclose(outputs(loaded, X), outputs(model, X), atol=1e-9)
    if not isinstance(model, LivePipeline):
        assert {name.rpartition(".")[2] for name in untrusted} <= {type(model).__name__, "Budget"}
