"""What a scikit-learn user asks for beyond a plain fit: default gamma, probabilities, ν machines, a given kernel."""

import argparse
from time import perf_counter
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from benchmarks.cases import CORE, SHAPES, Case
from benchmarks.datasets import read, shuffled, standardised
from benchmarks.peers import best_time, peers
from benchmarks.solver import line
from benchmarks.ways import ESTIMATORS
from livesvm import IncrementalNuSVC, IncrementalNuSVR, IncrementalSVC

STEPS = 200
REPEATS = 3
CALIBRATED = ["magic", "pendigits", "mammography"]
CALIBRATED_ASIDE = ["phoneme", "spambase", "letter"]  # never used while choosing the method
PRECOMPUTED_ROWS = (1000, 10_000)


def print_table(header: list[str], rows: Any) -> list[list[Any]]:
    print("", line(header), line(["---"] * len(header)), sep="\n")
    kept = []
    for row in rows:
        print(line(row), flush=True)
        kept.append(row)
    return kept


def step_time(model: Any, X: Any, y: np.ndarray, method: str = "predict") -> float:
    """The mean over the last rows of learning one and then predicting it."""
    held = len(y) - STEPS
    singles = [(X[row : row + 1], y[row : row + 1]) for row in range(held, len(y))]
    getattr(model.fit(X[:held], y[:held]), method)(X[:1])
    started = perf_counter()
    for row, label in singles:
        getattr(model.partial_fit(row, label), method)(row)
    return (perf_counter() - started) / STEPS


def gamma() -> None:
    def row(case: Case) -> list[Any]:
        X, y = case.load()
        default = ESTIMATORS[case.task]()
        fixed = ESTIMATORS[case.task](gamma=default.fit(X, y).gamma_)
        times = np.min([[step_time(model, X, y) for model in (fixed, default)] for _ in range(REPEATS)], axis=0)
        return [case.name, *(1e3 * times), times[1] / times[0]]

    print_table(["case", "fixed gamma ms", "default ms", "ratio"], map(row, CORE + SHAPES))


def nu() -> None:
    def row(case: Case) -> list[Any]:
        X, y = case.load()
        model = IncrementalNuSVC() if case.task == "classification" else IncrementalNuSVR()
        times = {}
        for peer in peers(f"ν-{case.task}"):
            rows = X.astype(peer.dtype)
            peer.make().fit(rows[:150], y[:150])
            times[peer.name] = best_time(lambda: peer.make().fit(rows, y))  # noqa: B023
        name = min(times, key=times.__getitem__)
        step = min(step_time(model, X, y) for _ in range(2))
        fit = best_time(lambda: model.fit(X, y))
        return [case.name, name, times[name], fit, times[name] / fit, times[name] / step]

    print_table(["case", "peer", "peer s", "fit s", "fit ×", "+1 row ×"], map(row, CORE))


def probabilities() -> None:
    def row(name: str) -> list[Any]:
        X, y = shuffled(*read(name))
        train = len(y) * 7 // 10
        X = standardised(X, train)
        known, unseen = (X[:train], y[:train]), (X[train:], y[train:])
        streamed = IncrementalSVC(probability=True)
        for part in np.array_split(np.arange(train), 20):
            streamed.partial_fit(X[part], y[part])
        peer = CalibratedClassifierCV(SVC(), ensemble=False)
        theirs = best_time(lambda: peer.fit(*known))
        ours = best_time(lambda: IncrementalSVC(probability=True).fit(*known))
        losses = [log_loss(unseen[1], model.predict_proba(unseen[0])) for model in (peer, streamed)]
        step = step_time(IncrementalSVC(probability=True), *known, "predict_proba")
        title = name + " †" * (name in CALIBRATED_ASIDE)
        return [title, *(f"{each:.4f}" for each in (*losses, losses[1] / losses[0])), theirs / ours, 1e3 * step]

    header = ["data", "peer's log loss", "ours, streamed", "ratio", "fit ×", "+1 row ms"]
    rows = print_table(header, map(row, CALIBRATED + CALIBRATED_ASIDE))
    print(f"\nFit × over the first three: {gmean([each[4] for each in rows[: len(CALIBRATED)]]):.0f}")


def precomputed() -> None:
    def row(case: Case) -> list[Any]:
        X, y = case.load()
        K = rbf_kernel(X)
        peer = (SVC if case.task == "classification" else SVR)(kernel="precomputed", cache_size=2000)
        theirs = best_time(lambda: peer.fit(K, y))
        ours = best_time(lambda: ESTIMATORS[case.task](kernel="precomputed").fit(K, y))
        return [case.name, theirs, ours, theirs / ours]

    cases = [*CORE, Case("pendigits"), Case("mammography")]
    sized = (case._replace(rows=rows) for rows in PRECOMPUTED_ROWS for case in cases)
    print_table(["case", "scikit-learn s", "fit s", "fit ×"], map(row, sized))


PARTS = {part.__name__: part for part in (gamma, nu, probabilities, precomputed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
