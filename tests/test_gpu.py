"""device="cuda". All but the first test skip without a GPU."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from livesvm import IncrementalSVC, IncrementalSVR, _threads, load
from livesvm.solver import descent
from tests import test_hard_cases, test_state_machine
from tests.reference import kkt_gap, outputs
from tests.samples import ESTIMATORS, simulate


def has_gpu():
    try:
        IncrementalSVC(device="cuda")._workers()
    except (ImportError, RuntimeError):
        return False
    return True


@pytest.fixture
def gpu(monkeypatch):
    """Sends even the smallest work to the GPU, and checks afterwards that some went."""
    if not has_gpu():
        pytest.skip("needs a GPU")
    from livesvm.kernels import gpu, gpu_gram

    launches, launch = [], gpu._launch
    monkeypatch.setattr(gpu, "_launch", lambda *arguments: launches.append(launch(*arguments)))
    monkeypatch.setattr(gpu_gram.GpuGram, "working_set", 256)
    monkeypatch.setattr(gpu, "_TILE", 2**20)
    monkeypatch.setattr(gpu, "_WIDEST_TILE", 2**12)
    monkeypatch.setattr(_threads, "_WORTH_A_GPU", 1)
    monkeypatch.setattr(descent, "_WORTH_A_GPU_SURVEY", 30)
    yield gpu
    assert launches


def on_gpu(estimator):
    return lambda **settings: estimator(device="cuda", **settings)


@pytest.mark.skipif(has_gpu(), reason="needs a machine with no GPU")
def test_asking_for_a_gpu_where_there_is_none_changes_nothing():
    X, y = simulate(IncrementalSVC(), 60)
    model = IncrementalSVC().fit(X, y).set_params(device="cuda")
    before = pickle.dumps(model)
    for call in (model.fit, model.partial_fit, lambda X, y: model.predict(X)):
        with pytest.raises((ImportError, RuntimeError), match=r"cuda extra|No GPU"):
            call(X, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("settings", "width", "count"),
    [({}, 4, 12_000), ({"kernel": "poly", "coef0": 1}, 4, 3000), ({"kernel": "sigmoid"}, 4, 3000), ({}, 200, 2000)],
)
def test_large_problems_stay_solved(gpu, estimator, settings, width, count):
    model = estimator(device="cuda", **settings)
    X, y = simulate(model, count, width, classes=3)
    model.fit(X[:-50], y[:-50]).forget(range(100)).partial_fit(X[-50:], y[-50:]).forget([100])
    assert kkt_gap(model, X[101:], y[101:]) <= 2 * model.tol
    if estimator is IncrementalSVC:
        model.set_params(decision_function_shape="ovo")
    assert_allclose(outputs(model, X), outputs(model.set_params(device="cpu"), X), atol=model.tol / 2, rtol=0)


def test_any_mix_of_calls_equals_a_fresh_fit(gpu):
    class OnGpu(test_state_machine.Stream):
        def learn(self, *rows):
            self.model.set_params(device="cuda")
            super().learn(*rows)

    OnGpu.TestCase.settings = test_state_machine.settings(max_examples=100, stateful_step_count=20)
    OnGpu.TestCase().runTest()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_hard_cases_hold(gpu, estimator):
    test_hard_cases.test_chunks_and_order_do_not_matter(on_gpu(estimator), 100, True)
    test_hard_cases.test_zero_weights_equal_dropped_rows(on_gpu(estimator))
    test_hard_cases.test_a_forgotten_outlier_leaves_no_trace(on_gpu(estimator))
    for form in (np.asarray, sparse.csr_matrix):
        for spread in (1, 1e7):
            test_hard_cases.test_features_like_timestamps(on_gpu(estimator), form, spread)
    if "C" in estimator().get_params():
        test_hard_cases.test_large_C_keeps_the_gap(on_gpu(estimator), 1e5, 1e-3)


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_saved_model_goes_on_learning_on_the_other_device(gpu, first, second, tmp_path):
    model = IncrementalSVR(gamma=0.3, tol=1e-6, device=first)
    X, y = simulate(model, 1500)
    model.fit(X[:1000], y[:1000]).save(tmp_path / "model.lsvm")
    moved = load(tmp_path / "model.lsvm")
    assert moved.device == "cpu"
    moved.set_params(device=second).partial_fit(X[1000:], y[1000:]).forget(range(10))
    assert_allclose(moved.predict(X), clone(model).fit(X[10:], y[10:]).predict(X), atol=1e-4)


@pytest.mark.parametrize("room", [2**16, 2**20, 2**22])
def test_running_out_of_memory_is_named_and_changes_nothing(gpu, room):
    model = IncrementalSVC(device="cuda")
    X, y = simulate(model, 8000)
    expected = model.fit(X[:500], y[:500]).decision_function(X[:10])
    before, pool = pickle.dumps(model), gpu.cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + room)
    try:
        with pytest.raises(MemoryError, match="GPU has too little"):
            model.partial_fit(X[500:], y[500:])
    finally:
        pool.set_limit(size=0)
    assert pickle.dumps(model) == before
    assert_array_equal(model.decision_function(X[:10]), expected)
