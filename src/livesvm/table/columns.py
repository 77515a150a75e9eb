"""A model's columns, for those who must fill them in."""

from typing import Any

import numpy as np
import pandas as pd

from livesvm.notes import Note
from livesvm.reading.batch import read_ids
from livesvm.reading.dates import spelled_times
from livesvm.reading.long import widened
from livesvm.reading.names import folded_names
from livesvm.reading.sheet import Sheet, Table
from livesvm.table import views
from livesvm.table.state import State

_MOST_CATEGORIES = 200
_NEWEST = 20_000  # rows, whose categories are listed


def described(state: State) -> list[dict[str, Any]]:
    schema, derived = state.records.schema, state.derived
    nothing = dict.fromkeys(("low", "high", "typical", "categories"))
    found = [
        {"name": name, "role": "id", "kind": "text", "is_input": False} | nothing
        for name in schema.key
        if name not in schema.names
    ]
    roles = {schema.time: "time", derived.group: "group"}
    for at, (name, kind) in enumerate(schema.kinds_of(range(len(schema.columns))).items()):
        role = "target" if at >= schema.input_count else roles.get(at, "input")
        is_input = at in derived.review.features
        if is_input or role != "input":
            found.append({"name": name, "role": role, "kind": kind, "is_input": is_input} | nothing | _usual(state, at))
    return found


def reading_hints(state: State) -> dict[str, Any]:
    schema = state.records.schema
    return {"target": schema.names[schema.input_count :], "columns": schema.known_names, "usual_sheet": schema.sheet}


def widened_for(state: State, table: Any) -> tuple[Any, list[Note]]:
    """A frame of tags, times and values gets a column for each tag."""
    schema, notes = state.records.schema, list[Note]()
    if not isinstance(table, pd.DataFrame) or 2 * len(set(table.columns) & set(schema.known_names)) > table.shape[1]:
        return table, notes
    return widened(
        table, folded_names(schema.known_names), folded_names(schema.names[schema.input_count :]), notes
    ), notes


def identifying(state: State, table: Table) -> dict[str, list[Any]]:
    """The cells that name the table's rows, as they were given."""
    schema = state.records.schema
    names = list(schema.key) or ([] if schema.time is None else [schema.names[schema.time]])
    sheet = Sheet(table, names, schema.known_names)
    return {name: sheet.few_cells(name) or sheet.column(name).tolist() for name in names if name in sheet}


def are_held(state: State, table: Table) -> bool:
    schema = state.records.schema
    sheet = Sheet(table, schema.known_names, schema.known_names)
    return (
        bool(schema.key)
        and all(name in sheet for name in schema.key)
        and all(each in state.records.keys_of for each in read_ids(sheet, schema, state.parameters["day_first"]))
    )


def new_row_name(state: State, row: dict[str, Any]) -> Any:
    records, schema = state.records, state.records.schema
    batch = state.reader(state.parameters).for_learning([row])
    cells = batch.cells[0]
    time = None if schema.time is None else float(cells[schema.time])
    is_newest = time is None or time >= records.fields["order"][: records.matched][-1:].max(initial=-np.inf)
    if batch.notes or not is_newest or not np.isnan(cells[schema.input_count :]).all():
        return None
    return time if batch.ids is None else None if batch.ids[0] in records.keys_of else batch.ids[0]


def _usual(state: State, at: int) -> dict[str, Any]:
    records, derived = state.records, state.derived
    column, ranges = records.schema.columns[at], derived.ranges
    cells = derived.clean.values[-_NEWEST:, at]
    cells = cells[~np.isnan(cells)]
    if len(cells) == 0:
        return {}
    if column.is_category:
        categories, counts = np.unique(cells, return_counts=True)
        names = views.class_names(records, at, categories[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        return {"typical": names[0], "categories": names}
    if column.kind == "date" or at == records.schema.time:
        usual = spelled_times(np.array([cells.min(), cells.max(), cells.max()]), column)
    elif np.isnan(ranges.low[at]):
        usual = np.quantile(cells, [0, 1, 0.5]).tolist()
    else:
        usual = [float(each[at]) for each in (ranges.low, ranges.high, ranges.typical)]
    return dict(zip(("low", "high", "typical"), usual, strict=True))
