"""How time and memory grow with the rows, and how near the kernel loop comes to the processor's limit."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.cases import Case
from benchmarks.peers import best_time, peers
from benchmarks.solver import line, per_step
from benchmarks.ways import InPython
from livesvm._jit import jit_sums
from livesvm._threads import Workers
from livesvm.kernels.feature_matrix import FeatureMatrix
from livesvm.kernels.kernel import Kernel
from livesvm.kernels.precision import SINGLE
from livesvm.kernels.rows import rows_of
from livesvm.kernels.simd import LONG, load_long, store

SETS = [Case("elec2"), Case("gas_turbine_nox", "regression"), Case("skin")]
_STEPS = 200
_OTHER_OPERATIONS = 13  # an entry: the norms' sum, 11 for the exponential, and the product with its coefficient


def measure(case: Case, X: np.ndarray, y: np.ndarray, count: int) -> dict[str, float]:
    way, rows = InPython(case), (X[:count], y[:count])
    figures = {"MB": way.peak(rows), "fit": best_time(lambda: way.fit(rows)), "support": way.model.count_support()}
    singles = [(X[row : row + 1], y[row : row + 1]) for row in range(-_STEPS - 1, -1)]
    return figures | {"update": per_step(lambda row: (way.learn(row), way.predict(row)), singles).mean()}


def growth(plot: Path | None) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    header = ["ten times the rows", "rows × support vectors", "fit time", "+1 row", "peak memory"]
    print(line(header), line(["---"] * len(header)), sep="\n")
    for case, colour in zip(SETS, ("#0b5cad", "#d9822b", "#3a9d5d"), strict=True):
        X, y = case.load()
        measure(case, X, y, 2000)  # load the compiled code
        counts = [int((len(y) - _STEPS - 1) / 10 ** (step / 2)) for step in range(4, -1, -1)]
        results = [measure(case, X, y, count) for count in counts]
        ratios = {name: results[-1][name] / results[-3][name] for name in results[-1]}
        name = f"{case.name}, {counts[-3]} to {counts[-1]}"
        print(line([name, 10 * ratios["support"], ratios["fit"], ratios["update"], ratios["MB"]]))
        if plot is not None:
            refits = [refit_time(case, X[:count], y[:count]) for count in counts]
            axes.loglog(counts, [1e3 * each["update"] for each in results], "o-", color=colour, label=case.name)
            axes.loglog(counts, 1e3 * np.array(refits), "o:", color=colour, fillstyle="none")
    if plot is not None:
        axes.set(xlabel="rows held", ylabel="ms", title="Adding a row (solid), and the fastest peer's refit (dotted)")
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(plot, dpi=110, metadata={"Software": None})


def refit_time(case: Case, X: np.ndarray, y: np.ndarray) -> float:
    """On large sets the first peer always wins."""
    entrants = list(peers(case.task, **case.settings))[: 1 if len(y) > 5000 else None]
    return min(best_time(lambda peer=peer: peer.make().fit(X.astype(peer.dtype), y), 1) for peer in entrants)


@jit_sums
def _multiply_add(values: np.ndarray, times: int) -> None:
    chains = load_long(values, 0)
    for _ in range(times):
        chains = chains * 0.5 + 1.0
    store(values, 0, chains)


def kernel_rate(times: int = 10**7) -> None:
    values = np.ones(LONG * SINGLE.lanes, np.float32)
    limit = len(values) * times / best_time(lambda: _multiply_add(values, times), 20) / 1e9
    print(f"\nOne core does {limit:.0f} G float32 multiply-adds a second, in registers.\n")
    header = ["features", "G entries/s", "G operations/s", "% of that limit"]
    print(line(header), line(["---"] * len(header)), sep="\n")
    for width in (3, 10, 50, 784):
        X = np.random.default_rng(0).normal(size=(4096, width))
        rows, index, norms = rows_of(X), np.arange(len(X)), (X * X).sum(axis=1)
        matrix = FeatureMatrix(Kernel("rbf", 1 / width, 0, 3, True), rows, norms, norms.max())
        sums = matrix.sum_of_columns(index, np.ones(len(index)), SINGLE)
        rate = len(index) ** 2 / best_time(lambda: sums.at(rows, index, Workers(1)), 20) / 1e9  # noqa: B023
        operations = rate * (width + _OTHER_OPERATIONS)
        print(line([str(width), rate, operations, 100 * operations / limit]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to draw update time against rows held")
    growth(parser.parse_args().plot)
    kernel_rate()
