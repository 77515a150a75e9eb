"""Any mix of calls leaves the model that a fresh fit would give."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier

from livesvm import IncrementalNuSVC, load
from livesvm.retention import Decay, Window
from tests.reference import gamma_of, has_unique_intercepts, kkt_gap, outputs, scikit_learn_fit, tanimoto
from tests.samples import ESTIMATORS, NU_ESTIMATORS, simulate

SEEDS = st.integers(0, 2**16)
WEIGHTS = st.sampled_from([1.0, 1.0, 0.5, 2.0, 0.0])


class Stream(RuleBasedStateMachine):
    @initialize(
        estimator=st.sampled_from(ESTIMATORS + NU_ESTIMATORS),
        kernel=st.sampled_from(["rbf", "rbf", "linear", "poly", "sigmoid", "matern", "precomputed", tanimoto]),
        tol=st.sampled_from([1e-3, 1e-7]),
        classes=st.integers(2, 4),
        class_weight=st.sampled_from([None, "balanced", {0: 2.0}]),
        is_sparse=st.booleans(),
        width=st.sampled_from([3, 3, 200]),  # wide rows go through the cache
        retention=st.sampled_from([None, None, Window(40), Decay(8)]),
        probability=st.sampled_from([False, False, True]),
        count=st.integers(1, 60),
        seed=SEEDS,
    )
    def start(
        self, estimator, kernel, tol, classes, class_weight, is_sparse, width, retention, probability, count, seed
    ):
        self.model = estimator(kernel=kernel, tol=tol, coef0=0.5, retention=retention)
        if is_classifier(self.model):
            self.model.set_params(class_weight=class_weight, decision_function_shape="ovo", probability=probability)
        self.classes, self.width, self.form = classes, width, sparse.csr_matrix if is_sparse else np.asarray
        self.rows, self.seen = {}, 0
        self.add(count, seed, 1.0)

    def simulate(self, count, seed):
        X, y = simulate(self.model, count, self.width, seed, self.classes)
        return np.where(np.abs(X) < 0.3, 0, X) / np.sqrt(self.width), y

    def given(self, X, learning=False):
        """X as the model takes it."""
        if self.model.kernel != "precomputed":
            return self.form(X)
        return tanimoto(X, [*(row[0] for row in self.rows.values()), *(X if learning else ())])

    def learn(self, ids, X, y, weights):
        self.model.partial_fit(self.given(X, learning=True), y, sample_weight=weights, ids=ids)
        self.rows.update(zip(ids, zip(X, y, weights, strict=True), strict=True))
        if isinstance(self.model.retention, Window):
            self.rows = dict(list(self.rows.items())[-40:])
        if isinstance(self.model.retention, Decay):
            self.rows = {each: row for each, row in self.rows.items() if self.age(each) <= 80}

    def age(self, row_id):
        return self.seen - 1 - int(row_id.split()[1])

    def new_ids(self, count):
        self.seen += count
        return [f"row {number}" for number in range(self.seen - count, self.seen)]

    def some_ids(self, count, seed):
        return np.random.default_rng(seed).permutation(list(self.rows))[:count].tolist()

    @rule(count=st.integers(1, 25), seed=SEEDS, weight=WEIGHTS)
    def add(self, count, seed, weight):
        self.learn(self.new_ids(count), *self.simulate(count, seed), np.full(count, weight))

    @precondition(lambda self: self.rows)
    @rule(count=st.sampled_from([1, 1, 2, 7, 70]), seed=SEEDS)
    def forget(self, count, seed):
        ids = self.some_ids(count, seed)
        self.model.forget(ids)
        for each in ids:
            del self.rows[each]

    @rule(count=st.integers(1, 5), extra=st.integers(1, 2), seed=SEEDS)
    def replace_and_add(self, count, extra, seed):
        ids = self.new_ids(extra) + self.some_ids(count, seed)
        self.learn(ids, *self.simulate(len(ids), seed + 1), np.ones(len(ids)))

    @precondition(lambda self: self.rows)
    @rule(count=st.integers(1, 10), seed=SEEDS, weight=WEIGHTS)
    def reweigh(self, count, seed, weight):
        ids = self.some_ids(count, seed)
        X, y, _ = map(np.array, zip(*(self.rows[each] for each in ids), strict=True))
        self.learn(ids, X, y, np.full(len(ids), weight))

    @rule(
        change=st.sampled_from(
            [{"C": C} for C in (0.01, 1, 3, 10, 100)]
            + [{"gamma": gamma} for gamma in ("scale", "auto", 0.3, 2.0)]
            + [{"epsilon": 0.0}, {"epsilon": 0.4}, {"nu": 0.1}, {"nu": 0.8}, {"tol": 1e-7}]
        ),
        seed=SEEDS,
    )
    def change_setting(self, change, seed):
        if change.keys() <= self.model.get_params().keys():
            self.model.set_params(**change)
        self.add(1, seed, 1.0)

    @precondition(lambda self: not callable(self.model.kernel))
    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder) / "model.lsvm")
            self.model = load(Path(folder) / "model.lsvm")

    @rule()
    def pickle_and_unpickle(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    @invariant()
    def equals_a_fresh_fit(self):
        model = self.model
        assert model.ids_.tolist() == list(self.rows)
        if not any(weight > 0 for _, _, weight in self.rows.values()):
            return
        X, y, weights = map(np.array, zip(*self.rows.values(), strict=True))
        if isinstance(model.retention, Decay):
            weights = weights * 0.5 ** (np.array([self.age(each) for each in self.rows]) / 8)
        assert_allclose(model.weights_, weights)
        if isinstance(model.kernel, str) and model.kernel != "precomputed":
            assert model.gamma_ == pytest.approx(gamma_of(model, X, weights), rel=1e-9)
        if is_classifier(model):
            assert_array_equal(model.classes_, np.unique(y[weights > 0]))
            if len(model.classes_) == 1:
                assert_array_equal(model.predict(self.given(X)), model.classes_.repeat(len(X)))
                return
        if isinstance(model, IncrementalNuSVC) and np.abs(model.dual_coef_).max() > 100 * weights.min(
            where=weights > 0, initial=9
        ):
            return  # the classes may overlap by more than ν, and then there is no margin
        assert kkt_gap(model, X, y, weights) <= 2 * model.tol
        probes = self.simulate(20, seed=0)[0]
        is_convex = model.kernel != "sigmoid"
        if (
            model.tol == 1e-7
            and is_convex
            and getattr(model, "C", 1) <= 10
            and has_unique_intercepts(model, y, weights)
        ):
            if isinstance(model, IncrementalNuSVC) and not is_feasible(model.nu, y, weights):
                return
            peer = scikit_learn_fit(model, X, y, weights)
            if peer.fit_status_ == 0:
                assert_allclose(outputs(model, self.given(probes)), outputs(peer, probes), atol=1e-4, rtol=1e-4)


def is_feasible(nu, y, weights):
    by_class = np.bincount(y, weights)
    least = by_class[by_class > 0].min()
    return nu * (least + by_class.max()) < 2 * least - 1e-9


TestStream = Stream.TestCase
TestStream.settings = settings(max_examples=400, stateful_step_count=25)
pytestmark = pytest.mark.filterwarnings(
    "ignore:nu is infeasible", "ignore:.*class_weight has no effect", "ignore:.*classes overlap"
)
