import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.retention import BUDGET_ROWS, BUDGET_SETS, split
from benchmarks.retention import stream as stream_split
from livesvm import ClusteredSVR, IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR, ModelFileError, load
from livesvm.retention import (
    Budget,
    Decay,
    DensityKKT,
    FuzzyKKT,
    Hypersphere,
    KKTFilter,
    Plan,
    Policy,
    Reserve,
    SupportVectors,
    Window,
)
from tests.reference import kkt_gap, outputs
from tests.samples import simulate

FILTERS = [Reserve(), SupportVectors(), KKTFilter(), KKTFilter(True), FuzzyKKT(200), DensityKKT(), Hypersphere()]
POLICIES = [*FILTERS, Budget(400), Window(2100), Decay(300)]
FOR_CLASSES_ONLY = ("KKTFilter(error_driven=True)", "DensityKKT()", "Hypersphere()")


def stream(model, X, y, batches=20):
    for part in np.array_split(np.arange(X.shape[0]), batches):
        model.partial_fit(X[part], y[part])
    return model


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize("estimator", [IncrementalSVC, IncrementalSVR])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_fewer_rows_solved_exactly_and_nearly_as_good(policy, estimator, form):
    model = estimator(C=10, retention=policy, **({"epsilon": 0.4} if estimator is IncrementalSVR else {}))
    X, y = simulate(model, 6000, classes=3)
    if estimator is IncrementalSVR and repr(policy) in FOR_CLASSES_ONLY:
        with pytest.raises(ValueError, match="regression"):
            model.fit(X, y)
        return
    stream(model, form(X[:4000]), y[:4000])
    full = clone(model).set_params(retention=None).fit(X[:4000], y[:4000])
    assert len(model.ids_) < 3100
    assert model.score(X[4000:], y[4000:]) > full.score(X[4000:], y[4000:]) - 0.04
    assert kkt_gap(model, *model.held_rows(), model.weights_) <= 2 * model.tol


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
def test_nu_keeps_its_meaning(policy):
    X, y = simulate(IncrementalSVR(), 8000, width=2)
    model = stream(IncrementalOneClassSVM(nu=0.1, gamma=0.2, retention=policy), X[:4000], y[:4000])
    assert np.mean(model.predict(X[4000:]) < 0) == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("policy", [*FILTERS, Budget(400)], ids=repr)
def test_balanced_and_scale_describe_every_row_seen(policy):
    X, signal = simulate(IncrementalSVR(), 4000)
    y = signal > 1.7
    model, full = (
        stream(IncrementalSVC(class_weight="balanced", retention=policy), X, y),
        IncrementalSVC(class_weight="balanced").fit(X, y),
    )
    assert_allclose(model.class_weight_, full.class_weight_)
    assert balanced_accuracy_score(y, model.predict(X)) > balanced_accuracy_score(y, full.predict(X)) - 0.02
    assert model.set_params(gamma=1).forget([]).set_params(gamma="scale").forget([]).gamma_ == pytest.approx(
        full.gamma_
    )


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize("by_class", [False, True])
def test_resuming_equals_never_stopping(policy, by_class, tmp_path):
    X, y = simulate(IncrementalSVC(), 4000)
    order = np.argsort(y) if by_class else np.arange(4000)
    model = stream(IncrementalSVC(retention=clone(policy)), X[order[:3000]], y[order[:3000]], 5)
    model.save(tmp_path / "model.lsvm")
    resumed = load(tmp_path / "model.lsvm")
    for each in (model, resumed):
        stream(each, X[order[3000:]], y[order[3000:]])
    assert resumed.retention.get_params() == policy.get_params()
    assert_array_equal(resumed.ids_, model.ids_)
    assert_allclose(outputs(resumed, X), outputs(model, X), atol=1e-9)


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
def test_each_update_accounts_for_its_rows(policy):
    model, held = IncrementalSVC(retention=policy), 0
    X, y = simulate(model, 4000)
    for part in np.array_split(np.arange(4000), 8):
        admitted, dropped, merged = model.partial_fit(X[part], y[part]).last_update_
        held += 500 - dropped - merged
        assert len(model.ids_) == held
        assert admitted == 500 or isinstance(policy, KKTFilter | FuzzyKKT | DensityKKT)


