"""gamma="scale" is the value for the rows held, on models large enough to follow it by its derivative."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from livesvm import IncrementalNuSVC, IncrementalNuSVR, IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR, load
from livesvm.modelfile import to_tree
from livesvm.retention import Window
from livesvm.solver.residuals import Residuals
from tests.reference import gamma_of, kkt_gap, outputs, scikit_learn_fit
from tests.samples import simulate

HELD = 3000
STREAMS = {
    "two classes": (IncrementalSVC(), {}),
    "many classes": (IncrementalSVC(C=10), {"classes": 5}),
    "balanced": (IncrementalSVC(class_weight="balanced"), {"classes": 3}),
    "regression": (IncrementalSVR(C=10), {}),
    "one-class window": (IncrementalOneClassSVM(nu=0.1, retention=Window(HELD)), {}),
    "ν-classification": (IncrementalNuSVC(), {"classes": 3}),
    "ν-regression": (IncrementalNuSVR(), {}),
    "matern": (IncrementalSVR(kernel="matern"), {}),
    "poly": (IncrementalSVC(kernel="poly", coef0=1), {}),
    "sigmoid": (IncrementalSVC(kernel="sigmoid", C=0.1), {}),
    "cached": (IncrementalSVC(), {"width": 200}),
    "sparse": (IncrementalSVC(), {"width": 80}),
}


@pytest.fixture
def renewals(monkeypatch):
    calls = []
    renew = Residuals.renew
    monkeypatch.setattr(Residuals, "renew", lambda *arguments, **more: (calls.append(1), renew(*arguments, **more)))
    return calls


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_stays_within_tol_of_the_exact_gamma(name, renewals):
    model, shape = STREAMS[name]
    model = clone(model)
    X, y = simulate(model, HELD + 120, **shape)
    X[HELD:] *= 1.1  # gamma keeps moving one way
    if name == "sparse":
        X = sparse.csr_matrix(np.where(np.abs(X) > 1, X, 0))
    model.fit(X[:HELD], y[:HELD])
    for row in range(HELD, len(y)):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
        if row % 3 == 0:
            outputs(model.forget([row - 1000]), X[:1])
        if row % 40 == 39:
            held = X[model.ids_], y[model.ids_]
            assert model.gamma_ == pytest.approx(gamma_of(model, held[0], None), rel=1e-12)
            assert kkt_gap(model, *held) <= 1.1 * model.tol
            assert model.kkt_gap_ <= model.tol
    assert 0 < len(renewals) < 0.7 * 160 * len(model.intercept_)


def test_a_windowed_detector_flags_what_a_retrain_does():
    model = IncrementalOneClassSVM(nu=0.1, retention=Window(300), tol=1e-5)
    X = simulate(model, 1300)[0] * np.linspace(1, 1.3, 1300)[:, None]
    for part in np.array_split(X[:800], 80):
        model.partial_fit(part)
    assert_allclose(outputs(model, X[800:]), outputs(scikit_learn_fit(model, X[500:800]), X[800:]), atol=1e-4)


def test_a_failed_update_leaves_the_derivative_true():
    model = IncrementalSVC()
    X, y = simulate(model, HELD + 40, classes=4)
    model.fit(X[:HELD], y[:HELD])
    twin = clone(model).fit(X[:HELD], y[:HELD])
    for row in range(HELD, len(y)):
        with pytest.raises(Warning, match="max_iter"):
            model.set_params(max_iter=0).partial_fit(X[:20], (y[:20] + 2) % 4)
        for each in (model.set_params(max_iter=-1), twin):
            each.partial_fit(X[row : row + 1], y[row : row + 1])
    assert_allclose(outputs(model, X), outputs(twin, X), atol=1e-9)


def test_a_copy_saved_in_mid_stream_goes_on_alike(tmp_path):
    model = IncrementalSVC()
    X, y = simulate(model, HELD + 20, classes=4)
    model.fit(X[:HELD], y[:HELD])
    for row in range(HELD, HELD + 10):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    model.save(tmp_path / "model.lsvm")
    loaded = load(tmp_path / "model.lsvm")
    assert_array_equal(outputs(loaded, X), outputs(model, X))
    for each in (model, loaded):
        each.partial_fit(X[-1:], y[-1:])
    assert_allclose(outputs(loaded, X), outputs(model, X), atol=1e-9)


def leaves(tree, path=""):
    if isinstance(tree, dict | list | tuple):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, f"{path}/{key}")
    else:
        yield path, tree


@pytest.mark.parametrize(
    "model",
    [
        IncrementalSVC(class_weight="balanced", probability=True),
        IncrementalSVC(retention=Window(1000)),
        IncrementalSVC(kernel="precomputed"),
        IncrementalNuSVC(nu=0.3),
        IncrementalSVR(),
        IncrementalNuSVR(kernel="matern"),
        IncrementalOneClassSVM(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("place", [17, 89])
@pytest.mark.filterwarnings("ignore:.*the classes overlap")  # while a far-off row makes the kernel all but flat
def test_nothing_saved_depends_on_a_forgotten_row(model, place):
    X, y = simulate(model, 90, classes=3)
    y = y.astype(str) if y.dtype.kind == "i" else y
    secrets = [(0.3, y[0], 1.0), (50.0, y[1], 7.0), (-2.0, "a rare disease" if y.dtype.kind == "U" else 1e4, 30.0)]
    trees = []
    for value, label, weight in secrets:
        rows, weights = X.copy(), np.ones(90)
        rows[place, 0], weights[place] = value, weight
        labels = np.array([*y[:place], label, *y[place + 1 :]])
        rows = np.exp(-np.abs(rows[:, None] - rows).sum(axis=2)) if model.kernel == "precomputed" else rows
        fitted = clone(model).set_params(tol=1e-8).partial_fit(rows, labels, weights)
        trees.append(dict(leaves(to_tree(fitted.forget([place])).state)))
    for tree in trees[1:]:
        assert tree.keys() == trees[0].keys()
        for path, value in tree.items():
            if np.asarray(value).dtype.kind == "f":
                assert_allclose(value, trees[0][path], atol=1e-5, err_msg=path)
            else:
                assert_array_equal(value, trees[0][path], err_msg=path, strict=True)


def test_the_saved_error_bounds_do_not_tell_how_far_gamma_moved():
    X, y = simulate(IncrementalSVC(), 3000)
    model = IncrementalSVC().fit(X[:2990], y[:2990]).partial_fit(X[2990:2991], y[2990:2991])
    model.forget([int(np.setdiff1d(np.arange(2990), model.support_)[0])])
    (problem,) = to_tree(model).state["machine"]["problems"].values()
    assert np.frexp([problem["doubt"], problem["error"]])[0].tolist() == [0.5, 0.5]
