"""The rows of a table model's file.

They are in ordinary tables, which any SQL tool reads. Reading a million that way takes seconds, so there is also a
copy by column. Triggers list the rows that have changed since it was made, and only those are read from the tables.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from livesvm._digest import row_digests
from livesvm.persist.tables import is_ours, read_part, write_part

Cells = Any  # a column: an array of numbers, or a list of text with None
Fields = Sequence[tuple[str, str]]  # each column's name and SQL type; the first is the key

_MOST_COLUMNS = 900  # in one table: old builds of SQLite bind at most 999 values
_CELLS_A_BATCH = 200_000
_COPY = "rows by column"
# The copy is made again once this many rows have changed, and this share of them.
_FEWEST_CHANGED, _SHARE_CHANGED = 1000, 1 / 32


def write_all(connection: sqlite3.Connection, fields: Fields, columns: list[Cells]) -> None:
    """Into a file that `tables.create` has emptied."""
    fields = [*fields, ("checksum", "INTEGER")]
    names = _distinct([name for name, _ in fields])
    for table, places in _split(len(fields)):
        definitions = ", ".join(f"{names[at]} {fields[at][1]}" for at in places[1:])
        connection.execute(f"CREATE TABLE {table} ({names[0]} INTEGER PRIMARY KEY, {definitions})")
    write(connection, columns)
    for table, _ in _split(len(fields)):
        for statement in _triggers(table):
            connection.execute(statement)
    write_copy(connection, columns)


def write(connection: sqlite3.Connection, columns: list[Cells], gone: Sequence[int] = ()) -> None:
    """Delete the rows with the keys `gone`, and add these."""
    columns = [*columns, _checksums(columns)]
    for table, places in _split(len(columns)):
        connection.executemany(f"DELETE FROM {table} WHERE _rowid_ = ?", zip(gone))
        statement = f"INSERT INTO {table} VALUES ({', '.join('?' * len(places))})"
        step = 1 + _CELLS_A_BATCH // len(places)
        for start in range(0, len(columns[0]), step):
            parts = (columns[at][start : start + step] for at in places)
            rows = zip(*(part if isinstance(part, list) else part.tolist() for part in parts), strict=True)
            connection.executemany(statement, rows)


def is_copy_due(connection: sqlite3.Connection, count: int) -> bool:
    (changed,) = connection.execute("SELECT count(*) FROM changed_rows").fetchone()
    return changed > max(_FEWEST_CHANGED, _SHARE_CHANGED * count)


def write_copy(connection: sqlite3.Connection, columns: list[Cells]) -> None:
    """`columns` have every row."""
    arrays = [pa.array(cells, pa.large_string() if isinstance(cells, list) else None) for cells in columns]
    batch = pa.record_batch(arrays, names=[str(at) for at in range(len(arrays))])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_batch(batch)
    write_part(connection, _COPY, sink.getvalue().to_pybytes())
    connection.execute("DELETE FROM changed_rows")


def read(connection: sqlite3.Connection, fields: Fields, count: int) -> list[Cells]:
    """All `count` of them."""
    is_text = [kind == "TEXT" for _, kind in fields]
    copy = read_part(connection, _COPY)
    if copy is None:
        columns = _selected(connection, is_text, "")
    else:
        changed = np.array(connection.execute("SELECT key FROM changed_rows").fetchall(), np.int64)
        later = _selected(connection, is_text, "WHERE _rowid_ IN (SELECT key FROM changed_rows)")
        columns = [
            old + new if isinstance(new, list) else np.concatenate((old, new))
            for old, new in zip(_from_copy(copy, is_text, changed), later, strict=True)
        ]
    if len(columns[0]) != count:
        raise ValueError(f"it has {len(columns[0])} rows where it should have {count}")
    return columns


def require_our_sql(connection: sqlite3.Connection) -> None:
    """Another trigger on our tables, or a view under one of their names, would have us run the file's own SQL."""
    query = f"SELECT name, type, sql FROM sqlite_master WHERE type != 'index' AND {is_ours('lower(tbl_name)')}"
    entries = connection.execute(query).fetchall()
    triggers = {statement for name, kind, _ in entries if kind == "table" for statement in _triggers(name)}
    others = {sql: name for name, _, sql in entries if not str(sql).startswith("CREATE TABLE")}
    if foreign := [name for sql, name in others.items() if sql not in triggers]:
        raise ValueError(f"it has the view or trigger {foreign[0]!r} on the model's tables")
    if len(others) < len(triggers):
        raise ValueError("one of its triggers is missing")


