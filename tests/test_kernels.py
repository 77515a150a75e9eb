"""Kernels that the user supplies, and the linear kernel on very wide sparse rows."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import cross_val_score

from livesvm import ClusteredSVR, IncrementalSVC, IncrementalSVR
from livesvm.retention import Budget, Reserve
from livesvm.selection import leave_one_out
from tests.reference import kkt_gap, outputs, scikit_learn_fit, tanimoto
from tests.samples import ESTIMATORS, NU_ESTIMATORS, simulate


@pytest.mark.parametrize("estimator", ESTIMATORS + NU_ESTIMATORS)
@pytest.mark.parametrize("kernel", ["precomputed", tanimoto, "matern"])
def test_a_model_of_many_working_sets(estimator, kernel):
    model = estimator(kernel=kernel)
    X, y = simulate(model, 1800)

    def given(rows, columns):
        return tanimoto(X[rows], X[columns]) if kernel == "precomputed" else X[rows]

    model.fit(given(slice(1500), slice(1500)), y[:1500]).forget(range(0, 1400, 2))
    for row in range(1500, 1800, 60):
        new = np.arange(row, row + 60)
        model.partial_fit(given(new, np.r_[model.ids_, new]), y[new])
    assert kkt_gap(model, X[model.ids_], y[model.ids_]) <= 1.1 * model.tol
    expected = outputs(scikit_learn_fit(model, X[model.ids_], y[model.ids_]), X[:50])
    assert_allclose(outputs(model, given(slice(50), model.ids_)), expected, atol=5e-3)


def test_a_precomputed_row_is_corrected_in_place():
    X, y = simulate(IncrementalSVR(), 31)
    model = IncrementalSVR(kernel="precomputed", tol=1e-8).fit(tanimoto(X[:30], X[:30]), y[:30], ids=range(30))
    X[4] = -X[4]
    model.partial_fit(tanimoto(X[[30, 4]], X), y[[30, 4]], ids=[30, 4])
    assert_allclose(model.held_rows()[0], tanimoto(X, X))
    assert_allclose(model.predict(tanimoto(X, X)), scikit_learn_fit(model, X, y).predict(X), atol=1e-5)


def test_a_precomputed_kernel_is_checked_and_copied():
    X, y = simulate(IncrementalSVR(), 200)
    K = tanimoto(X, X)
    model = IncrementalSVR(kernel="precomputed").fit(given := K[:199, :199].copy(), y[:199])
    given[:] = 0
    before = model.predict(K[:, :199])
    holed = K.copy()
    holed[199, 101] = np.nan
    for fault, act in {
        "column for each of the 199 rows held": lambda: model.partial_fit(K[199:, :199], y[199:]),
        "one for each row held": lambda: model.predict(K),
        "NaN": lambda: model.partial_fit(holed[199:], y[199:]),
        "square": lambda: model.fit(X, y),
        "not symmetric": lambda: model.fit(K[::-1], y),
        "no features": lambda: model.reencode(lambda rows: rows),
    }.items():
        with pytest.raises(ValueError, match=fault):
            act()
    with pytest.raises(ValueError, match="needs a new fit"):
        model.set_params(kernel="rbf").forget([0])
    assert_array_equal(model.predict(K[:, :199]), before)
    model.set_params(kernel="precomputed").partial_fit(K[199:], y[199:])
    assert kkt_gap(model, X, y) <= model.tol


def test_cross_validation_slices_a_precomputed_kernel():
    X, y = simulate(IncrementalSVR(), 60)
    K, model = tanimoto(X, X), IncrementalSVR(kernel="precomputed", tol=1e-8)
    assert_allclose(cross_val_score(model, K, y), cross_val_score(svm.SVR(kernel="precomputed", tol=1e-8), K, y))
    assert_allclose(
        leave_one_out(model, K, y), leave_one_out(clone(model).set_params(kernel=tanimoto), X, y), atol=1e-6
    )


def shared_letters(words, others):
    assert isinstance(words, list)
    return [[len(set(word) & set(other)) / len(set(word) | set(other)) for other in others] for word in words]


def bitwise_tanimoto(A, B):
    return (A[:, None] & B).sum(axis=2) / (A[:, None] | B).sum(axis=2)


BITS = np.c_[np.random.default_rng(0).random((80, 12)) < 0.4, np.ones(80, bool)]
WORDS = ["".join(np.array(list("abcdefghijklm"))[row]) for row in BITS]


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (bitwise_tanimoto, BITS),
        (shared_letters, WORDS),
        (shared_letters, np.array(WORDS)),
        (shared_letters, [frozenset(word) for word in WORDS]),
        (tanimoto, sparse.csr_matrix(BITS)),
        (tanimoto, sparse.csr_matrix(np.c_[BITS, np.zeros((80, 100))])),
    ],
)
def test_a_function_gets_rows_as_they_were_given(kernel, X, tmp_path):
    y = BITS[:, :3].sum(axis=1) % 3
    model = IncrementalSVC(kernel=kernel, tol=1e-8).fit(X[:40], y[:40])
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[40:], y[40:]).forget(range(10))
    expected = scikit_learn_fit(IncrementalSVC(kernel=tanimoto), BITS[10:] * 1.0, y[10:]).decision_function(BITS * 1.0)
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
    with pytest.raises(TypeError, match="pickle"):
        model.save(tmp_path / "model.lsvm")


def test_fractions_may_follow_whole_numbers():
    model = IncrementalSVR(kernel=tanimoto).fit([[1, 2], [3, 1]], [0, 1]).partial_fit([[0.5, 0.25]], [2])
    assert_array_equal(model.held_rows()[0], [[1, 2], [3, 1], [0.5, 0.25]])


def test_a_function_that_fails_changes_nothing():
    X, y = simulate(IncrementalSVR(), 50)
    model = IncrementalSVR(kernel=lambda A, B: np.where(A[:, :1] > 99, np.nan, tanimoto(A, B))).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="returned NaN"):
        model.partial_fit(X[:1] + 200, y[:1])
    assert_array_equal(model.predict(X), before)


def test_what_needs_features_refuses_a_function():
    X, y = simulate(IncrementalSVC(), 600)
    for policy in (Budget(1000), Reserve()):
        with pytest.raises(ValueError, match="works on the rows' features"):
            IncrementalSVC(kernel=tanimoto, retention=policy).fit(X[:20], y[:20])
    with pytest.raises(ValueError, match="'kernel' parameter"):
        ClusteredSVR(kernel=tanimoto).fit(X, y)


def test_linear_memory_follows_the_entries_in_use():
    random = np.random.default_rng(0)
    words = random.choice(2**20, 3000, replace=False)
    compact = sparse.random(200, 3000, 0.01, format="csr", random_state=0)
    X = sparse.csr_matrix((compact.data, words[compact.indices], compact.indptr), shape=(200, 2**20))
    y = np.arange(200) % 20
    model = IncrementalSVC(kernel="linear", tol=1e-7, decision_function_shape="ovo")
    clone(model).fit(X[:4], y[:4]).predict(X)  # compiles
    tracemalloc.start()
    decisions = model.fit(X[:180], y[:180]).partial_fit(X[180:], y[180:]).decision_function(X)
    weights = model.coef_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20
    assert_allclose(
        decisions, scikit_learn_fit(model, compact.toarray(), y).decision_function(compact.toarray()), atol=1e-5
    )
    assert_allclose((X @ weights.T).toarray() + model.intercept_, decisions, atol=1e-9)


def test_a_kernel_object_that_is_changed_in_place():
    X, y = simulate(IncrementalSVR(), 100)
    model = IncrementalSVR(kernel=2 * RBF(5.0), tol=1e-7).fit(X[:90], y[:90])
    before, function = model.predict(X), model.kernel_.function
    assert model.forget([]).kernel_.function is function
    assert_array_equal(model.set_params(kernel__k2__length_scale=1.0).predict(X), before)
    expected = svm.SVR(kernel=2 * RBF(1.0), tol=1e-7).fit(X, y).predict(X)
    assert_allclose(model.partial_fit(X[90:], y[90:]).predict(X), expected, atol=1e-5)
