"""Accuracy, rows kept and time under each retention policy, beside the fastest peer's refit after every batch."""

import argparse
from collections.abc import Iterator
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from benchmarks.datasets import read, shuffled, standardised
from benchmarks.peers import best_time, peers
from livesvm import IncrementalSVC
from livesvm.retention import Budget, DensityKKT, FuzzyKKT, Hypersphere, KKTFilter, Reserve, SupportVectors

SETS = ("magic", "spambase", "phoneme", "mammography")
POLICIES = (
    None,
    Reserve(),
    Budget(500),
    FuzzyKKT(),
    DensityKKT(),
    SupportVectors(),
    KKTFilter(),
    KKTFilter(error_driven=True),
    Hypersphere(),
)
ORDERS = {"shuffled": 0, "sorted": 1, "reversed": -1}
BUDGET_SETS = ("letter", "pendigits", "cod_rna_scaled", "noaa_weather")
BUDGET_ROWS = 4500


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def split(name: str, seed: int, order: str, size: int | None = None) -> Split:
    """30% held out. Trains on `size` rows: by default the rest, or 6,000 of magic."""
    X, y = shuffled(*read(name), seed)
    y, train = np.unique(y, return_inverse=True)[1], len(y) - int(0.3 * len(y))
    size = min(size or (6000 if name == "magic" else train), train)
    X, arrival = standardised(X, size), np.argsort(ORDERS[order] * y[:size], kind="stable")
    return Split(X[arrival], y[arrival], X[train:], y[train:])


def stream(policy: Any, data: Split, batches: int, C: float = 10, gamma: str = "auto") -> IncrementalSVC:
    model = IncrementalSVC(C=C, gamma=gamma, retention=policy)
    for X, y in zip(np.array_split(data.X, batches), np.array_split(data.y, batches), strict=True):
        model.partial_fit(X, y)
    return model


def peer_refits(data: Split, batches: int) -> float:
    ends, best = np.cumsum([len(part) for part in np.array_split(data.y, batches)]), np.inf
    for peer in peers("classification", C=10, gamma="auto"):
        X, started = data.X.astype(peer.dtype), perf_counter()
        for end in ends:
            if len(np.unique(data.y[:end])) > 1 and perf_counter() - started < best:
                peer.make().fit(X[:end], data.y[:end])
        best = min(best, perf_counter() - started)
    return best


def runs(name: str, order: str, batches: int, seed: int, with_peers: bool) -> Iterator[dict[str, Any]]:
    data = split(name, seed, order)
    metric = balanced_accuracy_score if name == "mammography" else accuracy_score
    full = IncrementalSVC(C=10, gamma="auto").fit(data.X, data.y).predict(data.X_test)
    refits = peer_refits(data, batches) if with_peers and order == "shuffled" else np.nan
    for policy in POLICIES:
        models: list[IncrementalSVC] = []
        seconds = best_time(lambda: models.append(stream(policy, data, batches)), patience=0.1)  # noqa: B023
        predicted = models[0].predict(data.X_test)
        yield {
            "order": order,
            "batches": batches,
            "policy": repr(policy),
            "data": name,
            "accuracy": 100 * metric(data.y_test, predicted),
            "agreement": 100 * np.mean(predicted == full),
            "rows": len(models[0].ids_),
            "seconds": seconds,
            "speed-up": refits / seconds,
        }


def budget_losses(name: str, seed: int, C: float) -> Iterator[dict[str, Any]]:
    """Points of accuracy that `Budget(800)` loses to the exact model. On these rows, "auto" is their whole "scale"."""
    data = split(name, seed, "shuffled", BUDGET_ROWS)
    exact = stream(None, data, 1, C).score(data.X_test, data.y_test)
    for order in ORDERS:
        data = split(name, seed, order, BUDGET_ROWS)
        for batches, gamma in product((3, 10, 45), ("auto", "scale")):
            accuracy = stream(Budget(800), data, batches, C, gamma).score(data.X_test, data.y_test)
            yield {"data": name, "C": C, "order": order, "loss": 100 * (exact - accuracy)}


def budget_table(names: list[str]) -> pd.DataFrame:
    cases = product(names, range(3), (1, 10))
    results = pd.DataFrame([run for case in cases for run in budget_losses(*case)])
    return results.pivot_table("loss", ["C", "order"], "data", ["mean", "max"], sort=False).round(1)


def plot(results: pd.DataFrame, path: str) -> None:
    from matplotlib.figure import Figure

    means = results.query("order == 'shuffled' and batches == 100").groupby(["data", "policy"], sort=False)
    figure = Figure(figsize=(12, 6), layout="constrained")
    axes = figure.subplots(2, len(SETS))
    for (name, policy), run in means[["accuracy", "rows", "seconds"]].mean().iterrows():
        for row, measure in enumerate(("rows", "seconds")):
            panel = axes[row, SETS.index(name)]
            panel.scatter(run[measure], run["accuracy"], s=60, label=policy if (row, name) == (0, SETS[0]) else None)
            panel.set(xlabel={"rows": "rows kept"}.get(measure, measure), title="" if row else name)
            panel.set(ylabel="balanced accuracy, %" if name == "mammography" else "accuracy, %")
    figure.legend(loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", nargs="+", choices=ORDERS, default=list(ORDERS))
    parser.add_argument("--peers", action="store_true", help="also time the peers' refits, which takes minutes")
    parser.add_argument("--plot", metavar="PNG")
    parser.add_argument("--budget", nargs="*", metavar="SET", help="only what Budget(800) loses on 4,500 rows")
    options = parser.parse_args()
    if options.budget is not None:
        print(budget_table(options.budget or list(BUDGET_SETS)).to_string())
        return
    for policy in POLICIES:  # compile
        stream(policy, split("phoneme", 0, "sorted"), 10)
        stream(policy, split("phoneme", 0, "shuffled"), 10)
    cases = [
        (name, order, batches, seed)
        for order in options.orders
        for batches in (10, 100)
        for name in SETS
        for seed in range(3)
    ]
    results = pd.DataFrame([run for case in cases for run in runs(*case, options.peers)])
    for measure in ("accuracy", "agreement", "rows", "seconds", *["speed-up"] * options.peers):
        table = results.pivot_table(measure, ["order", "batches", "policy"], "data", sort=False)
        print(f"\n{measure}, mean of 3 splits\n{table.round({'rows': 0, 'seconds': 3}.get(measure, 1)).to_string()}")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
