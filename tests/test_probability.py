"""Probabilities, and classes that are declared before they come."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.datasets import read, shuffled, standardised
from livesvm import IncrementalNuSVC, IncrementalSVC, load
from livesvm.machine.platt import couple, fit_sigmoid
from livesvm.retention import Budget, Reserve, Window
from tests.reference import dense
from tests.samples import simulate

each_classifier = pytest.mark.parametrize("estimator", [IncrementalSVC, IncrementalNuSVC])


def test_the_sigmoid_is_logistic_regression_on_platts_targets():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=300), random.uniform(0.2, 3, 300)
    is_first = random.random(300) < expit(2 * values - 1)
    first, second = weights[is_first].sum(), weights[~is_first].sum()
    aims = np.where(is_first, (first + 1) / (first + 2), 1 / (second + 2))
    both = np.tile(values, 2)[:, None], np.repeat([1, 0], 300), np.r_[weights * aims, weights * (1 - aims)]
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(*both)
    for start in ((1.0, 0.0), (300.0, -40.0)):
        found = fit_sigmoid(values, 2.0 * is_first - 1, weights, (first, second), start)
        assert_allclose(found, [peer.coef_[0, 0], peer.intercept_[0]], atol=1e-5)


def test_pairs_that_agree_give_their_probabilities_back():
    chances = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    assert_allclose(couple(np.log(chances[:, first] / chances[:, second]), 5), chances)


@each_classifier
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ids", [np.arange(500), np.array([f"row {number}" for number in range(500)])])
def test_probabilities_follow_the_rows_held(estimator, classes, ids, tmp_path):
    model = estimator(probability=True, tol=1e-5)
    X, y = simulate(model, 500, classes=classes)
    model.fit(X[:200], y[::-1][:200], ids=ids[:200]).partial_fit(X[:300], y[:300], ids=ids[:300])
    model.save(tmp_path / "model.lsvm")
    assert_array_equal(load(tmp_path / "model.lsvm").predict_proba(X), model.predict_proba(X))
    fresh = clone(model).fit(X[100:400], y[100:400], ids=ids[100:400])
    for each in (load(tmp_path / "model.lsvm"), model):
        for row in range(300, 400, 5):
            each.partial_fit(X[row : row + 5], y[row : row + 5], ids=ids[row : row + 5]).forget(ids[row - 300 :][:5])
        assert_allclose(each.predict_proba(X), fresh.predict_proba(X), atol=1e-3)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert_array_equal(fresh.predict(X), clone(fresh).set_params(probability=False).fit(*fresh.held_rows()).predict(X))


def test_rows_learned_by_heart_give_no_confidence():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 10)), random.integers(0, 2, 400)
    model = IncrementalSVC(C=100, gamma=0.5, probability=True).fit(X, y)
    assert model.score(X, y) == 1
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.2


@pytest.mark.parametrize("name", ["magic", "pendigits", "mammography"])
def test_log_loss_after_streaming(name, data):
    X, y = shuffled(*read(name))
    X = standardised(X, 3000)
    model = IncrementalSVC(probability=True)
    for part in np.array_split(np.arange(3000), 6):
        model.partial_fit(X[part], y[part])
    peer = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[:3000], y[:3000])
    ours, theirs = (log_loss(y[-5000:], each.predict_proba(X[-5000:])) for each in (model, peer))
    assert ours <= 1.03 * theirs


@pytest.mark.parametrize("policy", [Window(1500), Budget(400), Reserve()], ids=repr)
def test_probabilities_under_a_policy(policy):
    X, y = simulate(IncrementalSVC(), 8000)
    model = IncrementalSVC(probability=True, retention=policy)
    for part in np.array_split(np.arange(4000), 10):
        model.partial_fit(X[part], y[part])
    exact = IncrementalSVC(probability=True).fit(X[:4000], y[:4000])
    ours, best = (log_loss(y[4000:], each.predict_proba(X[4000:])) for each in (model, exact))
    assert ours <= 1.15 * best


def test_probabilities_can_be_switched_on_and_off():
    X, y = simulate(IncrementalSVC(), 100)
    model = IncrementalSVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="next fit"):
        model.set_params(probability=True).predict_proba(X)
    assert_allclose(model.forget([]).predict_proba(X), clone(model).fit(X, y).predict_proba(X), atol=2e-3)


@each_classifier
@pytest.mark.filterwarnings("ignore:nu is infeasible")
def test_probabilities_from_the_first_row(estimator):
    model = estimator(probability=True)
    X, y = simulate(model, 30, classes=3)
    for row in range(30):
        chances = model.partial_fit(X[[row]], y[[row]], classes=[0, 1, 2]).predict_proba(X)
        assert_allclose(chances.sum(axis=1), 1)
        assert_array_equal(chances.min(axis=0) > 0, np.isin([0, 1, 2], y[: row + 1]))


@pytest.mark.parametrize("held", [["b"], ["b", "d"], ["a", "c", "e"]])
def test_declared_classes_have_columns(held, tmp_path):
    X, y = simulate(IncrementalSVC(), 90, classes=len(held))
    y, declared = np.array(held)[y], list("abcde")
    model = IncrementalSVC(kernel="linear").partial_fit(X, y, classes=declared)
    model.save(tmp_path / "model.lsvm")
    for each in (model, load(tmp_path / "model.lsvm"), pickle.loads(pickle.dumps(model))):
        assert each.classes_.tolist() == declared
        assert_array_equal(each.predict(X), clone(model).fit(X, y).predict(X))
        assert set(each.classes_[each.decision_function(X).argmax(axis=1)]) == set(held)
    assert model.decision_function(X).shape == (90, 5)
    assert (model.n_support_.shape, model.class_weight_.shape, len(model.dual_coef_)) == ((5,), (5,), 4)

    # LIBSVM's layout still gives the decision values.
    entries = X @ model.support_vectors_.T
    owner = np.repeat(np.arange(5), model.n_support_)
    for pair, (i, j) in enumerate(zip(*np.triu_indices(5, 1), strict=True)):
        coefs = (owner == i) * model.dual_coef_[j - 1] + (owner == j) * model.dual_coef_[i]
        assert_allclose(entries @ coefs + model.intercept_[pair], model.pair_decisions(X)[:, pair], atol=1e-9)
    if len(held) > 1:
        assert_allclose(X @ dense(model.coef_).T + model.intercept_, model.pair_decisions(X), atol=1e-9)
    assert model.fit(X, y).classes_.tolist() == held


def test_one_against_the_rest_streams():
    X, y = simulate(IncrementalSVC(), 150, classes=3)
    order = y.argsort()
    model = OneVsRestClassifier(IncrementalSVC(tol=1e-6, probability=True))
    for part in np.array_split(order, 10):
        assert set(model.partial_fit(X[part], y[part], classes=[0, 1, 2]).predict(X)) <= set(range(y[part[-1]] + 1))
        assert model.predict_proba(X).shape == (150, 3)
    assert_allclose(
        model.decision_function(X), OneVsRestClassifier(SVC(tol=1e-6)).fit(X, y).decision_function(X), atol=1e-4
    )


def test_classes_of_one_row_get_about_their_share():
    X, y = load_digits(return_X_y=True)
    y[:10] = 100 + np.arange(10)
    chances = IncrementalSVC(probability=True).fit(X[:1200], y[:1200]).predict_proba(X[1200:])
    assert chances[:, 10:].sum(axis=1).mean() < 0.08
    assert chances.max() > 0.9


def test_the_scale_of_small_weights_does_not_matter():
    X, y = simulate(IncrementalSVC(), 300, classes=3)
    plain = IncrementalSVC(probability=True, tol=1e-6).fit(X, y)
    light = IncrementalSVC(probability=True, tol=1e-6, C=300).fit(X, y, np.full(300, 1 / 300))
    assert_allclose(light.predict_proba(X), plain.predict_proba(X), atol=1e-3)
