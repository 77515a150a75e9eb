import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from benchmarks.datasets import read, standardised
from livesvm import IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR, distributed
from livesvm.distributed import fit_distributed, predict_distributed
from tests.reference import outputs
from tests.samples import simulate


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "estimator",
    [IncrementalSVC(class_weight="balanced"), IncrementalSVR(epsilon=0.6), IncrementalOneClassSVM(nu=0.05)],
    ids=repr,
)
def test_it_equals_one_machines_fit_on_sorted_weighted_rows(client, estimator):
    X, y = simulate(estimator, 30_000, width=2, classes=3)
    order, weights = np.argsort(y), np.random.default_rng(0).integers(0, 3, 30_000)
    X, y, whole = X[order], y[order], clone(estimator)
    model = fit_distributed(
        estimator, da.from_array(X, (4000, 1)), da.from_array(y, 7000), sample_weight=weights, client=client
    )
    assert model.objective_ == pytest.approx(whole.fit(X, y, weights).objective_, rel=1e-4)
    assert (model.get_params(), model.gamma_) == (estimator.get_params(), pytest.approx(whole.gamma_))
    assert_allclose(outputs(model, X[::50]), outputs(whole, X[::50]), atol=0.02)
    assert_array_equal(predict_distributed(model, X, client=client).compute(), model.predict(X))


def test_skin_with_a_worker_killed_midway(client, data, monkeypatch):
    X, y = read("skin")
    X, discard, killed = standardised(X), distributed._discard_far_rows, []

    def kill_once(*arguments):
        if not killed:
            killed.append(next(iter(client.cluster.workers.values())).process.process)
            psutil.Process(killed[0].pid).kill()
        discard(*arguments)

    monkeypatch.setattr(distributed, "_discard_far_rows", kill_once)
    model = fit_distributed(IncrementalSVC(), X, y, client=client)
    assert model.objective_ == pytest.approx(IncrementalSVC().fit(X, y).objective_, rel=1e-4)
    assert (killed[0].is_alive(), max(each.rows_held for each in model.rounds_) < len(y) / 10) == (False, True)


def test_bad_rows_on_a_worker_are_named(client):
    X, y = simulate(IncrementalSVR(), 100)
    X[70, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fit_distributed(IncrementalSVR(), X, y, client=client)
