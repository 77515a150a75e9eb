"""Fits, updates and predictions beside the fastest peer. Each contestant runs in a process of its own."""

import argparse
import multiprocessing
from collections.abc import Callable, Iterable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import gmean

from benchmarks.cases import CASES, CORE, SHAPES, Case
from benchmarks.peers import best_time, peers
from benchmarks.ways import WAYS
from livesvm import IncrementalSVR
from tests.reference import dense, kkt_gap

BATCH = 100_000
SLOWEST_PEER = 60.0  # seconds; a peer is stopped here, and its ratios are then lower bounds
PROCESSES = multiprocessing.get_context("forkserver")
_TO_COMPILE = [
    *(Case("magic", rows=1500, C=C, kernel=kernel) for C, kernel in ((1, "rbf"), (1e3, "rbf"), (1, "linear"))),
    Case("mnist_5k", rows=700),
    Case("a9a", rows=1500),
    Case("gas_turbine_nox", "regression", rows=1500, via="TableModel"),
]


def per_step(act: Callable[[Any], Any], items: Iterable[Any]) -> np.ndarray:
    stamps = [perf_counter()]
    for item in items:
        act(item)
        stamps.append(perf_counter())
    return np.diff(stamps)


def prediction_times(predict: Callable[[Any], Any], take: Callable[[np.ndarray], Any], steps: int) -> dict[str, float]:
    """`take` gives rows by number. A batch that would take seconds is timed on its first rows and scaled up."""
    singles, probe = [take(np.array([row])) for row in range(steps)], take(np.arange(2000))
    single = float(np.median(per_step(predict, singles)))
    count = int(min(BATCH, 2000 * max(1, 1 / max(best_time(lambda: predict(probe), 0.1) - single, 1e-9))))
    batch = take(np.arange(count := BATCH if single > 0.1 else count))
    return {"predict 1": single, "predict batch": best_time(lambda: predict(batch), 0.5) * BATCH / count}


