"""Decides from a training table what each column is, and which should not be features."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types

from livesvm.reading import cells
from livesvm.reading.names import require
from livesvm.table.column import Column
from livesvm.table.schema import Schema

_ID_NAME = re.compile(r"(?i)(\b|_)(id|no|nr|num|number|index|serial|coil|heat|batch|lot|unnamed)(\b|_)|[号#]")
_MOST_NUMBERED_CLASSES = 10


def infer_schema(
    table: pd.DataFrame,
    targets: Sequence[str],
    *,
    id: str | None,
    time: str | None,
    ignore: Sequence[str],
    use: Sequence[str],
    categorical: Sequence[str],
    task: str | None,
    na: Sequence[str] | None,
    day_first: bool | None,
) -> Schema:
    names, codes = table.columns.tolist(), na or ()
    targets, ignore, use, categorical = (
        [require(name, names) for name in group] for group in (targets, ignore, use, categorical)
    )
    id, time = (None if name is None else require(name, names) for name in (id, time))
    if len(set(roles := [*targets, *filter(None, (id, time))])) < len(roles):
        raise ValueError("One column is given two roles among the targets, the id and the time.")

    def column(name: str) -> Column:
        sample = table[name].iloc[:: 1 + len(table) // 5000]
        if name in categorical or isinstance(sample.dtype, pd.CategoricalDtype):
            return Column(name, "category")
        if cells.holds_dates(sample, codes):
            return Column(name, "date", day_first=day_first)
        return Column(name, "category" if cells.share_of_numbers(sample, codes) < 0.5 else "number")

    features, ignored = [], dict.fromkeys(ignore, "as asked")
    for each in (column(name) for name in names if name not in (*targets, id, *ignore)):
        reason = "the time" if each.name == time and each.kind != "date" else _unfit(each, table, codes)
        if reason and each.name not in use:
            ignored[each.name] = reason
        else:
            features.append(each)
    if not features:
        reasons = "".join(f" {name!r} is ignored ({reason})." for name, reason in ignored.items())
        raise ValueError(f"No column is left to learn from.{reasons}")
    if time is not None and column(time).kind == "category":
        raise ValueError(f"The time column {time!r} holds neither dates nor numbers.")
    outputs = tuple(_target(column(name), table, task, codes) for name in targets)
    clock = None if time is None else column(time)
    return Schema(tuple(features), outputs, id, clock, None if na is None else tuple(na), ignored)


def _unfit(column: Column, table: pd.DataFrame, na: Sequence[str]) -> str | None:
    """Why a column should not be a feature unless the user insists."""
    head = table[column.name].iloc[:5000]
    if column.kind == "category":
        named = cells.text(head, na)
        named = named[named != ""]
        return "an id or free text" if named.nunique() > max(9, 0.8 * len(named)) else None
    if column.kind == "date":
        return None
    values = cells.numbers(head, table.attrs.get("decimal"), na)
    if len(values := values[~np.isnan(values)]) == 0:
        return "empty" if np.isnan(cells.share_of_numbers(table[column.name], na)) else None
    if len(values) < 10 or (values != values.round()).any() or len(np.unique(values)) < len(values):
        return None
    is_running = abs(np.sign(np.diff(values)).mean()) > 0.9 or np.ptp(values) < 1.5 * len(table)
    return "a running number or an id" if is_running or _ID_NAME.search(column.name) else None


def _target(column: Column, table: pd.DataFrame, task: str | None, na: Sequence[str]) -> Column:
    """Text means classes, and so do a few whole numbers that each repeat."""
    cells_of = table[column.name]
    seed: tuple[float, ...]
    if column.kind == "date":
        raise ValueError(f"The target {column.name!r} holds dates, which cannot be predicted.")
    if task == "regression":
        return replace(column, kind="number")
    if column.kind == "category" or types.is_bool_dtype(cells_of):
        seed = ()
    else:
        found = pd.unique(cells.numbers(cells_of, table.attrs.get("decimal"), na))
        found = found[~np.isnan(found)]
        are_few = 1 < len(found) <= min(_MOST_NUMBERED_CLASSES, max(2, cells_of.count() // 3))
        if len(found) == 0 or (task is None and not (are_few and (found == found.round()).all())):
            return column
        seed = (int(found[0]) if found[0].is_integer() else float(found[0]),)  # marks the classes as numbers
    return Column(column.name, "category", seed)
