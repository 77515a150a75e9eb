"""Inputs that break SVM libraries, each with its right behaviour."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from livesvm import IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR
from tests.reference import kernel_matrix, kkt_gap, outputs, scikit_learn_fit
from tests.samples import ESTIMATORS, simulate

each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


@each_estimator
@pytest.mark.parametrize("chunks", [100, 200, 600])
@pytest.mark.parametrize("by_class", [False, True])
def test_chunks_and_order_do_not_matter(estimator, chunks, by_class):
    model = estimator(gamma=0.3)
    X, y = simulate(model, 600)
    whole = clone(model).fit(X, y)
    for part in np.array_split(np.argsort(y) if by_class else np.arange(600), chunks):
        model.partial_fit(X[part], y[part])
    assert_allclose(outputs(model, X), outputs(whole, X), atol=5 * model.tol)


def test_classes_may_arrive_late():
    X, y = np.array([[0.0], [1], [2.2], [3.1]]), np.array([3, 4, 1, 2])
    model = IncrementalSVC(gamma=1).partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
    assert model.classes_.tolist() == [1, 2, 3, 4]
    assert_allclose(model.decision_function(X), scikit_learn_fit(model, X, y).decision_function(X), atol=1e-3)


def test_a_lone_class_is_predicted_until_a_second_comes():
    model = IncrementalSVC().partial_fit([[0.0]], ["ok"])
    assert model.classes_.tolist() == ["ok"]
    assert model.predict([[5.0]]).tolist() == ["ok"]
    with pytest.raises(ValueError, match="only one class"):
        model.decision_function([[5.0]])
    assert model.partial_fit([[5.0]], ["scrap"]).predict([[0.0], [5.0]]).tolist() == ["ok", "scrap"]
    assert model.forget([0]).classes_.tolist() == ["scrap"]


@pytest.mark.parametrize("streamed", [False, True])
def test_intercept_is_mid_interval_when_every_row_is_at_its_bound(streamed):
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    model = IncrementalSVC(C=1e-3, gamma=0.5)
    for part in np.array_split(np.arange(40), 40 if streamed else 1):
        model.partial_fit(X[part], y[part])
    assert_allclose(np.abs(model.dual_coef_), np.full((1, 40), 1e-3))
    residual = 2 * y - 1 - kernel_matrix(model, X, model.support_vectors_) @ model.dual_coef_[0]
    assert model.intercept_[0] == pytest.approx((residual[y == 0].max() + residual[y == 1].min()) / 2, abs=1e-6)


@pytest.mark.parametrize("epsilon", [0.1, 100])
def test_regression_from_its_first_rows(epsilon):
    X, y = np.array([[0.0], [1], [3]]), np.array([1.0, 2, 0])
    model = IncrementalSVR(gamma=1, epsilon=epsilon)
    for count in (1, 2, 3):
        model.partial_fit(X[count - 1 : count], y[count - 1 : count])
        assert_allclose(model.predict(X), scikit_learn_fit(model, X[:count], y[:count]).predict(X), atol=2e-3)


def test_a_tube_with_no_support_vectors_works_in_a_grid_search():
    X, y = simulate(IncrementalSVR(), 60)
    assert IncrementalSVR(epsilon=100).fit(X, y).support_vectors_.shape == (0, 4)
    search = GridSearchCV(IncrementalSVR(), {"epsilon": [100, 0.1]}, error_score="raise").fit(X, y)
    assert search.best_params_ == {"epsilon": 0.1}


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (IncrementalSVC(kernel="poly", degree=2, gamma="auto"), np.array([[1, 99999], [2, 99999]]), [0, 1]),
        (IncrementalSVR(kernel="poly", degree=2, gamma="auto"), np.array([[1, 99999], [2, 99999]]), [0, 1]),
        (IncrementalSVC(kernel="poly", degree=7, gamma=4000), *load_iris(return_X_y=True)),
        (IncrementalSVR(kernel="poly", degree=7, gamma=4000), *load_iris(return_X_y=True)),
    ],
)
def test_hopeless_scaling_ends_by_default(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    if caught:
        assert caught[0].category is ConvergenceWarning
        assert f"gap of {model.kkt_gap_:.3g}" in str(caught[0].message)
        assert "Scale" in str(caught[0].message)
    else:
        assert kkt_gap(model, X, y) <= 2 * model.tol
    assert np.isfinite(outputs(model, X)).all()


def test_high_degree_gives_the_float64_answer_or_names_overflow():
    X = np.random.default_rng(0).uniform(size=(40, 380)).astype(np.float32)
    y = np.arange(40) % 2
    model = IncrementalSVC(kernel="poly", degree=30, gamma=1).fit(X, y)
    assert kkt_gap(model, X, y) <= 2 * model.tol
    before = model.decision_function(X)
    for call in (model.fit, model.partial_fit, lambda X, y: model.predict(X)):
        with pytest.raises(ValueError, match="overflow"):
            call(X * 1e12, y)
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("estimator", [IncrementalSVC, IncrementalSVR])
@pytest.mark.parametrize(("C", "gamma"), [(1e5, 1e-3), (100, 0.3)])
def test_large_C_keeps_the_gap(estimator, C, gamma):
    model = estimator(C=C, gamma=gamma)
    X, y = simulate(model, 1500)
    model.fit(X[:1400], y[:1400]).partial_fit(X[1400:], y[1400:])
    assert kkt_gap(model, X, y) <= 2 * model.tol


@each_estimator
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("spread", [1, 1e7])
def test_features_like_timestamps(estimator, form, spread):
    model = estimator(gamma=0.3)
    X, y = simulate(model, 300)
    X[:, 1] = 1.7e9 + X[:, 1] + spread * (np.arange(300) % 3)
    model.fit(form(X[:200]), y[:200]).partial_fit(form(X[200:]), y[200:])
    assert kkt_gap(model, X, y) <= 2 * model.tol
    assert_allclose(outputs(model, form(X)), outputs(clone(model).set_params(tol=1e-8).fit(X, y), X), atol=5e-3)


@pytest.mark.parametrize("estimator", [IncrementalSVC, IncrementalSVR])
def test_a_linear_model_ignores_a_common_offset(estimator):
    model = estimator(kernel="linear", tol=1e-5)
    X, y = simulate(model, 300)
    expected = outputs(clone(model).fit(X[20:], y[20:]), X)
    model.fit(X[:200] + 1.7e9, y[:200]).partial_fit(X[200:] + 1.7e9, y[200:]).forget(range(20))
    assert_allclose(outputs(model, X + 1.7e9), expected, atol=1e-3)


def test_targets_like_timestamps():
    X, y = simulate(IncrementalSVR(), 500)
    assert kkt_gap(IncrementalSVR().fit(X, y + 1.7e9), X, y + 1.7e9) <= 2e-3


@each_estimator
def test_a_forgotten_outlier_leaves_no_trace(estimator):
    model = estimator()
    X, y = simulate(model, 200)
    expected = clone(model).fit(X, y)
    model.fit(X[:1] * 1e12, y[:1] * 10**12).partial_fit(X, y).forget([0])
    assert model.gamma_ == pytest.approx(expected.gamma_)
    assert_allclose(outputs(model, X), outputs(expected, X), atol=5e-3)


@each_estimator
@pytest.mark.parametrize(("kernel", "size"), [("poly", 1e3), ("linear", 1e7), ("rbf", 1e30), ("sigmoid", 1e30)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # while the outlier is in
def test_a_forgotten_outlier_leaves_no_rounding_behind(estimator, kernel, size):
    model = estimator(kernel=kernel, gamma=0.3)
    X, y = simulate(model, 300)
    for outlier in range(4):
        model.fit(X, y).partial_fit(X[[outlier]] * size, 1 - y[[outlier]]).forget([300])
        assert kkt_gap(model, X, y) <= 2 * model.tol


@each_estimator
@pytest.mark.parametrize("code", [1e9, 1e14, 9.96921e36])
def test_a_fill_value_in_one_row_spoils_no_other(estimator, code):
    model = estimator(gamma=0.3)
    X, y = simulate(model, 300)
    X[0, 1] = code
    assert kkt_gap(model.fit(X, y), X, y) <= 2 * model.tol
    expected = kernel_matrix(model, X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(outputs(model, X), expected, atol=model.tol)


@each_estimator
def test_zero_weights_equal_dropped_rows(estimator):
    model = estimator(tol=1e-8)
    X, y = simulate(model, 200)
    model.fit(X, y, sample_weight=np.arange(200) >= 50)
    assert_allclose(outputs(model, X), outputs(clone(model).fit(X[50:], y[50:]), X), atol=1e-6)
    assert_array_equal(X[model.support_], model.support_vectors_)


def test_a_class_without_weight_is_no_class():
    model = IncrementalSVC(tol=1e-8, class_weight="balanced")
    X, y = simulate(model, 200, classes=3)
    model.fit(X, y, sample_weight=y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert_allclose(outputs(model, X), outputs(clone(model).fit(X[y != 1], y[y != 1]), X), atol=1e-6)


@pytest.mark.parametrize("model", [IncrementalSVC(class_weight="balanced"), IncrementalSVR(), IncrementalOneClassSVM()])
def test_integer_weights_equal_repeated_rows(model):
    X, y = simulate(model, 100)
    counts = np.random.default_rng(0).integers(0, 4, 100)
    weighted = clone(model).set_params(tol=1e-9).fit(X, y, sample_weight=counts)
    repeated = clone(weighted).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.gamma_ == pytest.approx(1 / (4 * X.repeat(counts, axis=0).var()))
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-6)


def test_odd_sparse_forms():
    model = IncrementalSVC(cache_size=4000)
    X, y = simulate(model, 100, width=6)
    backward = np.tile(np.arange(6)[::-1], 100)
    odd = sparse.csr_matrix((X[:, ::-1].ravel(), backward, np.arange(101) * 6))
    odd.indices, odd.indptr = odd.indices.astype(np.int64), odd.indptr.astype(np.int64)
    expected = IncrementalSVC().fit(sparse.csr_matrix(X), y).decision_function(X)
    assert_array_equal(model.fit(odd, y).decision_function(odd), expected)
    assert_array_equal(odd.indices, backward)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "form",
    [read_only, np.asfortranarray, lambda X: X.repeat(2, axis=1)[:, ::2], np.int16, np.float32, np.ndarray.tolist],
)
def test_odd_array_forms(form):
    X, y = simulate(IncrementalSVR(), 100)
    X = (X * 5).round()
    expected = IncrementalSVR().fit(X[:50], y[:50]).partial_fit(X[50:], y[50:]).predict(X)
    model = IncrementalSVR().fit(form(X[:50]), read_only(y[:50])).partial_fit(form(X[50:]), y[50:])
    assert_array_equal(model.predict(form(X)), expected)


@each_estimator
def test_nothing_is_aliased(estimator):
    model = estimator()
    X, y = simulate(model, 100)
    probes, weights = X.copy(), np.ones(100)
    expected = outputs(clone(model).fit(X, y).forget(range(30)), probes)
    model.fit(X, y, weights)
    for array in (X, y, weights, model.support_vectors_, model.dual_coef_, model.intercept_, model.ids_):
        array[:] = 0
    assert_array_equal(outputs(model.forget(range(30)), probes), expected)


@each_estimator
def test_the_gap_survives_a_long_stream(estimator):
    model = estimator(gamma=0.3, **({"nu": 0.2} if estimator is IncrementalOneClassSVM else {"C": 10}))
    X, y = simulate(model, 20_300)
    model.fit(X[:300], y[:300])
    for row in range(300, len(X)):
        model.partial_fit(X[row : row + 1], y[row : row + 1]).forget([row - 300])
        if row % 2000 == 299:
            assert kkt_gap(model, X[row - 299 : row + 1], y[row - 299 : row + 1]) <= 2 * model.tol
    assert kkt_gap(model, X[-300:], y[-300:]) <= 2 * model.tol
