"""Decides from the first table what each column is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types

from livesvm.reading import cells, dates
from livesvm.reading.names import find, require
from livesvm.reading.schema import Column, Schema

_MOST_NUMBERED_CLASSES = 10
_SAMPLE = 5000
_TRUTH_PAIRS = (("false", "true"), ("no", "yes"))


def infer_schema(
    table: pd.DataFrame,
    targets: Sequence[str],
    *,
    key: Sequence[str],
    time: str | None,
    group: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    task: str | None,
    na: Sequence[str],
    lab: pd.DataFrame | None = None,
) -> Schema:
    """The targets may be in the `lab` file."""
    names = table.columns.tolist()
    lab_names = [] if lab is None else [name for name in lab.columns if find(name, names) is None]
    key = [require(name, names) for name in key]
    targets, ignore, categorical = (
        [require(name, names + lab_names) for name in each] for each in (targets, ignore, categorical)
    )
    time = None if time is None else require(time, names)
    group = None if group is None else require(group, names)
    roles = [*targets, *key, *filter(None, [time, group])]
    if len(set(roles)) < len(roles):
        raise ValueError("One column is given two roles among the targets, the id, the time and the group.")

    def column(name: str, source: pd.DataFrame = table) -> Column:
        return column_of(
            name,
            source[name if name in source else require(name, source.columns)],
            name in categorical or name == group,
            na,
        )

    def target(name: str) -> Column:
        source = lab if lab is not None and find(name, lab.columns) else table
        return _target(column(name, source), source, task, na)

    left_out = [name for name in ignore if name not in roles]
    others = {*targets, *key, *left_out}
    inputs = [name for name in names if name not in others]
    columns = [*map(column, inputs), *map(target, targets)]
    time_at = None if time is None else inputs.index(time)
    if time_at is not None and columns[time_at].is_category:
        raise ValueError(f"The time column {time!r} holds neither dates nor numbers.")
    return Schema(tuple(columns), len(targets), tuple(key), time_at, dict.fromkeys(left_out, "as asked"))


def column_of(name: str, given: pd.Series, is_categorical: bool, na: Sequence[str]) -> Column:
    kind = _kind_of(given, is_categorical, na)
    return Column(name, kind, utc_offset=dates.utc_offset(given) if kind == "date" else 0)


def _kind_of(column: pd.Series, is_categorical: bool, na: Sequence[str]) -> str:
    if is_categorical or isinstance(column.dtype, pd.CategoricalDtype):
        return "code" if types.is_numeric_dtype(column) and not types.is_bool_dtype(column) else "text"
    sample = column.iloc[:: 1 + len(column) // _SAMPLE]
    if cells.are_plain_numbers(sample):
        return "number"
    if dates.holds_dates(sample, na):
        return "date"
    words = [word for word in na if cells.code_of(word) is None]
    share = cells.share_of_numbers(sample, words)
    if np.isnan(share):
        share = cells.share_of_numbers(column, words)
    return "empty" if np.isnan(share) else "text" if share < 0.5 else "number"


def _target(column: Column, table: pd.DataFrame, task: str | None, na: Sequence[str]) -> Column:
    """Text means classes, and so do a few whole numbers that each repeat."""
    given = table[require(column.name, table.columns)]
    if column.kind == "date":
        raise ValueError(f"The target {column.name!r} holds dates, which cannot be predicted.")
    if task == "regression" or column.kind == "empty":
        return replace(column, kind="number")
    if types.is_bool_dtype(given):
        return replace(column, kind="flag", truth=("False", "True"))
    if column.kind == "text":
        found = {cells.folded(each) for each in cells.text(given, na).unique()[:_SAMPLE]} - {""}
        return replace(column, truth=next((pair for pair in _TRUTH_PAIRS if found <= set(pair)), None))
    if column.kind == "code" or task == "classification":
        return replace(column, kind="code")
    values = pd.unique(cells.numbers(given, cells.Marks.of(table.attrs), na)[0])
    values = values[~np.isnan(values) & ~np.isin(values, cells.codes_of(na))]
    are_few = 1 < len(values) <= min(_MOST_NUMBERED_CLASSES, max(2, given.count() // 3))
    are_few &= len(values) < given.count() or set(values) <= {-1, 0, 1, 2}  # two rows alone show no repeats
    return replace(column, kind="code") if are_few and (values == values.round()).all() else column
