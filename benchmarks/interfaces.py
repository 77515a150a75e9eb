"""What a new process, the table layer and the command line add to the estimators' own time."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.datasets import FOLDER, standardised
from benchmarks.peers import best_time
from benchmarks.ways import command, python
from livesvm import IncrementalSVR, TableModel
from livesvm.simulate import strip_mill
from livesvm.table.files import read_table

_SMALL_FIT = "import numpy as np; X = np.random.rand(300, 5); SVC().fit(X, X[:, 0] > 0.5).predict(X)"


def processes(folder: Path) -> None:
    def seconds(imports: str, patience: float = 8) -> float:
        return best_time(lambda: python("-c", f"{imports}; {_SMALL_FIT}", NUMBA_CACHE_DIR=str(folder)), patience)

    ours, theirs = "from livesvm import IncrementalSVC as SVC", "from sklearn.svm import SVC"
    first, later, peer = seconds(ours, 1e-9), seconds(ours), seconds(theirs)
    print(f"Import and fit: {first:.1f} s the first time, then {later:.2f} s; scikit-learn {peer:.2f} s")
    print(f"livesvm --help: {best_time(lambda: python('-m', 'livesvm', '--help')):.2f} s")
    fit = ["fit", FOLDER / "steel_guo_1000.csv.gz", "--target=tensile-strength", "--force", "--model"]
    command(*fit, folder / "steel.lsvm")  # compile
    print(f"livesvm fit, steel, automatic settings: {best_time(lambda: command(*fit, folder / 'steel.lsvm'), 8):.1f} s")


def long_files(folder: Path) -> None:
    TableModel("tensile_strength", "coil").fit(strip_mill(1000)).save(model := folder / "mill.lsvm")
    for rows in (250_000, 1_000_000):
        strip_mill(rows).to_csv(path := folder / "coils.csv", index=False)
        peak = command("predict", path, "--model", model, "--output", folder / "out.csv")
        print(f"livesvm predict, {rows} simulated rows: {peak:.0f} MB at the peak")


def large_inputs(folder: Path, rows: int = 200_000, queries: int = 600_000) -> None:
    """Simulated rows (Friedman #1). The command line's time is less that of reading its file."""
    X, y = map(standardised, make_friedman1(queries, noise=1.0, random_state=0))
    table = pd.DataFrame(X := X.round(4)).add_prefix("x").assign(y=(y := y.round(4)))
    settings = {"kernel": "rbf", "C": 1, "gamma": 0.1, "epsilon": 0.1}
    model, estimator = TableModel("y", method="exact", **settings), IncrementalSVR(**settings)
    options = [f"--{name}={value}" for name, value in settings.items()] + ["--method=exact", "--target=y", "--force"]
    path, saved = folder / "rows.csv", ["--model", folder / "large.lsvm"]

    def compare(name: str, count: int, bare: object, tabled: object, *arguments: object) -> None:
        table[:count].to_csv(path, index=False)
        acts = bare, tabled, lambda: command(name, path, *saved, *arguments), lambda: read_table(path)
        own, in_table, on_line, reading = np.min([[best_time(act, 1e-9) for act in acts] for _ in range(2)], axis=0)
        added = f"TableModel {in_table / own - 1:+.0%}, the command line {(on_line - reading) / own - 1:+.0%}"
        print(f"{name}, {count} rows: the estimator {own:.1f} s, {added}")

    model.fit(table[:3000]).predict(table[:3000])  # load the compiled code
    compare("fit", rows, lambda: estimator.fit(X[:rows], y[:rows]), lambda: model.fit(table[:rows]), *options)
    compare("predict", queries, lambda: estimator.predict(X), lambda: model.predict(table), "--output", folder / "out")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        processes(Path(scratch))
        long_files(Path(scratch))
        large_inputs(Path(scratch))
