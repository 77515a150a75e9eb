import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.datasets import read, standardised
from livesvm.cluster import FuzzyCMeans, NeighborGraphClustering, SelfOrganizingMap, SOMKMeans
from livesvm.cluster.ward import ward_groups

BLOBS = make_blobs(1500, 5, centers=6, random_state=0)[0]


@pytest.mark.parametrize("m", [1.5, 2, 3])
def test_fuzzy_c_means_agrees_with_scikit_fuzzy(m):
    start = FuzzyCMeans(7, m=m, max_iter=1, random_state=0).fit(BLOBS)
    centres, memberships, *_ = skfuzzy.cmeans(BLOBS.T, 7, m, 0, 12, init=start.memberships_.T)
    ours = start.set_params(warm_start=True, max_iter=12, tol=0).fit(BLOBS)
    assert_allclose(ours.cluster_centers_, centres, atol=1e-8)
    assert_allclose(ours.memberships_, memberships.T, atol=1e-8)
    assert_array_equal(ours.labels_, memberships.argmax(axis=0))


def test_fuzzy_c_means_does_not_collapse_on_spambase(data):
    centres = FuzzyCMeans(585, random_state=0, max_iter=40).fit(standardised(read("spambase")[0])).cluster_centers_
    assert len(np.unique(centres.round(2), axis=0)) > 450


def test_fuzzy_c_means_on_duplicates():
    assert_allclose(FuzzyCMeans(3, random_state=0).fit(np.ones((9, 2))).memberships_, 1 / 3)


@given(
    st.integers(0, 999),
    st.integers(2, 300),
    st.sampled_from([1, 2, 20]),
    st.sampled_from([0.5, 2, 5, 30]),
    st.booleans(),
)
def test_the_neighbour_graph_equals_brute_force(seed, count, width, a, on_a_grid):
    random = np.random.default_rng(seed)
    X = make_blobs(count, width, centers=6, cluster_std=random.uniform(0.01, 2, 6), random_state=seed)[0]
    X = X.round() if on_a_grid else X
    distinct = cdist(*[np.unique(X, axis=0)] * 2)
    radius = a * np.sort(distinct, axis=1)[:, 1].mean() if len(distinct) > 1 else 0
    expected = connected_components(cdist(X, X) <= radius + 1e-9)[1]
    assert_array_equal(NeighborGraphClustering(a).fit_predict(X), expected)


def test_an_outlier_that_puts_every_pair_in_reach_is_no_trouble():
    X = np.vstack((np.random.default_rng(0).normal(size=(60_000, 2)), [[1e9, 0]]))
    assert np.bincount(NeighborGraphClustering().fit_predict(X)).tolist() == [60_000, 1]


def test_weighted_ward_equals_scipys_on_repeated_points():
    points, repeats = BLOBS[:200], np.random.default_rng(0).integers(1, 5, 200)
    expected = hierarchy.fcluster(hierarchy.ward(points.repeat(repeats, axis=0)), 17, "maxclust")
    groups = ward_groups(points, repeats * 1.0, 0 * repeats, 17)
    assert adjusted_rand_score(groups.member.repeat(repeats), expected) == 1
    parts = [points.repeat(repeats, axis=0)[expected == label] for label in range(1, 18)]
    assert groups.cost == pytest.approx(sum(len(part) * part.var(axis=0).sum() for part in parts))


@pytest.mark.parametrize("streamed", [False, True])
def test_the_map_is_ordered_close_and_has_no_dead_nodes(streamed):
    X = np.random.default_rng(0).uniform(size=(6000, 2))
    X = X[np.abs(X - 0.5).max(axis=1) > 0.2]  # a hole, in which nodes would die
    som = SelfOrganizingMap((6, 6), random_state=0)
    for part in np.array_split(X, 1000) if streamed else []:
        som.partial_fit(part)
    distances = cdist(X, (som if streamed else som.fit(X)).cluster_centers_)
    assert len(np.unique(som.predict(X))) == 36
    assert np.mean(distances.min(axis=1) ** 2) < 1.3 * KMeans(36, random_state=0).fit(X).inertia_ / len(X)
    first, second = (np.divmod(nodes, 6) for nodes in np.argsort(distances, axis=1)[:, :2].T)
    assert np.mean(np.abs(np.subtract(first, second)).max(axis=0) == 1) > 0.85
    assert som.hits_.sum() == len(X)


def test_the_maps_plots_show_its_matrices():
    som = SelfOrganizingMap((1, 3), random_state=0).fit([[0], [0], [5], [10]])
    assert_allclose(som.plot_u_matrix(Figure().subplots()).images[0].get_array(), [[5, 5, 5]], atol=0.1)
    assert_array_equal(som.plot_hits(Figure().subplots()).images[0].get_array(), som.hits_)


@pytest.mark.parametrize("count", [2, 5, 12])
@pytest.mark.parametrize("seed", range(3))
def test_som_k_means_finds_separated_blobs(count, seed):
    X, blobs = make_blobs(2000, 8, centers=count, center_box=(-20, 20), random_state=seed)
    assert adjusted_rand_score(SOMKMeans(random_state=seed).fit_predict(X), blobs) == 1


@pytest.mark.parametrize("count", [4, 15])
def test_som_k_means_rivals_restarts(count):
    best = KMeans(count, n_init=10, random_state=0).fit(BLOBS).inertia_
    assert SOMKMeans(count, random_state=0).fit(BLOBS).inertia_ <= 1.01 * best
