import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVR

from benchmarks.clustered import SPLITS, predict_then_learn, prepared
from livesvm import ClusteredSVR, IncrementalSVR, load
from livesvm.cluster import FuzzyCMeans
from tests.samples import simulate

X, y = simulate(IncrementalSVR(), 900, width=3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_each_prediction_is_the_weighted_svr_that_explain_describes(kernel):
    model = ClusteredSVR(kernel=kernel, C=3, tol=1e-7, half_life=300).fit(X[:800], y[:800])
    for query, predicted, why in zip(X[800:820], model.predict(X[800:820]), model.explain(X[800:820]), strict=True):
        weights = 0.5 ** (-why.ids / 300) / np.maximum(cdist([query], X[why.ids])[0], 0.05 * X[:800].std(axis=0).mean())
        assert_allclose(why.weights, weights / weights.mean(), rtol=1e-2)
        peer = SVR(kernel=kernel, C=3, gamma=model.gamma_, tol=1e-7).fit(X[why.ids], y[why.ids], why.weights)
        assert predicted == why.prediction == pytest.approx(peer.predict([query])[0], abs=1e-3)


def test_candidates_are_the_nearest_support_vectors_of_the_nearest_clusters():
    model = ClusteredSVR(clusterer=KMeans(25, random_state=0), tol=1e-7, n_neighbors=40, noise_threshold=None).fit(
        X[:600], y[:600]
    )
    offered = []
    for rows in (np.flatnonzero(model.labels_ == label) for label in range(25)):
        offered.append(
            rows if len(rows) <= 20 else rows[SVR(gamma=model.gamma_, tol=1e-7).fit(X[rows], y[rows]).support_]
        )
    for distances, why in zip(cdist(X[600:650], X[:600]), model.explain(X[600:650]), strict=True):
        pool = []
        for label in dict.fromkeys(model.labels_[np.argsort(distances)]):
            pool += offered[label].tolist() if len(pool) < 40 else []
        assert why.cluster == model.labels_[distances.argmin()]
        assert why.ids.tolist() == sorted(pool, key=distances.__getitem__)[:40]


def test_a_far_row_opens_a_cluster_and_a_near_one_joins_it():
    model = ClusteredSVR().fit(X * 100, y)
    before = model.labels_.max()
    model.partial_fit([[5000, 0, 0], [5050, 0, 0], X[7] * 100], [1, 1, y[7]])
    assert model.labels_[-3:].tolist() == [before + 1, before + 1, model.labels_[7]]


def test_predicting_changes_nothing():
    model = ClusteredSVR().fit(X, y)
    before = pickle.dumps(model)
    model.predict(X + 50)
    assert pickle.dumps(model) == before


def test_duplicates_are_harmless():
    model = ClusteredSVR(C=100).fit(X[:5].repeat(40, axis=0), y[:5].repeat(40))
    assert_allclose(model.predict(X[:5]), y[:5], atol=0.11)


def test_a_forgotten_row_is_in_no_prediction_and_a_corrected_one_counts():
    model = ClusteredSVR(C=100, noise_threshold=None).fit(X, y, ids=range(900)).forget(range(600))
    assert min(why.ids.min() for why in model.explain(X)) >= 600
    assert model.partial_fit([[9, 9, 9]], [5], ids=[700]).predict([[9, 9, 9]]) == pytest.approx(5, abs=0.11)
    assert model.forget(model.ids_).partial_fit(X[:1], y[:1], ids=["new"]).predict(X[:1]) == pytest.approx(
        y[0], abs=0.11
    )


@pytest.mark.parametrize("first", [900, 300])
def test_gross_errors_are_set_aside_until_corrected(first):
    spoiled = y + 30 * np.isin(np.arange(900), [10, 450, 700])
    model = ClusteredSVR().fit(X[:first], spoiled[:first], ids=range(first))
    model.partial_fit(X[first:], spoiled[first:], ids=range(first, 900))
    assert model.noise_ids_.tolist() == [10, 450, 700]
    assert 450 not in model.explain(X[[450]])[0].ids
    assert model.partial_fit(X[[450]], y[[450]], ids=[450]).noise_ids_.tolist() == [10, 700]


def test_a_new_regime_is_not_thrown_away():
    model = ClusteredSVR(C=100, half_life=10).fit(X[:700], y[:700])
    for row in range(700, 850):
        model.partial_fit(X[[row]], y[[row]] + 30)
    assert len(model.noise_ids_) <= 3
    assert np.median(np.abs(model.predict(X[850:]) - y[850:] - 30)) < 2


@pytest.mark.parametrize(
    "clusterer", [None, DBSCAN(0.4), GaussianMixture(3, random_state=0), FuzzyCMeans(4, random_state=0)]
)
def test_any_clusterer_and_resuming(clusterer, tmp_path):
    model = ClusteredSVR(clusterer=clusterer).fit(X[:600], y[:600]).forget(range(50))
    model.save(tmp_path / "model.lsvm")
    resumed = load(tmp_path / "model.lsvm")
    for row in range(600, 800):
        for each in (model, resumed):
            each.partial_fit(X[[row]], y[[row]])
    assert_array_equal(resumed.predict(X[800:]), model.predict(X[800:]))
    assert model.score(X[800:], y[800:]) > 0.8


def test_a_failed_update_changes_nothing():
    model = ClusteredSVR(kernel="poly", degree=9, gamma=0.01).fit(X[:300], y[:300], ids=range(300))
    before = model.predict(X)
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(X[:9] * 1e30, y[:9], ids=range(295, 304))
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(("name", "limit"), list(zip(SPLITS, (0.065, 1.55, 0.215, 0.345), strict=True)))
def test_error_on_real_streams(data, name, limit):
    train, _ = SPLITS[name]
    rows, targets = prepared(name, *SPLITS[name])
    assert np.mean((predict_then_learn(rows, targets, train)[0] - targets[train:]) ** 2) <= limit
