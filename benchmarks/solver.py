"""Fits, updates and predictions beside the fastest peer. Each contestant runs in a process of its own."""

import argparse
import multiprocessing
import tracemalloc
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import gmean

from benchmarks.cases import CASES, CORE, SHAPES, Case
from benchmarks.peers import best_time, peers
from livesvm import IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR
from livesvm.retention import Window
from tests.reference import dense, kkt_gap

OURS = {"classification": IncrementalSVC, "regression": IncrementalSVR, "one-class": IncrementalOneClassSVM}
STEPS = 200
BATCH = 100_000
SLOWEST_PEER = 60.0  # seconds; a peer is stopped here, and its ratios are then lower bounds
PROCESSES = multiprocessing.get_context("forkserver")


def per_step(act: Callable[[int], Any]) -> np.ndarray:
    stamps = [perf_counter()]
    for step in range(STEPS):
        act(step)
        stamps.append(perf_counter())
    return np.diff(stamps)


def prediction_times(model: Any, X: Any) -> dict[str, float]:
    """A batch that would take over a second is timed on its first rows and scaled up."""
    singles = [X[row : row + 1] for row in range(STEPS)]
    probe = X[np.arange(2000) % X.shape[0]]
    count = int(min(BATCH, 2000 * max(1, 1 / best_time(lambda: model.predict(probe), 0.1))))
    batch = X[np.arange(count) % X.shape[0]]
    return {
        "predict 1": float(np.median(per_step(lambda step: model.predict(singles[step])))),
        "predict batch": best_time(lambda: model.predict(batch), 0.5) * BATCH / count,
    }


