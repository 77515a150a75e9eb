"""The ν machines where they differ from the others, and C = ∞."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from livesvm import IncrementalNuSVC, IncrementalNuSVR, IncrementalSVC, IncrementalSVR
from livesvm.retention import Reserve
from tests.reference import kkt_gap, outputs, scikit_learn_fit
from tests.samples import NU_ESTIMATORS, simulate


def test_an_infeasible_nu_stops_a_fit_but_not_a_stream():
    X, y = simulate(IncrementalNuSVC(), 100)
    y[-2:] = 2
    with pytest.raises(ValueError, match=r"nu is infeasible: the class 2 .* at most 0\.07"):
        IncrementalNuSVC().fit(X, y)
    model = IncrementalNuSVC().fit(X[:-2], y[:-2])
    with pytest.warns(UserWarning, match="nu is infeasible"):
        model.partial_fit(X[-2:], y[-2:])
    assert kkt_gap(model, X, y) <= model.tol
    assert_allclose(outputs(model.forget([98, 99]), X), outputs(scikit_learn_fit(model, X[:-2], y[:-2]), X), atol=3e-3)


@pytest.mark.parametrize(("weight", "size"), [(1e-6, 1.0), (1.0, 1e-3), (1e3, 1e2)])
def test_the_margin_may_have_any_scale(weight, size):
    model = IncrementalNuSVC(kernel="linear", nu=0.713)
    X, y = simulate(model, 200)
    expected = outputs(scikit_learn_fit(model, X, y), X)
    assert_allclose(outputs(model.fit(size * X, y, np.full(200, weight)), size * X), expected, atol=5e-3)


def test_classes_that_overlap_by_more_than_nu():
    random = np.random.default_rng(0)
    with pytest.warns(ConvergenceWarning, match="raise it"):
        model = IncrementalNuSVC(kernel="linear", nu=0.1).fit(random.normal(size=(200, 2)), np.arange(200) % 2)
    assert np.isfinite(model.decision_function([[1.0, 1.0]])).all()


def test_the_tube_closes_and_opens_again():
    model = IncrementalNuSVR(gamma=2.0, tol=1e-7)
    X, y = simulate(model, 60)
    model.fit(X[:50], y[:50])
    for row, C in enumerate([100, 0.1, 30, np.inf, 1], 50):
        model.set_params(C=C).partial_fit(X[[row]], y[[row]])
        assert (model.epsilon_ > 0) == (C <= 1)
        peer = svm.NuSVR(C=min(C, 100), gamma=2.0, tol=1e-7).fit(X[: row + 1], y[: row + 1])
        assert_allclose(model.predict(X), peer.predict(X), atol=1e-4)


@pytest.mark.parametrize("estimator", NU_ESTIMATORS)
def test_discarded_rows_still_count_toward_nu(estimator):
    model = estimator(nu=0.3, retention=Reserve())
    X, y = simulate(model, 3000)
    for part in np.array_split(np.arange(3000), 5):
        model.partial_fit(X[part], y[part])
    assert len(model.ids_) < 2500
    assert np.abs(outputs(model, X) - outputs(estimator(nu=0.3).fit(X, y), X)).mean() < 0.02


@pytest.mark.parametrize("estimator", [IncrementalSVC, IncrementalSVR])
def test_a_hard_margin(estimator):
    model = estimator(C=np.inf, gamma=1.0, tol=1e-6)
    X, y = simulate(model, 120)
    weights = np.r_[0.0, np.ones(119)]
    expected = outputs(scikit_learn_fit(clone(model).set_params(C=1e9), X[:110], y[:110], weights[:110]), X)
    assert_allclose(outputs(model.fit(X, y, weights).forget(range(110, 120)), X), expected, atol=1e-3)
    model.set_params(C=0.1).forget([])
    assert kkt_gap(model, X[:110], y[:110], weights[:110]) <= model.tol
    assert_allclose(outputs(model.set_params(C=np.inf).forget([]), X), expected, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_hard_margin_that_cannot_be_had_is_refused(kernel):
    X, y = simulate(IncrementalSVC(), 600)
    model = IncrementalSVC(C=np.inf, kernel=kernel).fit([[0.0] * 4, [1.0] * 4], [0, 1])
    with pytest.raises(ValueError, match="C is infinite"):
        model.partial_fit(np.r_[X, X[:1]], np.r_[y, 1 - y[:1]])
    assert len(model.ids_) == 2


@pytest.mark.parametrize("classes", [2, 3])
def test_predictions_keep_their_digits_when_the_margin_is_thin(classes):
    model = IncrementalNuSVC(gamma=1e-7, nu=0.7, decision_function_shape="ovo")
    X, y = simulate(model, 301, classes=classes)
    y = np.argsort(np.argsort(X[:, -1] + 0.1 * y)) * classes // 301
    linear = clone(model).set_params(kernel="linear")  # which so wide a kernel all but is
    assert_allclose(outputs(model.fit(X, y), X), outputs(linear.fit(X, y), X), atol=0.02)