def test_the_kkt_filter_admits_the_violators():
    X, y = simulate(IncrementalSVC(), 600)
    model = IncrementalSVC(retention=KKTFilter()).fit(X[:300], y[:300])
    violators = 300 + np.flatnonzero((2 * y[300:] - 1) * model.decision_function(X[300:]) < 1)
    assert_array_equal(model.partial_fit(X[300:], y[300:]).ids_[300:], violators)
    assert model.last_update_ == (len(violators), 300 - len(violators), 0)


def test_violators_wait_for_an_error():
    X, y = simulate(IncrementalSVC(), 600)
    model = IncrementalSVC(gamma=0.3, retention=KKTFilter(error_driven=True)).fit(X[:300], y[:300])
    before = model.decision_function(X)
    margins = ((2 * y - 1) * before)[300:]
    close, wrong = 300 + np.flatnonzero((margins > 0) & (margins < 1)), 300 + np.flatnonzero(margins < 0)[:1]
    assert_array_equal(model.partial_fit(X[close], y[close]).decision_function(X), before)
    assert model.partial_fit(X[wrong], y[wrong]).last_update_.admitted == len(close) + 1
    assert kkt_gap(model, *model.held_rows()) <= 2 * model.tol


@pytest.mark.parametrize("batches", [1, 7, 900])
def test_a_budget_is_never_exceeded_and_every_row_keeps_its_share(batches):
    model = IncrementalSVC(retention=Budget(50))
    X, y = simulate(model, 2700, classes=3)
    for part in np.array_split(np.arange(2700), batches):
        assert len(model.partial_fit(X[part], y[part]).ids_) <= 50
    (rows, labels), weights = model.held_rows(), model.weights_
    assert_allclose(np.bincount(labels, weights), np.bincount(y) * 25 * 50 / 2700)
    assert_allclose(weights @ rows, X.sum(axis=0) * 25 * 50 / 2700)


@pytest.mark.parametrize("n", [10, 40, 500])
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("remembers", [False, True])
def test_a_changed_budget_gives_its_own_weights(n, in_place, remembers):
    model = IncrementalSVC(retention=Budget(20))
    X, y = simulate(model, 3001)
    model.fit(X[:3000], y[:3000])
    if not remembers:  # as when saved in format 1
        model._machine.memory = {}
    model.set_params(**{"retention__n": n} if in_place else {"retention": Budget(n)})
    model.partial_fit(X[3000:], y[3000:])
    rows, labels = model.held_rows()
    assert_allclose(np.bincount(labels, model.weights_), np.bincount(y) * min(1, 25 * n / 3001))
    fresh = IncrementalSVC(gamma=model.gamma_).fit(rows, labels, model.weights_)
    assert_allclose(model.decision_function(X), fresh.decision_function(X), atol=0.02)


@pytest.mark.parametrize("has_ids", [False, True])
def test_merged_rows_cannot_be_forgotten_or_corrected(has_ids):
    X, y = simulate(IncrementalSVC(), 100)
    model = IncrementalSVC(retention=Budget(10)).fit(X, y, ids=range(100) if has_ids else None)
    before = pickle.dumps(model)
    for row in (np.setdiff1d(range(100), model.ids_)[0], model.ids_[model.weights_.argmax()]):
        with pytest.raises(KeyError, match="merged"):
            model.forget([row])
        with pytest.raises(ValueError, match="merged" if has_ids else "numbers its rows"):
            pickle.loads(before).partial_fit(X[:1], y[:1], ids=[row])
    assert pickle.dumps(model) == before


def test_removing_a_policy_restores_the_weights():
    X, y = simulate(IncrementalSVR(), 100)
    model = (
        IncrementalSVR(retention=Decay(20)).fit(X[:99], y[:99]).set_params(retention=None).partial_fit(X[99:], y[99:])
    )
    assert kkt_gap(model, X, y) <= 2 * model.tol


def test_policies_in_a_grid_search():
    X, y = simulate(IncrementalSVC(), 300)
    search = GridSearchCV(IncrementalSVC(retention=Window(1)), {"retention__n": [3, 200]}).fit(X, y)
    assert (search.best_params_, len(search.best_estimator_.ids_)) == ({"retention__n": 200}, 200)


