"""What the table layer, the command line and a new process add to the estimators' own time."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import pandas as pd

from benchmarks.datasets import FOLDER, read, standardised
from benchmarks.peers import best_time
from livesvm import IncrementalSVR, TableModel
from livesvm.simulate import strip_mill

_SMALL_FIT = (
    "import numpy as np; X = np.random.default_rng(0).normal(size=(300, 5)); SVC().fit(X, X[:, 0] > 0).predict(X)"
)
_WITH_PEAK = """
import sys; from livesvm.cli import main; main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def processes(folder: Path) -> None:
    ours, theirs = (
        "from livesvm import IncrementalSVC as SVC; " + _SMALL_FIT,
        "from sklearn.svm import SVC; " + _SMALL_FIT,
    )
    first = best_time(lambda: python("-c", ours, NUMBA_CACHE_DIR=str(folder)), 1e-9)
    later, peer = (best_time(lambda: python("-c", script, NUMBA_CACHE_DIR=str(folder))) for script in (ours, theirs))  # noqa: B023
    print(f"Import and fit: {first:.1f} s the first time, then {later:.2f} s; scikit-learn {peer:.2f} s")
    print(f"livesvm --help: {best_time(lambda: python('-m', 'livesvm', '--help')):.2f} s")
    fit = ["-m", "livesvm", "fit", FOLDER / "steel_guo_1000.csv.gz", "--target=tensile-strength", "--force", "--model"]
    print(f"livesvm fit, steel, automatic settings: {best_time(lambda: python(*fit, folder / 'steel.lsvm'), 8):.1f} s")


def long_files(folder: Path) -> None:
    TableModel("tensile_strength", "coil").fit(strip_mill(1000)).save(model := folder / "mill.lsvm")
    for rows in (250_000, 1_000_000):
        strip_mill(rows).to_csv(path := folder / "coils.csv", index=False)
        started = perf_counter()
        peak = int(python("-c", _WITH_PEAK, "predict", path, "--model", model, "--output", folder / "out.csv")) / 1024
        print(f"livesvm predict, {rows} simulated rows: {perf_counter() - started:.1f} s, {peak:.0f} MB at the peak")


def table_layer() -> None:
    X, y = read("gas_turbine_nox")
    table, X, y = pd.DataFrame(X).assign(y=y), standardised(X), standardised(y)
    settings = {"kernel": "rbf", "C": 1, "gamma": 1 / 9, "epsilon": 0.1}
    model, estimator = TableModel("y", method="exact", **settings), IncrementalSVR(**settings)
    for name, ours, bare in (
        ("fit", lambda: model.fit(table), lambda: estimator.fit(X, y)),
        ("predict", lambda: model.predict(table), lambda: estimator.predict(X)),
        ("predict one row", lambda: model.predict(table[:1]), lambda: estimator.predict(X[:1])),
    ):
        print(f"TableModel {name}: {1e3 * best_time(ours):.3g} ms; the estimator {1e3 * best_time(bare):.3g} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        processes(Path(scratch))
        long_files(Path(scratch))
    table_layer()