def our_times(case: Case, X: Any, y: np.ndarray) -> tuple[dict[str, float], Any]:
    """Every update is of unseen rows, and is followed by a one-row prediction."""
    with WAYS[case.via](case) as way:
        steps, percent = min(way.steps, len(y) // 2), max(1, len(y) // 100)
        held, gaps = len(y) - steps, []

        def take(rows: np.ndarray | slice) -> Any:
            return way.rows(X[rows], y[rows])

        def updates(change: Callable[[Any], None], items: Iterable[Any]) -> np.ndarray:
            way.predict(singles[0])
            times = per_step(lambda pair: (change(pair[0]), way.predict(pair[1])), zip(items, singles, strict=False))
            gaps.append(kkt_gap(estimator := way.estimator(), *estimator.held_rows()))
            return times

        first, singles = take(slice(held)), [take(slice(row, row + 1)) for row in range(held, len(y))]
        way.fit(first)
        added = updates(way.learn, singles)
        times = {"+1 row": added.mean(), "+1 row p99": np.quantile(added, 0.99)}
        times["forget"] = updates(way.forget, range(steps)).mean()
        way.fit(first, window=held)
        times["window"] = updates(way.learn, singles).mean()
        way.fit(take(slice(start := len(y) - 3 * percent)))
        times["+1%"] = updates(
            way.learn, [take(slice(at, at + percent)) for at in range(start, len(y), percent)]
        ).mean()

        everything = take(slice(None))
        times["fit"] = best_time(lambda: way.fit(everything)) if way.can_fit else np.nan
        times |= prediction_times(way.predict, lambda rows: take(rows % len(y)), steps)
        times["MB"] = way.peak(everything)
        times["data MB"] = (X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes) / 2**20
        estimator = way.estimator()
        return times | {"gap": max(*gaps, kkt_gap(estimator, *estimator.held_rows()))}, estimator


def _peer_predictions(model: Any, X: Any) -> dict[str, float]:
    return prediction_times(model.predict, lambda rows: X[rows % X.shape[0]], 200)


def _time_peer(case: Case, number: int, X: Any, y: np.ndarray, pipe: Any) -> None:
    peer = list(peers(case.task, **case.settings))[number]
    X = X.astype(peer.dtype)
    peer.make().fit(X[:150], y[:150])
    pipe.send("ready")
    model = peer.make()
    pipe.send(first := best_time(lambda: model.fit(X, y), 1e-9))
    fit = min(first, best_time(lambda: model.fit(X, y), 1.0)) if first < 2 else first
    pipe.send({"fit": fit} | _peer_predictions(model, X))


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
            times = _peer_predictions(_holding(peer.make(), ours, X, y), X)
        best["peer"] = peer.name if times.get("fit", np.inf) < best["fit"] else best["peer"]
        best |= {measure: min(seconds, best.get(measure, np.inf)) for measure, seconds in times.items()}
    return best


def _holding(peer: Any, ours: Any, X: Any, y: np.ndarray) -> Any:
    """scikit-learn's model with our solution in it, so that its predictions are timed though its fit was stopped."""
    some = np.unique(y, return_index=True)[1][:100]
    peer.fit(X[some], y[some])
    sign = -1 if len(getattr(ours, "classes_", ())) == 2 else 1
    peer._gamma = ours.gamma_
    peer.support_, peer.support_vectors_ = ours.support_, ours.support_vectors_
    peer._n_support = ours.n_support_.repeat(1 if hasattr(ours, "classes_") else 2)
    peer._dual_coef_, peer._intercept_ = sign * ours.dual_coef_, sign * ours.intercept_
    if sparse.issparse(X):
        peer._dual_coef_.data = dense(peer._dual_coef_).ravel()
    assert np.mean(np.abs(peer.predict(X[:50]) - ours.predict(X[:50])) < 1e-2) > 0.9
    return peer


def measure(case: Case, peers_so_far: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The peers have no interfaces but Python's, so each of ours is set against that."""
    X, y = case.load()
    with PROCESSES.Pool(1) as pool:
        ours, model = pool.apply(partial(our_times, case, X, y))
    if (name := case._replace(via="Python").name) not in peers_so_far:
        peers_so_far[name] = peer_times(case, X, y, model)
    theirs = peers_so_far[name]
    ratios = {f"{name} ×": theirs["fit"] / ours[name] for name in ("fit", "+1%", "+1 row", "forget", "window")}
    ratios |= {f"{name} ×": theirs[name] / ours[name] for name in ("predict batch", "predict 1")}
    row = {"case": case.name + " †" * case.set_aside, "shape": f"{len(y)} × {X.shape[1]}", "peer": theirs["peer"]}
    row |= {"peer s": theirs["fit"], "fit s": ours["fit"], **ratios}
    row |= {"+1 row ms": 1e3 * ours["+1 row"], "p99 ms": 1e3 * ours["+1 row p99"]}
    return row | {"gap × 1000": 1e3 * ours["gap"], "MB": ours["MB"], "data MB": ours["data MB"]}


def beside_online_svr() -> None:
    """PyOnlineSVR is the exact incremental peer. Its one-row updates are timed in turn with ours."""
    try:
        from pyonlinesvr import OnlineSVR
    except ImportError:
        return print("\nPyOnlineSVR is not installed.")
    case = Case("steel_guo_1000", "regression")
    X, y = case.load()

    def step_time(model: Any) -> float:
        model.fit(X[:800], y[:800]).predict(X[:1])
        singles = [(X[row : row + 1], y[row : row + 1]) for row in range(800, 1000)]
        return 1e3 * per_step(lambda row: model.partial_fit(*row).predict(row[0]), singles).mean()

    pair = OnlineSVR(C=1, epsilon=0.1, gamma=1 / X.shape[1]), IncrementalSVR(**case.settings)
    theirs, ours = np.min([[step_time(model) for model in pair] for _ in range(3)], axis=0)
    print(f"\n+1 row on steel: {ours:.2f} ms; PyOnlineSVR {theirs:.1f} ms, or {theirs / ours:.0f} times as long")


def line(cells: Iterable[str | float]) -> str:
    def text(cell: str | float) -> str:
        if isinstance(cell, str):
            return cell
        return "" if np.isnan(cell) else f"{cell:.0f}" if cell >= 9.95 else f"{cell:.2g}"

    return f"| {' | '.join(map(text, cells))} |"


def print_means(cases: list[Case], ratios: pd.DataFrame, shapes: list[int]) -> None:
    groups = {
        "the five core sets": [case in CORE for case in cases],
        **{group: [case.group == group for case in cases] for group in ("narrow", "multiclass")},
        "20,000 rows or more, C = 1": [
            rows >= 20_000 and case.C == 1 and case.via == "Python" for case, rows in zip(cases, shapes, strict=True)
        ],
        "set aside (†)": [case.set_aside for case in cases],
        "all in Python": [case.via == "Python" for case in cases],
    }
    print("", line(["geometric mean", *ratios]), line(["---"] * (1 + ratios.shape[1])), sep="\n")
    for group, is_member in groups.items():
        if any(is_member):
            print(line([group, *gmean(ratios[is_member])]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="'core' for the headline cases, or parts of case names")
    names = parser.parse_args().names
    cases = [case for case in CASES if not names or any(each in case.name for each in names)]
    cases = CORE + SHAPES if names == ["core"] else cases
    PROCESSES.set_forkserver_preload(["benchmarks.peers", "benchmarks.ways", "tests.reference"])
    for case in _TO_COMPILE:
        our_times(case, *case.load())
    rows, peers_so_far = [], {}
    for case in cases:
        rows.append(measure(case, peers_so_far))
        if len(rows) == 1:
            print(line(rows[0]), line(["---"] * len(rows[0])), sep="\n")
        print(line(rows[-1].values()), flush=True)
    print_means(cases, pd.DataFrame(rows).filter(regex="×$"), [int(row["shape"].split()[0]) for row in rows])
    if any(case.name == "steel_guo_1000" for case in cases):
        beside_online_svr()


if __name__ == "__main__":
    main()