@pytest.mark.parametrize(
    "policy", [Window(0), Window(2.5), Decay(-1), Budget(1), Reserve(share=-1), "window"], ids=repr
)
def test_bad_policies_are_named(policy):
    with pytest.raises(ValueError, match=type(policy).__name__ if isinstance(policy, Policy) else "retention"):
        IncrementalSVC(retention=policy).fit(*simulate(IncrementalSVC(), 20))


def test_a_users_policy_is_saved_by_name(tmp_path):
    class EveryOther(Policy):
        def screen(self, view):
            return Plan(expire=view.is_new & (view.ages % 2 == 1), memory={"calls": view.memory.get("calls", 0) + 1})

    X, y = simulate(IncrementalSVR(), 6)
    IncrementalSVR(retention=EveryOther()).fit(X, y).save(tmp_path / "model.lsvm")
    assert load(tmp_path / "model.lsvm").partial_fit(X[:2], y[:2]).ids_.tolist() == [1, 3, 5, 7]
    EveryOther.__qualname__ = "Renamed"
    with pytest.raises(ModelFileError, match=r"EveryOther\. Import that class"):
        load(tmp_path / "model.lsvm")


@pytest.mark.parametrize("policy", [each for each in POLICIES if repr(each) not in FOR_CLASSES_ONLY], ids=repr)
def test_clustered_regression_takes_policies(policy):
    X, y = simulate(IncrementalSVR(), 4500)
    model = stream(ClusteredSVR(epsilon=0.4, retention=policy), X[:4000], y[:4000], 8)
    assert len(model.ids_) < 3100
    assert model.score(X[4000:], y[4000:]) > 0.8


@pytest.mark.parametrize("order", ["shuffled", "sorted", "reversed"])
@pytest.mark.parametrize("policy", [Reserve(), FuzzyKKT(), DensityKKT()], ids=repr)
def test_filters_on_magic_in_any_order(data, policy, order):
    rows = split("magic", 0, order)
    model, full = stream_split(policy, rows, 10), stream_split(None, rows, 1)
    assert model.score(rows.X_test, rows.y_test) > full.score(rows.X_test, rows.y_test) - 0.01
    assert len(model.ids_) < 3400


@pytest.mark.parametrize("name", BUDGET_SETS)
def test_a_budget_loses_under_four_points_on_rows_sorted_by_class(data, name):
    rows = split(name, 0, "shuffled", BUDGET_ROWS)
    exact = SVC(C=10).fit(rows.X, rows.y).score(rows.X_test, rows.y_test)
    for order in ("sorted", "reversed"):
        rows = split(name, 0, order, BUDGET_ROWS)
        for batches, gamma in ((10, "auto"), (45, "scale")):
            model = stream_split(Budget(800), rows, batches, gamma=gamma)
            assert len(model.ids_) <= 800
            assert model.score(rows.X_test, rows.y_test) > exact - 0.04, (order, batches, gamma)


def test_a_class_that_has_stopped_arriving_keeps_its_ground(data):
    rows = split("noaa_weather", 0, "sorted", BUDGET_ROWS)
    exact = SVC(C=10).fit(rows.X, rows.y).score(rows.X_test, rows.y_test)
    scores = [stream_split(Budget(800), rows, batches).score(rows.X_test, rows.y_test) for batches in (3, 10, 45)]
    assert np.mean(scores) > exact - 0.015


def test_among_many_sorted_classes_a_budget_merges_far_from_the_others():
    X = [[0], [1], [10], [11.2], [-1], [-2]]
    model = IncrementalSVC(C=0.01, retention=Budget(5)).fit(X, [0, 0, 0, 0, 1, 2])
    assert_allclose(model.held_rows()[0].ravel(), [0, 1, 10.6, -1, -2])


def test_a_budget_takes_sorted_classes_whose_rows_coincide():
    model = IncrementalSVC(retention=Budget(9)).fit(np.ones((30, 2)), np.repeat([0, 1, 2], 10))
    assert len(model.ids_) <= 9
    assert_allclose(np.bincount(model.held_rows()[1], model.weights_), 10)
