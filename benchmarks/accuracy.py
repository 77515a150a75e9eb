"""The automatic model beside ready-made ones, and beside livesvm 0.1: errors, intervals, time and memory.

    uv run --group bench python -m benchmarks.accuracy [PART ...]

An error is the mean squared error over the training rows' variance. The bar for each case is the best of the
ready-made models, picked with hindsight.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean

from benchmarks import forecasts, ready_made
from benchmarks.forecasts import ROWS, stretch
from benchmarks.releases import RELEASED, ROOT, run_on, source_of

STREAMS = (
    "debutanizer",
    "sru_y1",
    "gas_turbine_nox",
    "steel_guo_1000",
    "air_quality_co",
    "bike_hourly",
    "boiler_steam",
    "flotation_silica",
    "steel_energy",
    "wastewater_cod",
    "wind_turbine",
)
# The first row of a stretch that played no part in the design.
LATER = {"sru_y1": 7000, "gas_turbine_nox": 30_000, "air_quality_co": 4300, "bike_hourly": 9000}
LATER |= {"steel_energy": 9000, "wind_turbine": 9000}
TABLES = ("steel_guo_1000", "steel_fatigue", "california_housing", "concrete")
CLASS_STREAMS, CLASS_TABLES = ("elec2", "noaa_weather"), ("magic", "phoneme", "spambase")
DELAYS = (0, 10)
LEVEL = 0.9
LARGE_GROUP = 200  # scored rows

run_alone = partial(run_on, OMP_NUM_THREADS="1")


def table_of(row: Callable[..., dict[str, Any]], cases: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    table = pd.DataFrame(Parallel(n_jobs=-1)(delayed(row)(*case) for case in cases))
    print("", table.to_string(index=False, float_format="{:.3g}".format, na_rep=""), sep="\n", flush=True)
    return table


def against_the_best(actual: np.ndarray, ours: Any, theirs: dict[str, np.ndarray], variance: float) -> dict[str, Any]:
    errors = {name: np.mean((predicted - actual) ** 2) / variance for name, predicted in theirs.items()}
    best = min(errors, key=errors.__getitem__)
    error = np.mean((ours - actual) ** 2) / variance
    return {"best ready-made": best, "its error": errors[best], "ours": error, "ratio": error / errors[best]}


def interval_score(actual: np.ndarray, result: dict[str, Any]) -> float:
    """Gneiting and Raftery's: the width, plus a penalty on how far a result falls outside."""
    errors, half_widths = np.abs(actual[result["rows"]] - result["predicted"]), np.array(result["half_widths"])
    return float(np.mean(2 * half_widths + 2 / (1 - LEVEL) * np.maximum(errors - half_widths, 0)))


def stream_row(name: str, first: int, delay: int, released: Path | None) -> dict[str, Any]:
    table, train = stretch(name, first)
    y = table.iloc[:, -1].to_numpy(float)
    ours = run_alone(ROOT, forecasts.on_stream, name, first, delay, "regression")
    rows = np.array(ours["rows"])
    theirs = {who: each[rows - train] for who, each in ready_made.on_stream(table, train, delay, False).items()}
    row = {"stream": name, "delay": delay} | against_the_best(y[rows], ours["predicted"], theirs, y[:train].var())
    is_covered = pd.Series(np.abs(y[rows] - ours["predicted"]) <= ours["half_widths"], rows)
    groups = [is_covered.groupby(table[each]) for each in table.columns[:-1] if table[each].nunique() <= 10]
    shares = [share for each in groups for share in each.mean()[each.size() >= LARGE_GROUP]]
    row |= {"covered %": 100 * is_covered.mean(), "worst group %": 100 * min(shares, default=np.nan)}
    if released is not None:
        before = run_alone(released, forecasts.on_stream, name, first, delay, "regression")
        row["0.1's ratio"] = against_the_best(y[rows], before["predicted"], theirs, y[:train].var())["ratio"]
        row["interval score ÷ 0.1's"] = interval_score(y, ours) / interval_score(y, before)
    return row


def say_ratios(table: pd.DataFrame) -> None:
    for name in table.filter(regex="ratio|÷"):
        print(f"{name}: geometric mean {gmean(table[name]):.3f}, worst {table[name].max():.2f}")


def streams(released: Path | None) -> None:
    say_ratios(table_of(stream_row, ((name, 0, delay, released) for name in STREAMS for delay in DELAYS)))


def later(released: Path | None) -> None:
    print(f"\nLater stretches of {ROWS:,} rows, from the rows {LATER}")
    say_ratios(table_of(stream_row, ((*each, delay, None) for each in LATER.items() for delay in DELAYS)))


def table_row(name: str) -> dict[str, Any]:
    table, train = stretch(name, is_shuffled=True)
    y = table.iloc[:, -1].to_numpy(float)
    ours = run_alone(ROOT, forecasts.on_table, name, "regression")
    return {"table": name} | against_the_best(
        y[train:], ours, ready_made.on_table(table, train, False), y[:train].var()
    )


def tables(released: Path | None) -> None:
    say_ratios(table_of(table_row, ((name,) for name in TABLES)))


def class_row(name: str, delay: int | None) -> dict[str, Any]:
    table, train = stretch(name, is_shuffled=delay is None)
    if delay is None:
        predicted = ready_made.on_table(table, train, True)
        predicted["ours"] = run_alone(ROOT, forecasts.on_table, name, "classification")
    else:
        predicted = ready_made.on_stream(table, train, delay, True)
        predicted["ours"] = run_alone(ROOT, forecasts.on_stream, name, 0, delay, "classification")["predicted"]
    actual = table.iloc[train:, -1].to_numpy()
    return {"data": name, "delay": delay} | {who: 100 * np.mean(each == actual) for who, each in predicted.items()}


def classes(released: Path | None) -> None:
    cases = [*((name, delay) for name in CLASS_STREAMS for delay in DELAYS), *((name, None) for name in CLASS_TABLES)]
    table = table_of(class_row, cases).assign(best=lambda each: each[["boosting", "extra trees"]].max(axis=1))
    means = table.groupby("data")[["ours", "best"]].mean().mean()
    print(f"Accuracy in %, over the five: ours {means['ours']:.2f}, the better tree model's {means['best']:.2f}")


def speed(released: Path | None) -> None:
    """One process at a time, on a simulated plant with 30 inputs."""
    rows = []
    for ordered in (True, False):
        for count in (3000, 30_000, 300_000):
            rows.append({"ordered": ordered, "rows": count} | run_on(ROOT, forecasts.timed, count, ordered, True))
            if released is not None and count == 3000:
                rows[-1]["0.1's fit s"] = run_on(released, forecasts.timed, count, ordered, False)["fit s"]
    print("", pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format, na_rep=""), sep="\n")


PARTS = {part.__name__: part for part in (streams, later, tables, classes, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--without-0.1", dest="is_alone", action="store_true", help="which takes half of the time")
    options = parser.parse_args()
    with source_of(RELEASED) as folder:
        for name in options.parts or PARTS:
            PARTS[name](None if options.is_alone else folder)