def _triggers(table: str) -> Iterator[str]:
    events = {"INSERT": "(new._rowid_)", "DELETE": "(old._rowid_)", "UPDATE": "(old._rowid_), (new._rowid_)"}
    for event, keys in events.items() if table.startswith("rows") else ():
        action = f"INSERT OR IGNORE INTO changed_rows VALUES {keys}"
        yield f"CREATE TRIGGER {table}_{event.lower()} AFTER {event} ON {table} BEGIN {action}; END"


def _from_copy(copy: bytes, is_text: list[bool], changed: np.ndarray) -> list[Cells]:
    try:
        batch = pa.ipc.open_stream(copy).read_next_batch()
        batch.validate(full=True)
    except (pa.ArrowException, OSError, StopIteration) as cause:
        raise ValueError("the copy of its rows cannot be read") from cause
    is_kept = ~np.isin(batch.column(0).to_numpy(), changed)
    kept = slice(None) if is_kept.all() else is_kept
    columns = [array.to_numpy(zero_copy_only=False)[kept] for array in batch.columns]
    return [cells.tolist() if text else cells for cells, text in zip(columns, is_text, strict=True)]


def _selected(connection: sqlite3.Connection, is_text: list[bool], condition: str) -> list[Cells]:
    is_text = [*is_text, False]  # the checksum
    pieces: list[list[Any]] = [[] for _ in is_text]
    for table, places in _split(len(is_text)):
        cursor = connection.execute(f"SELECT * FROM {table} {condition} ORDER BY _rowid_")
        pieces[0] = []
        while rows := cursor.fetchmany(1 + _CELLS_A_BATCH // len(places)):
            for at, cells in zip(places, zip(*rows, strict=True), strict=True):
                pieces[at] += cells if is_text[at] else [np.array(cells, np.float64)]
    pairs = zip(pieces, is_text, strict=True)
    *columns, claimed = (each if text else np.concatenate([np.empty(0), *each]) for each, text in pairs)
    if any(len(each) != len(claimed) for each in columns):
        raise ValueError("its tables of rows differ in length")
    if (is_wrong := np.not_equal(claimed, _checksums(columns))).any():
        raise ValueError(f"row {columns[0][is_wrong.argmax()]:.0f} does not match its checksum")
    return columns


def _checksums(columns: list[Cells]) -> np.ndarray:
    numbers = [_text_numbers(cells) if isinstance(cells, list) else cells for cells in columns]
    return row_digests(*numbers).astype(np.int32)


def _text_numbers(texts: list[str | None]) -> np.ndarray:
    return np.array([-1 if text is None else zlib.crc32(text.encode()) for text in texts], np.float64)


def _split(count: int) -> Iterator[tuple[str, list[int]]]:
    """Tables, and the columns of each. Each starts with the key."""
    for number, start in enumerate(range(1, count, _MOST_COLUMNS), 1):
        yield "rows" if number == 1 else f"rows_{number}", [0, *range(start, min(start + _MOST_COLUMNS, count))]


def _distinct(names: list[str]) -> list[str]:
    """Quoted. SQL ignores case, so a name that is taken gets a number."""
    taken = {"_rowid_"}
    quoted = []
    for at, name in enumerate(names):
        name = name.replace("\0", " ")
        while name.casefold() in taken:
            name = f"{name} ({at})"
        taken.add(name.casefold())
        quoted.append('"' + name.replace('"', '""') + '"')
    return quoted
