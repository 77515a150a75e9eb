"""Reading a long CSV that has a time column, beside livesvm 0.1.

uv run python -m benchmarks.reading
"""

import resource
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.releases import RELEASED, ROOT, run_on, source_of
from livesvm import TableModel
from livesvm.cli import main
from livesvm.table.files import read_table

_SPELLINGS = {"ISO": "%Y-%m-%d %H:%M:%S", "day first": "%d.%m.%Y %H:%M", "month first": "%m/%d/%Y %H:%M:%S"}
_SETTINGS = {"method": "exact", "kernel": "linear", "C": 1, "epsilon": 0.1, "lags": 0}  # so that the model costs little


def _fitted(path: str) -> TableModel:
    model = TableModel("y", time="time", **_SETTINGS).fit(read_table(path))
    model.predict(read_table(path))
    return model


def seconds(short: str, long: str) -> float:
    """From the file to a prediction for each row."""
    model = _fitted(short)
    started = perf_counter()
    model.predict(read_table(long))
    return perf_counter() - started


def streamed(short: str, long: str) -> list[float]:
    """The command's seconds, and the process's peak MB."""
    _fitted(short).save(model := f"{long}.lsvm")
    started = perf_counter()
    main(["predict", long, "--model", model, "--output", f"{long}.out.csv"])
    Path(model).unlink()
    return [perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def write(path: str, rows: int, spelling: str, step: str) -> None:
    table = pd.DataFrame(np.random.default_rng(0).normal(100, 10, (rows, 6)).round(2)).add_prefix("x")
    table.insert(0, "time", pd.date_range("2024-01-13 01:00", periods=rows, freq=step))
    table.assign(y=table["x0"] + 1).to_csv(path, index=False, date_format=spelling, float_format="%.2f")


if __name__ == "__main__":
    with source_of(RELEASED) as released, tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/short.csv", f"{folder}/long.csv"
        for name, rows in (*((name, 1_000_000) for name in _SPELLINGS), ("ISO", 3_000_000)):
            run_on(ROOT, write, files[0], 300, _SPELLINGS[name], "h")
            run_on(ROOT, write, files[1], rows, _SPELLINGS[name], "min")
            ours, theirs = (
                [run_on(home, seconds, *files), *run_on(home, streamed, *files)] for home in (ROOT, released)
            )
            pairs = (f"{mine:.1f} against {old:.1f}" for mine, old in zip(ours, theirs, strict=True))
            print("{}, {:,} rows: in Python {} s; the command {} s, and {} MB".format(name, rows, *pairs), flush=True)
