"""A real stream, with its results thinned to lab samples."""

import warnings
from typing import Any

import pandas as pd

from benchmarks.datasets import FOLDER
from livesvm import TableModel, TableWarning
from livesvm.table.replay import replay_table

SPACING = 20  # rows from one sample to the next


def soft_sensor(name: str, first: int, stop: int, phase: int) -> dict[str, Any]:
    """Two time-stamped tables and no settings. The first half of the samples train."""
    table = pd.read_csv(FOLDER / f"{name}.csv.gz")[first:stop].reset_index(drop=True)
    target = table.columns[-1]
    table.insert(0, "stamp", pd.date_range("2026-01-05", periods=len(table), freq="min"))
    lab = table[["stamp", target]][phase::SPACING]
    start = lab.index[len(lab) // 2 - 1] + 1
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        result = replay_table(TableModel(target), table.drop(columns=target), lab=lab, start=start).targets[target]
    errors = {who: each["mse"] / lab[target].var() for who, each in result.scores.items()}
    return {"data": name, "first row": first, "phase": phase, "covered %": 100 * result.covered.mean()} | errors
