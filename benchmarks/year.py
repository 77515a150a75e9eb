"""A simulated year of a mill: a one-row update and prediction, and the file's size, beside an earlier release.

    uv run python -m benchmarks.year [--against COMMIT]

Each side learns the year a day at a time through its own public interface, and is then timed on further rows. The
other side's source is taken from git, and runs in the same environment.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from benchmarks.releases import RELEASED, ROOT, run_on, source_of
from benchmarks.server import running
from livesvm import TableModel, load
from livesvm.simulate import strip_mill

TARGET = "tensile_strength"
CASES: dict[str, dict[str, Any]] = {
    "automatic": {},
    "exact": {"method": "exact", "kernel": "rbf", "C": 1.0, "gamma": 0.1, "epsilon": 0.3},
    "window": {"method": "window", "size": 2000, "kernel": "rbf", "C": 10.0, "gamma": 0.1, "epsilon": 0.1},
}
_FIRST_DAYS, _DAYS = 10, 365
_AT_ONCE = [("automatic", 1000)]  # day by day, 0.1 takes over 20 minutes to reach day 256
_CALLS, _COMMANDS = 100, 5
_MEASURES = ("update", "predict")


def mean_ms(act: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    """The first call loads compiled code, and is not counted."""
    first, *others = arguments
    act(first)
    started = perf_counter()
    for each in others:
        act(each)
    return 1e3 * (perf_counter() - started) / len(others)


def coils_of(daily: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The year's, and those after it."""
    coils = strip_mill(_DAYS * daily + 3 * _CALLS)
    return coils[: _DAYS * daily], coils[_DAYS * daily :]


def live_through(case: str, daily: int, path: Path) -> dict[str, float]:
    year, _ = coils_of(daily)
    started = perf_counter()
    model = TableModel(TARGET, "coil", **CASES[case]).fit(year[: _FIRST_DAYS * daily])
    step = _DAYS if (case, daily) in _AT_ONCE else 1
    for day in range(_FIRST_DAYS, _DAYS, step):
        model.partial_fit(year[day * daily : (day + step) * daily])
    seconds = perf_counter() - started
    model.save(path)
    return {"the year, s": seconds, "file, bytes a row": path.stat().st_size / len(year)}


def time_calls(daily: int, path: Path) -> dict[str, float]:
    _, later = coils_of(daily)
    rows = [later[at : at + 1] for at in range(len(later))]
    model = load(path)
    figures = {
        "Python update, ms": mean_ms(model.partial_fit, rows[:_CALLS]),
        "Python predict, ms": mean_ms(model.predict, rows),
    }
    with running(path) as (_, client):
        for name, route in zip(_MEASURES, ("/learn", "/predict"), strict=True):
            bodies = [{"rows": row.to_dict("records")} for row in (rows if name == "predict" else rows[:_CALLS])]
            send = lambda body, route=route: client.post(route, json=body).raise_for_status()  # noqa: E731
            figures[f"HTTP {name}, ms"] = mean_ms(send, bodies)
    files = [path.with_name(f"{at}.csv") for at in range(_COMMANDS)]
    for file, row in zip(files, rows[_CALLS:], strict=False):
        row.to_csv(file, index=False)
    for name in _MEASURES:
        command = [sys.executable, "-m", "livesvm", name, "--model", path]
        run = lambda file, command=command: subprocess.run([*command, file], capture_output=True, check=True)  # noqa: E731
        figures[f"command {name}, ms"] = mean_ms(run, files)
    return figures


def one_side(case: str, daily: int) -> dict[str, float]:
    TableModel(TARGET, "coil", **CASES[case]).fit(strip_mill(300)).partial_fit(strip_mill(400)[300:])  # compile
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mill.lsvm"
        return live_through(case, daily, path) | time_calls(daily, path)


def compare(commit: str, cases: list[str], rates: list[int]) -> None:
    with source_of(commit) as folder:
        for daily in rates:
            for case in cases:
                homes = {commit: folder, "now": ROOT}
                table = pd.DataFrame({name: run_on(home, one_side, case, daily) for name, home in homes.items()})
                table["ratio"] = table["now"] / table[commit]
                print(f"\n{case}, {daily} simulated rows a day\n{table.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=RELEASED)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--rates", nargs="+", type=int, default=[100, 1000], help="rows a day")
    options = parser.parse_args()
    compare(options.against, options.cases, options.rates)
