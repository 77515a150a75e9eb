"""Reads the tables that come to a model after its fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from livesvm.notes import Note
from livesvm.reading.batch import Batch, Reader, read_ids
from livesvm.reading.lab import as_frame, read_lab
from livesvm.reading.long import widened
from livesvm.reading.names import folded_names
from livesvm.reading.sheet import Sheet, Table
from livesvm.table import outputs
from livesvm.table.parameters import missing_words
from livesvm.table.state import State


def to_learn(state: State, reader: Reader, table: Table | None, lab: Table | None) -> tuple[list[Batch], list[Note]]:
    """The rows come first, since the lab's results may be for them."""
    batches: list[Batch] = []
    notes: list[Note] = []
    new_ids: set[str] = set()
    if table is not None:
        wide, notes = widened_for(state, table)
        batch = reader.for_learning(wide)
        batches.append(batch)
        reader = replace(reader, schema=batch.schema)
        new_ids.update(batch.ids or ())
    if lab is not None:
        batches.append(read_lab(as_frame(lab), reader, lambda name: name in new_ids or name in state.records.keys_of))
    return batches, notes


def to_log(state: State, reader: Reader, table: Table, predictions: outputs.Columns | None) -> Batch:
    """With no `predictions`, the rows are predicted as they are added."""
    if not state.records.schema.key and state.records.schema.time is None:
        raise ValueError("A result could not find a logged row, since the model has neither an id nor a time column.")
    batch = reader.for_learning(table)
    if predictions is not None:
        batch = batch._replace(issued=outputs.as_issued(state, predictions))
    knows_codes = reader.na == missing_words(state.parameters)
    return batch if knows_codes else reader.without_declared_codes(batch)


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
