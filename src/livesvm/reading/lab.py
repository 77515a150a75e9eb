"""A lab's file: results, with the ids of their rows or the times at which the samples were taken."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from livesvm.notes import Note, listed
from livesvm.reading import cells, clock_columns, dates
from livesvm.reading.batch import Batch, Reader
from livesvm.reading.names import absence, find, with_tidy_names
from livesvm.reading.sheet import Table

_ID_SAMPLE = 200  # lines


def as_frame(lab: Table) -> pd.DataFrame:
    """With each date and its clock in one column."""
    table = with_tidy_names(pd.DataFrame(lab, dtype=object) if isinstance(lab, list | tuple) else lab)
    for name in table.columns:
        if name in table and (clock := clock_columns.clock_beside(table, name)) is not None:
            table = table.assign(**{name: clock_columns.joined(table[name], table[clock])}).drop(columns=clock)
    return table


def has_all(table: pd.DataFrame, names: Sequence[str]) -> bool:
    return bool(names) and all(find(name, table.columns) is not None for name in names)


def date_columns(table: pd.DataFrame, na: Sequence[str]) -> list[str]:
    return [name for name in table.columns if dates.holds_dates(table[name], na, table.attrs.get("time_format"))]


def read_lab(lab: pd.DataFrame, reader: Reader, is_id: Callable[[str], bool]) -> Batch:
    """Its `ids` are None if it is to be joined by time. `is_id` says whether a row has that id."""
    schema = reader.schema
    targets = [found for column in schema.targets if (found := find(column.name, lab.columns, schema.known_names))]
    if not targets:
        raise ValueError(f"The lab file has no results. {absence(schema.targets[0].name, lab.columns.tolist())}")
    is_by_id = has_all(lab, schema.key)
    if schema.key and not is_by_id:
        _refuse_other_id_name(lab.drop(columns=targets), schema.key, is_id)
    if not is_by_id and schema.time is None:
        missing = f" {absence(schema.key[0], lab.columns.tolist())}" if schema.key else ""
        raise ValueError(f"A lab file is joined by id or by time, and the model was not fitted with --time.{missing}")
    names = {name: name for name in (*targets, *(find(each, lab.columns) or "" for each in schema.key * is_by_id))}
    notes = []
    if schema.time is not None and (time := _time_column(lab, reader, is_by_id)) is not None:
        names[time] = schema.names[schema.time]
        if not is_by_id and time.casefold() != names[time].casefold():
            notes.append(Note("lab_time", f"The lab file's {time!r} is taken as the time of each sample.", time))
    if others := [name for name in lab.columns if name not in names]:
        finding = f"Only results are learned from a lab file, and not {listed([*map(repr, others)])}."
        notes.append(Note("lab_columns", finding, others[0]))
    reader = replace(reader, schema=replace(schema, key=schema.key * is_by_id))
    batch = reader.for_learning(lab[list(names)].rename(columns=names))
    if not is_by_id and (is_untimed := np.isnan(batch.cells[:, schema.time])).any():
        raise ValueError(f"The lab file's {batch.place(int(is_untimed.argmax()))} has no time.")
    return batch._replace(schema=replace(batch.schema, key=schema.key), notes=notes + batch.notes)


def latest_times(lab: pd.DataFrame, reader: Reader) -> np.ndarray:
    """For each line, the last of its dates, such as when it was reported. No result was known before that."""
    times = [_seconds(lab[name], reader) for name in date_columns(lab, reader.na)]
    return np.fmax.reduce([np.full(len(lab), np.nan), *times])


def _refuse_other_id_name(lab: pd.DataFrame, key: Sequence[str], is_id: Callable[[str], bool]) -> None:
    """A join by time would then give results to the rows that came after theirs."""
    missing = next(name for name in key if find(name, lab.columns) is None)
    for name, column in lab[:_ID_SAMPLE].items():
        if any(find(each, [name]) for each in key) or np.mean([*map(is_id, cells.text(column))] or 0) > 0.5:
            raise ValueError(f"The lab file has ids in {name!r}, but no column named {missing!r}. Rename or add it.")


def _time_column(lab: pd.DataFrame, reader: Reader, is_by_id: bool) -> str | None:
    """The one that is named as the model's, or else the finest dates, and of those the earliest."""
    column = reader.schema.columns[reader.schema.time or 0]
    if (named := find(column.name, lab.columns)) is not None or is_by_id:
        return named
    dated = date_columns(lab, reader.na) if column.kind == "date" else []
    if not dated:
        raise ValueError(f"The lab file has no times. {absence(column.name, lab.columns.tolist())}")
    if len(dated) == 1:
        return dated[0]
    times = {name: _seconds(lab[name], reader) for name in dated}
    finest = max(len(np.unique(each)) for each in times.values())
    # A shift's start is shared by many samples, and a sample is taken before it is reported.
    return min(dated, key=lambda name: (2 * len(np.unique(times[name])) <= finest, np.nanmedian(times[name])))


def _seconds(given: pd.Series, reader: Reader) -> np.ndarray:
    column = reader.schema.columns[reader.schema.time or 0]
    return dates.read_dates(given, column, cells.Marks.of(given.attrs), reader.na, reader.day_first).seconds
