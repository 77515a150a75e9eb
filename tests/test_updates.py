"""Ids, bad input, rollback, and problems large enough to use every level of the solver."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from livesvm import IncrementalSVC, IncrementalSVR
from livesvm.solver import descent
from tests.reference import kernel_matrix, kkt_gap, outputs
from tests.samples import ESTIMATORS, simulate

X, y = simulate(IncrementalSVC(), 60, classes=3)


def spoiled(array, value):
    array = array.astype(float)
    array.flat[-1] = value
    return array


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.partial_fit(spoiled(X, np.nan), y), ValueError, "NaN"),
        (lambda model: model.fit(spoiled(X, np.inf), y), ValueError, "infinity"),
        (lambda model: model.partial_fit(spoiled(X, 1e200), y + 5), ValueError, "overflow"),
        (lambda model: model.partial_fit(X, spoiled(y, np.nan)), ValueError, "NaN"),
        (lambda model: model.partial_fit(X, y + 0.5), ValueError, "continuous"),
        (lambda model: model.partial_fit(X, y.astype(str)), ValueError, "text and numbers"),
        (lambda model: model.partial_fit(X[:, :2], y), ValueError, "2 features"),
        (lambda model: model.fit(X[:, :2], y[1:]), ValueError, "60 rows"),
        (lambda model: model.partial_fit(X, y, spoiled(y, -1)), ValueError, "negative"),
        (lambda model: model.fit(X, y, 0 * y), ValueError, "weight of zero"),
        (lambda model: model.partial_fit(X, y + 5, ids=range(60)), ValueError, "numbers its rows itself"),
        (lambda model: model.fit(X, y, ids=[7] * 60), ValueError, "7 is given more than once"),
        (lambda model: model.fit(X, y, ids=X[:, 0]), ValueError, "integers or strings"),
        (lambda model: model.fit(X, y, ids=range(59)), ValueError, "59 ids"),
        (lambda model: model.forget([3, 60]), KeyError, "60"),
        (lambda model: model.forget(["3"]), KeyError, "'3'"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, error, message):
    model = IncrementalSVC().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(error, match=message):
        call(model)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "setting", [{"kernel": "laplace"}, {"kernel": None}, {"C": 0}, {"C": np.nan}, {"gamma": "wide"}, {"n_jobs": 0}]
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(ValueError, match=f"The '{next(iter(setting))}' parameter"):
        IncrementalSVC(**setting).fit(X, y)


def test_a_corrected_row_keeps_its_place():
    model = IncrementalSVC().fit(X[:3], y[:3], ids=["007", 7, "7"])
    assert model.partial_fit(X[3:5], y[3:5], ids=["new", "007"]).ids_.tolist() == ["007", 7, "7", "new"]
    assert model.forget("007").ids_.tolist() == [7, "7", "new"]
    with pytest.raises(ValueError, match="need `ids`"):
        model.partial_fit(X, y)


def test_a_model_that_forgot_everything_starts_again():
    model = IncrementalSVR().fit(X, y).forget(range(60))
    with pytest.raises(NotFittedError, match="no rows"):
        model.predict(X)
    assert model.partial_fit(X[:2], y[:2]).ids_.tolist() == [60, 61]


def test_scale_gamma_outgrows_a_tiny_first_batch():
    model = IncrementalSVC().partial_fit(X[:2] / 100, y[:2])
    for row in range(2, 60):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
        assert 0.8 <= model.gamma_ * 4 * np.vstack((X[:2] / 100, X[2 : row + 1])).var() <= 1.25


def test_max_iter_warns_and_a_later_call_finishes():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = IncrementalSVR(max_iter=3).fit(X, y)
    assert (model.n_iter_, model.fit_status_) == (3, 1)
    assert kkt_gap(model.set_params(max_iter=-1).partial_fit(X[:0], y[:0]), X, y) <= 2e-3


def test_verbose_reports_on_stderr(capsys):
    IncrementalSVC(verbose=True).fit(X, y)
    printed = capsys.readouterr()
    assert (printed.out, "holding 60 rows" in printed.err) == ("", True)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("form", "width"), [(np.asarray, 4), (sparse.csr_matrix, 4), (np.asarray, 200)])
def test_an_interruption_at_any_round_changes_nothing(estimator, form, width, monkeypatch):
    model = estimator()
    X, y = simulate(model, 900, width, classes=3)
    model.fit(form(X[:600]), y[:600], ids=range(600))
    before, solve_block, rounds = pickle.dumps(model), descent.solve_block, []

    def interrupted(*arguments):
        rounds.append(None)
        if len(rounds) > patience:
            raise KeyboardInterrupt
        return solve_block(*arguments)

    monkeypatch.setattr(descent, "solve_block", interrupted)
    for patience in range(100):
        rounds.clear()
        try:
            model.partial_fit(form(X[500:] * 1.1), y[500:], ids=range(500, 900))
            break
        except KeyboardInterrupt:
            assert pickle.dumps(model) == before, patience
    assert patience > 0
    assert kkt_gap(model, np.vstack((X[:500], X[500:] * 1.1)), y) <= 2 * model.tol


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("settings", "width", "count"),
    [
        ({}, 4, 12_000),
        ({"kernel": "linear"}, 4, 3000),
        ({"kernel": "poly", "coef0": 1}, 4, 3000),
        ({"kernel": "sigmoid"}, 4, 3000),
        ({"cache_size": 6}, 200, 2000),  # the cache must evict
    ],
)
def test_large_problems_stay_solved(estimator, settings, width, count):
    model = estimator(**settings)
    X, y = simulate(model, count, width)
    model.fit(X[:-50], y[:-50]).forget(range(100)).partial_fit(X[-50:], y[-50:]).forget([100])
    assert kkt_gap(model, X[101:], y[101:]) <= 2 * model.tol


def test_threads_do_not_change_the_answer():
    X, y = simulate(IncrementalSVC(), 6000, classes=5)
    assert_array_equal(*(outputs(IncrementalSVC(n_jobs=count).fit(X, y), X) for count in (1, 3)))


def test_predictions_follow_from_the_public_coefficients():
    X, y = simulate(IncrementalSVR(), 3000)
    model = IncrementalSVR(C=30).fit(X, y)
    expected = kernel_matrix(model, X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.predict(X), expected, atol=model.tol / 2, rtol=0)


def peak_bytes(act):
    tracemalloc.start()
    try:
        act()
        return tracemalloc.get_traced_memory()[::-1]
    finally:
        tracemalloc.stop()


def test_cache_size_is_honoured():
    model = IncrementalSVC(cache_size=16)
    X, y = simulate(model, 5000, width=200)
    clone(model).fit(X[:700], y[:700])
    assert peak_bytes(lambda: model.fit(X, y))[0] < 16 * 2**20 + 3 * X.nbytes


def test_small_fits_and_a_sliding_window_leave_memory_flat():
    model = IncrementalSVC().fit(X, y, ids=range(60))

    def churn(steps):
        for step in steps:
            clone(model).fit(X, y)
            model.partial_fit(X[[step % 60]], y[[step % 60]], ids=[step + 60]).forget([step])

    churn(range(100))
    assert peak_bytes(lambda: churn(range(100, 1100)))[1] < 300_000
