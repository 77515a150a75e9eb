"""ClusteredSVR: error on four streams, robustness to wrong labels, and speed beside the peers."""

from time import perf_counter

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.svm import SVR

from benchmarks.datasets import read, standardised
from benchmarks.peers import best_time, peers
from livesvm import ClusteredSVR, IncrementalSVR

SPLITS = {
    "steel_guo_1000": (800, 200),
    "debutanizer": (1000, 1000),
    "sru_y1": (1000, 1000),
    "gas_turbine_nox": (2000, 1000),
}
SETTINGS = {"C": 10, "gamma": "auto"}


def prepared(name: str, train: int, stream: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = read(name)
    return standardised(X[: train + stream], train), standardised(y[: train + stream], train)


def predict_then_learn(X: np.ndarray, y: np.ndarray, train: int) -> tuple[np.ndarray, float, ClusteredSVR]:
    """The predictions, the mean number of support vectors behind one, and the final model."""
    model, explanations = ClusteredSVR(**SETTINGS).fit(X[:train], y[:train]), []
    for row in range(train, len(y)):
        explanations += model.explain(X[row : row + 1])
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    supports = np.mean([np.count_nonzero(each.coefficients) for each in explanations])
    return np.array([each.prediction for each in explanations]), float(supports), model


def errors() -> pd.DataFrame:
    """Mean squared error in standardised units, over the first quarter, half and whole of each stream."""
    table = {}
    for name, (train, stream) in SPLITS.items():
        X, y = prepared(name, train, stream)
        static = IncrementalSVR(**SETTINGS).fit(X[:train], y[:train])
        predicted, supports, _ = predict_then_learn(X, y, train)
        column = {"clustered: support vectors": supports, "static: support vectors": len(static.support_)}
        for who, guess in (("clustered", predicted), ("static", static.predict(X[train:]))):
            column |= {
                f"{who}: first {share:.0%}": np.mean((guess - y[train:])[: int(share * stream)] ** 2)
                for share in (0.25, 0.5, 1)
            }
        raw = read(name)[1][:train]
        for units, zero in (("raw", -raw.mean() / raw.std()), ("standardised", 0.0)):
            rises = []
            for seed in range(3):
                is_wrong = np.random.default_rng(seed).random(len(y)) < 0.02
                spoiled = predict_then_learn(X, np.where(is_wrong, zero + 10 * (y - zero), y), train)[0]
                clean = ~is_wrong[train:]
                rises.append(np.mean((spoiled - y[train:])[clean] ** 2) / np.mean((predicted - y[train:])[clean] ** 2))
            column[f"rise with 2% of {units} labels × 10, %"] = 100 * (np.mean(rises) - 1)
        table[name] = column
    return pd.DataFrame(table).round(3)


def peer_step(X: np.ndarray, y: np.ndarray, query: np.ndarray) -> float:
    """Refit the row's cluster, then fit and query the local model. Routing is left out, in the peer's favour."""
    refit = local = np.inf
    for peer in peers("regression", **SETTINGS):
        rows = X.astype(peer.dtype)
        if len(y) < 5000 or refit == np.inf:  # on large clusters the first peer wins by far
            refit = min(refit, best_time(lambda: peer.make().fit(rows, y)))  # noqa: B023
        near = np.argsort(cdist(query, X)[0])[:100]
        local = min(local, best_time(lambda: peer.make().fit(rows[near], y[near], np.ones(100)).predict(query)))  # noqa: B023
    return refit + local


def speeds(history: int, steps: int = 200) -> dict[str, float]:
    X, y = prepared("gas_turbine_nox", history, steps)
    model = ClusteredSVR(**SETTINGS).fit(X[:history], y[:history])
    explanations = model.explain(X[history:])
    cluster = np.flatnonzero(model.labels_ == np.bincount([each.cluster for each in explanations]).argmax())

    def local_fits(tol: float = 1e-3) -> np.ndarray:
        fits = (SVR(**SETTINGS, tol=tol).fit(X[each.ids], y[each.ids], each.weights) for each in explanations)
        return np.array([fit.predict(X[row : row + 1])[0] for row, fit in enumerate(fits, history)])

    figures = {
        "batch prediction, µs a row": 1e6 * best_time(lambda: model.predict(X[history:])) / steps,
        "the same fits in scikit-learn, µs a row": 1e6 * best_time(local_fits) / steps,
        "largest difference from their optimum × 1000": 1e3
        * np.abs(local_fits(1e-6) - model.predict(X[history:])).max(),
        "rows in the busiest cluster": len(cluster),
    }
    for name, learner in (
        ("step", model),
        ("IncrementalSVR step on that cluster", IncrementalSVR(**SETTINGS).fit(X[cluster], y[cluster])),
    ):
        started = perf_counter()
        for row in range(history, history + steps):
            learner.predict(X[row : row + 1])
            learner.partial_fit(X[row : row + 1], y[row : row + 1])
        figures[f"{name}, ms"] = 1e3 * (perf_counter() - started) / steps
    return figures | {"fastest peer's step, ms": 1e3 * peer_step(X[cluster], y[cluster], X[-1:])}


if __name__ == "__main__":
    print(errors().to_string(), end="\n\n")
    print(pd.DataFrame({f"{history} rows": speeds(history) for history in (2000, 30_000)}).round(2).to_string())
