"""Reads the table that a model is fitted on, and any lab file that goes with it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from livesvm._undo import Undo
from livesvm.limits import check_size
from livesvm.notes import Note, listed
from livesvm.reading import lab as lab_files
from livesvm.reading.batch import Batch, Reader
from livesvm.reading.inference import infer_schema
from livesvm.reading.long import widened
from livesvm.reading.names import folded_names, with_tidy_names
from livesvm.reading.order import oldest_first
from livesvm.reading.sheet import Table
from livesvm.records.edit import Edit
from livesvm.records.history import Change
from livesvm.records.joining import merge_all
from livesvm.records.merging import Merge, Merger
from livesvm.records.records import NO_KEYS, Records
from livesvm.table.delay import seconds_of
from livesvm.table.parameters import Parameters, missing_words, names, options_of, reading_hints

OnJoined = Callable[
    [Records, pd.DataFrame, Batch, Reader], object
]  # hears of the records while they are full, and of the lab file


def widened_first(table: pd.DataFrame, parameters: Parameters) -> tuple[pd.DataFrame, list[Note]]:
    notes: list[Note] = []
    hints = reading_hints(parameters)
    targets = folded_names(hints["target"])
    return widened(with_tidy_names(table), targets | folded_names(hints["columns"]), targets, notes), notes


def with_time(parameters: Parameters, table: pd.DataFrame, lab: Table | None) -> Parameters:
    """A join by time, or a delay in time, needs a time column. If none is named, it is the only column of dates."""
    is_by_time = lab is not None and not lab_files.has_all(lab_files.as_frame(lab), names(parameters["id"]))
    if parameters["time"] is not None or not (is_by_time or seconds_of(parameters["delay"]) is not None):
        return parameters
    dated = lab_files.date_columns(with_tidy_names(table), missing_words(parameters))
    if len(dated) != 1:
        need = (
            "To join the lab file, name a column that both files have with --id, or"
            if is_by_time
            else "For a delay in time,"
        )
        found = f" There are dates in {listed([*map(repr, dated)])}." * bool(dated)
        raise ValueError(f"{need} name the time column with --time.{found}")
    return parameters | {"time": dated[0]}


def first_rows(
    table: pd.DataFrame,
    parameters: Parameters,
    change: Change,
    lab: Table | None = None,
    on_joined: OnJoined | None = None,
) -> tuple[Records, Merge]:
    """Empty records for a first table, and its rows."""
    options_of(parameters)  # a clash of settings is refused before a long read
    if not names(parameters["target"]):
        raise ValueError("Name at least one target column.")
    results = None if lab is None else lab_files.as_frame(lab)
    batch = first_batch(table, parameters, results)
    if results is None:
        records = Records(batch.schema)
        merge = Merger(records, batch, change, parameters["retest"]).merge()
        return records, merge._replace(notes=batch.notes + merge.notes)
    reader = Reader(batch.schema, (), missing_words(parameters), parameters["day_first"])
    lab_batch = lab_files.read_lab(results, reader, set(batch.ids or ()).__contains__)
    records = Records(lab_batch.schema)
    batches = batch._replace(schema=records.schema), lab_batch
    counts, notes = merge_all(records, Edit(records, Undo()), batches, change, parameters["retest"])
    if np.isnan(records.fields["cells"][: records.matched, records.schema.input_count :]).all():
        raise ValueError(f"No result in the lab file could be joined to a row. {notes[-1].finding if notes else ''}")
    if on_joined is not None:
        on_joined(records, results, lab_batch, replace(reader, schema=records.schema))
    rows = records.take(np.arange(len(records.fields)))
    records.replace(rows.fields["key"], records.take(NO_KEYS), Undo())
    records.next_key = 0
    return records, Merge(NO_KEYS, rows, counts, notes)


def first_batch(table: pd.DataFrame, parameters: Parameters, lab: pd.DataFrame | None = None) -> Batch:
    if len(table := with_tidy_names(table)) == 0:
        raise ValueError("The table has no rows.")
    check_size("The table", *table.shape)
    words = missing_words(parameters)
    schema, notes = infer_schema(
        table,
        names(parameters["target"]),
        key=names(parameters["id"]),
        time=names(parameters["time"]),
        group=parameters["group"],
        ignore=names(parameters["ignore"]),
        categorical=names(parameters["categorical"]),
        task=parameters["task"],
        na=words,
        day_first=parameters["day_first"],
        lab=lab,
    )
    batch = Reader(schema, range(schema.input_count), words, parameters["day_first"]).for_learning(table)
    return oldest_first(batch._replace(notes=notes + batch.notes), options_of(parameters).ordered)
