"""The clusterers and the grid search, each beside its usual library."""

import tracemalloc
from time import perf_counter

import numpy as np
import skfuzzy
from minisom import MiniSom
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV

from benchmarks.datasets import read, shuffled, standardised
from benchmarks.peers import best_time, peers
from livesvm import IncrementalSVC
from livesvm.cluster import FuzzyCMeans, NeighborGraphClustering, SelfOrganizingMap, SOMKMeans
from livesvm.selection import WarmSearchCV


def fuzzy(rounds: int = 30) -> None:
    X = standardised(read("magic")[0])
    start = FuzzyCMeans(100, max_iter=1, random_state=0).fit(X)
    ours = FuzzyCMeans(100, init=start.cluster_centers_, max_iter=rounds, tol=0)
    theirs = []
    peer = best_time(lambda: theirs.append(skfuzzy.cmeans(X.T, 100, 2, 0, rounds, init=start.memberships_.T)[0]))
    seconds = best_time(lambda: ours.fit(X).memberships_)
    difference = np.abs(ours.cluster_centers_ - theirs[0]).max()
    print(
        f"FuzzyCMeans, magic, {rounds} rounds: {seconds:.3f} s, {peer / seconds:.0f}× scikit-fuzzy; "
        f"centres differ by {difference:.0e}"
    )
    centres = FuzzyCMeans(585, random_state=0).fit(standardised(read("spambase")[0])).cluster_centers_
    print(f"FuzzyCMeans, spambase: {len(np.unique(centres.round(2), axis=0))} distinct centres of 585")


def graph() -> None:
    X = read("skin")[0]
    seconds = best_time(lambda: NeighborGraphClustering().fit(X))
    tracemalloc.start()
    clusters = NeighborGraphClustering().fit(X).n_clusters_
    print(
        f"NeighborGraphClustering, skin: {clusters} clusters, {seconds:.2f} s, "
        f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    )
    tracemalloc.stop()


def maps() -> None:
    X, ours = standardised(read("pendigits")[0]), SelfOrganizingMap((10, 10), random_state=0)
    ours.fit(X)
    seconds = best_time(lambda: ours.fit(X))
    print(f"SelfOrganizingMap, pendigits, 10 × 10: {seconds:.3f} s, quantisation error {ours.quantization_error_:.3f}")
    for passes in (1, 3, 10):
        peer = MiniSom(10, 10, X.shape[1], random_seed=0)
        peer.pca_weights_init(X)
        peer_seconds = best_time(lambda: peer.train(X, passes * len(X), random_order=True), 1e-9)  # noqa: B023
        print(
            f"  MiniSom, {passes} passes: {peer_seconds / seconds:.0f}× as long, error {peer.quantization_error(X):.3f}"
        )
    for name, count in (("pendigits", 10), ("wholesale", 5), ("magic", 8), ("letter", 26), ("phoneme", 12)):
        X = standardised(read(name)[0])
        ratio = (
            SOMKMeans(count, random_state=0).fit(X).inertia_ / KMeans(count, n_init=10, random_state=0).fit(X).inertia_
        )
        print(f"SOMKMeans, {name}, k = {count}: {ratio:.4f}× the inertia of ten-restart k-means++")


def search() -> None:
    X, y = shuffled(*read("magic"))
    X, grid = standardised(X), {"C": [0.25, 1, 4, 16, 64], "gamma": [0.0125, 0.025, 0.05, 0.1, 0.2]}
    peer, results = next(peers("classification")), {}
    for name, searcher, rows in (
        ("WarmSearchCV", WarmSearchCV(IncrementalSVC(), grid), X),
        ("GridSearchCV over IncrementalSVC", GridSearchCV(IncrementalSVC(), grid), X),
        (f"GridSearchCV over {peer.name}", GridSearchCV(peer.make(), grid), X.astype(peer.dtype)),
    ):
        started = perf_counter()
        results[name] = searcher.fit(rows, y).cv_results_["mean_test_score"]
        difference = np.abs(results[name] - results["WarmSearchCV"]).max()
        print(
            f"{name}, magic, 5 × 5 grid, 5 folds: {perf_counter() - started:.1f} s; scores differ by {difference:.0e}",
            flush=True,
        )


if __name__ == "__main__":
    for benchmark in (fuzzy, graph, maps, search):
        benchmark()
