"""device="cuda" beside our own CPU path on the same machine, on simulated rows."""

import argparse
from time import perf_counter
from typing import Any

import cupy
import numpy as np

from benchmarks.peers import best_time
from livesvm import IncrementalSVC
from livesvm._threads import thread_count

SHAPES = [(1_000_000, 50), (100_000, 784)]
QUERIES = 200_000


def simulated(rows: int, width: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Features that mix ten hidden factors with noise, and two classes with a curved, noisy boundary."""
    mixing, random = np.random.default_rng(0).normal(size=(10, width)), np.random.default_rng(seed + 1)
    factors = random.normal(size=(rows, 10))
    X = (factors @ mixing + random.normal(size=(rows, width))) / np.sqrt(11)
    signal = np.sin(2 * factors[:, 0]) + factors[:, 1] * factors[:, 2] + factors[:, 3]
    return X, signal + 0.5 * random.normal(size=rows) > 0


def exact_gap(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The KKT gap over all the rows, in plain float64 CuPy. It shares no code with the library."""
    vectors, coefs = cupy.asarray(model.support_vectors_), cupy.asarray(model.dual_coef_[0])
    norms, outputs = (vectors**2).sum(axis=1), []
    for start in range(0, len(X), 1000):
        part = cupy.asarray(X[start : start + 1000])
        outputs.append(cupy.exp(model.gamma_ * (2 * part @ vectors.T - norms - (part**2).sum(axis=1)[:, None])) @ coefs)
    beta, signs = np.zeros(len(y)), 2.0 * y - 1
    beta[model.support_] = model.dual_coef_[0]
    residual = signs - cupy.concatenate(outputs).get()
    return residual[beta < model.C * y].max() - residual[beta > model.C * (y - 1.0)].min()


def arithmetic_limit(size: int = 8192) -> float:
    """Float64 multiply-adds a second in a large matrix product."""
    matrix = cupy.random.default_rng(0).standard_normal((size, size))
    return size**3 / best_time(lambda: (matrix @ matrix)[0, 0].get())


def compare(rows: int, width: int, limit: float) -> None:
    (X, y), queries = simulated(rows, width), simulated(QUERIES, width, seed=1)[0]
    fits, predictions = {}, {}
    for device in ("cuda", "cpu"):
        model = IncrementalSVC(gamma="auto", device=device)
        model.fit(*simulated(100_000, 50)).predict(queries[:20_000, :50])  # compile
        started = perf_counter()
        model.fit(X, y)
        fits[device], predictions[device] = perf_counter() - started, best_time(lambda: model.predict(queries))  # noqa: B023
        share = QUERIES * model.count_support() * width / predictions[device] / limit
        print(f"{rows} × {width}, {device}: {model.count_support()} support vectors, gap {exact_gap(model, X, y):.2g};")
        print(f"  fit {fits[device]:.3g} s; predict {predictions[device]:.3g} s, at {share:.0%} of the card's limit")
    print(
        f"  fit {fits['cpu'] / fits['cuda']:.1f}×, predict {predictions['cpu'] / predictions['cuda']:.1f}×", flush=True
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    card, limit = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), arithmetic_limit()
    print(f"{card}: {limit / 1e12:.1f} T float64 multiply-adds a second. CPU threads: {thread_count(None)}.")
    for shape in SHAPES:
        compare(*shape, limit)
