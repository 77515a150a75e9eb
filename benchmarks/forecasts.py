"""livesvm's side of `benchmarks.accuracy`. It uses only what every release has, and gives plain types."""

import resource
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.datasets import FOLDER
from livesvm import TableModel
from livesvm.table.replay import replay_table

ROWS = 3000
_TIMED_STEPS = 2100  # so that each size passes a point at which the settings are learned again


def stretch(name: str, first: int = 0, is_shuffled: bool = False) -> tuple[pd.DataFrame, int]:
    """3,000 labelled rows from `first` on, and how many of them are trained on. Classes become numbers."""
    table = pd.read_csv(FOLDER / f"{name}.csv.gz")
    target = table.columns[-1]
    table = table[table[target].notna()]
    if is_shuffled:
        table = table.sample(frac=1, random_state=0)
    table = table[first : first + ROWS].reset_index(drop=True)
    if table[target].dtype.kind not in "if":
        table[target] = pd.factorize(table[target])[0]
    return table, len(table) // 2


def on_stream(name: str, first: int, delay: int, task: str) -> dict[str, Any]:
    table, train = stretch(name, first)
    target = table.columns[-1]
    result = replay_table(TableModel(target, ordered=True, task=task), table, start=train, delay=delay).targets[target]
    predicted = result.predictions["model"]
    if task == "classification":
        return {"rows": result.rows.tolist(), "predicted": [result.classes[int(each)] for each in predicted]}
    return {"rows": result.rows.tolist(), "predicted": predicted.tolist(), "half_widths": result.half_widths.tolist()}


def on_table(name: str, task: str) -> list[float]:
    table, train = stretch(name, is_shuffled=True)
    target = table.columns[-1]
    return TableModel(target, task=task).fit(table[:train]).predict(table[train:])[f"{target}_predicted"].tolist()


def simulated_plant(rows: int) -> pd.DataFrame:
    """30 inputs that wander, of which six matter, one of them late; and an offset that drifts."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 30))).ewm(span=10).mean().mul(3).to_numpy()
    drift = 8 * pd.Series(random.normal(size=rows)).ewm(span=500).mean()
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3] + np.abs(X[:, 4]) + np.roll(X[:, 5], 3) + drift
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y + random.normal(0, 0.3, rows))


def timed(rows: int, ordered: bool, steps: bool) -> dict[str, float]:
    table = simulated_plant(rows + _TIMED_STEPS)
    TableModel("y", ordered=ordered, search_seconds=0.5).fit(table[:200]).partial_fit(table[200:201]).predict(table[:1])
    TableModel("y", method="exact", search_seconds=0).fit(table[:1500]).partial_fit(table[1500:1800])  # compile
    started = perf_counter()
    model = TableModel("y", ordered=ordered).fit(table[:rows])
    figures = {"fit s": perf_counter() - started}
    if not steps:
        return figures
    seconds = []
    for row in (table[at : at + 1] for at in range(rows, len(table))):
        started = perf_counter()
        model.predict(row)
        model.partial_fit(row)
        seconds.append(perf_counter() - started)
    figures |= {"step ms": 1e3 * np.mean(seconds), "median ms": 1e3 * np.median(seconds), "longest s": max(seconds)}
    return figures | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