def our_times(case: Case, X: Any, y: np.ndarray) -> tuple[dict[str, float], Any]:
    """Every update is of unseen rows, and is followed by a one-row prediction."""
    model, held, percent = OURS[case.task](**case.settings), len(y) - STEPS, max(1, len(y) // 100)
    singles = [(X[row : row + 1], y[row : row + 1]) for row in range(held, len(y))]
    model.fit(X[:held], y[:held]).predict(X[:1])
    window = deepcopy(model).set_params(retention=Window(held))
    added = per_step(lambda step: model.partial_fit(*singles[step]).predict(singles[step][0]))
    times = {"+1 row": added.mean(), "+1 row p99": np.quantile(added, 0.99)}
    times["forget"] = per_step(lambda step: model.forget([step]).predict(singles[step][0])).mean()
    times["window"] = per_step(lambda step: window.partial_fit(*singles[step]).predict(singles[step][0])).mean()
    updated = model

    model, started = OURS[case.task](**case.settings).fit(X[: -3 * percent], y[: -3 * percent]), perf_counter()
    for first in range(len(y) - 3 * percent, len(y), percent):
        model.partial_fit(X[first : first + percent], y[first : first + percent]).predict(singles[0][0])
    times["+1%"] = (perf_counter() - started) / 3
    times["fit"] = best_time(lambda: model.fit(X, y))
    times |= prediction_times(model, X)

    tracemalloc.start()
    model.fit(X, y)
    times["MB"] = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    times["data MB"] = (X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes) / 2**20
    return times | {"gap": kkt_gap(model, X, y), "gap after updates": kkt_gap(updated, X[STEPS:], y[STEPS:])}, model


def _time_peer(case: Case, number: int, X: Any, y: np.ndarray, pipe: Any) -> None:
    peer = list(peers(case.task, **case.settings))[number]
    X = X.astype(peer.dtype)
    peer.make().fit(X[:150], y[:150])
    pipe.send("ready")
    model = peer.make()
    pipe.send(first := best_time(lambda: model.fit(X, y), 1e-9))
    fit = min(first, best_time(lambda: model.fit(X, y), 1.0)) if first < 2 else first
    pipe.send({"fit": fit} | prediction_times(model, X))


def peer_times(case: Case, X: Any, y: np.ndarray, ours: Any) -> dict[str, Any]:
    """The best of the peers at each measure. One that is clearly losing at fitting is stopped."""
    best: dict[str, Any] = {"fit": SLOWEST_PEER, "peer": "all stopped"}
    for number, peer in enumerate(peers(case.task, **case.settings)):
        receiver, sender = PROCESSES.Pipe(duplex=False)
        process = PROCESSES.Process(target=_time_peer, args=(case, number, X, y, sender))
        process.start()
        sender.close()
        receiver.recv()
        times = {}
        if receiver.poll(1.05 * best["fit"] + 0.2):
            receiver.recv()
            times = receiver.recv()
        process.kill()
        process.join()
        if not times and peer.name == "scikit-learn":
            times = prediction_times(_holding(peer.make(), ours, X, y), X)
        best["peer"] = peer.name if times.get("fit", np.inf) < best["fit"] else best["peer"]
        best |= {measure: min(seconds, best.get(measure, np.inf)) for measure, seconds in times.items()}
    return best


def _holding(peer: Any, ours: Any, X: Any, y: np.ndarray) -> Any:
    """scikit-learn's model with our solution in it, so that its predictions are timed though its fit was stopped."""
    some = np.unique(y, return_index=True)[1][:100]
    peer.fit(X[some], y[some])
    sign = -1 if len(getattr(ours, "classes_", ())) == 2 else 1
    peer.support_, peer.support_vectors_ = ours.support_, ours.support_vectors_
    peer._n_support = ours.n_support_.repeat(1 if hasattr(ours, "classes_") else 2)
    peer._dual_coef_, peer._intercept_ = sign * ours.dual_coef_, sign * ours.intercept_
    if sparse.issparse(X):
        peer._dual_coef_.data = dense(peer._dual_coef_).ravel()
    assert np.mean(np.abs(peer.predict(X[:50]) - ours.predict(X[:50])) < 1e-2) > 0.9
    return peer


def measure(case: Case) -> dict[str, Any]:
    X, y = case.load()
    with PROCESSES.Pool(1) as pool:
        ours, model = pool.apply(partial(our_times, case, X, y))
    theirs = peer_times(case, X, y, model)
    ratios = {f"{name} ×": theirs["fit"] / ours[name] for name in ("fit", "+1%", "+1 row", "forget", "window")}
    ratios |= {f"{name} ×": theirs[name] / ours[name] for name in ("predict batch", "predict 1")}
    row = {"case": case.name + " †" * case.set_aside, "shape": f"{len(y)} × {X.shape[1]}", "peer": theirs["peer"]}
    row |= {"peer s": theirs["fit"], "fit s": ours["fit"], **ratios}
    row |= {"+1 row ms": 1e3 * ours["+1 row"], "p99 ms": 1e3 * ours["+1 row p99"]}
    return row | {
        "gap × 1000": 1e3 * max(ours["gap"], ours["gap after updates"]),
        "MB": ours["MB"],
        "data MB": ours["data MB"],
    }


def line(cells: Any) -> str:
    texts = (
        each
        if isinstance(each, str)
        else f"{each:.0f}"
        if each >= 100
        else f"{each:.2g}"
        if each < 10
        else f"{each:.0f}"
        for each in cells
    )
    return f"| {' | '.join(texts)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="'core' for the headline cases, or parts of case names")
    names = parser.parse_args().names
    cases = (
        CORE + SHAPES
        if names == ["core"]
        else [case for case in CASES if not names or any(each in case.name for each in names)]
    )
    PROCESSES.set_forkserver_preload(["benchmarks.peers", "livesvm.estimators.svc", "tests.reference"])
    for case in (
        Case("magic", rows=3000, C=C, kernel=kernel) for C, kernel in ((1, "rbf"), (1e3, "rbf"), (1, "linear"))
    ):
        our_times(case, *case.load())  # compile
    our_times(wide := Case("mnist_5k", rows=700), *wide.load())
    rows = []
    for case in cases:
        rows.append(measure(case))
        print(
            *([line(rows[0]), line(["---"] * len(rows[0]))] if len(rows) == 1 else []),
            line(rows[-1].values()),
            sep="\n",
            flush=True,
        )

    ratios = pd.DataFrame(rows).filter(regex="×$")
    groups = {group: [case.group == group for case in cases] for group in dict.fromkeys(case.group for case in cases)}
    groups = {
        "the five core sets": [case in CORE for case in cases],
        **groups,
        "set aside (†)": [case.set_aside for case in cases],
    }
    print("", line(["geometric mean", *ratios]), line(["---"] * (1 + ratios.shape[1])), sep="\n")
    for group, is_member in groups.items():
        if any(is_member):
            print(line([group, *gmean(ratios[is_member])]))


if __name__ == "__main__":
    main()
