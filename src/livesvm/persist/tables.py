"""The three tables of a table model's file: its rows, its changes, and its other parts. All carry checksums."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from livesvm._digest import row_digests
from livesvm.persist import FORMAT
from livesvm.persist.database import APPLICATION_ID

Cells = Any  # a column: an array of numbers, or a list of text with None
Fields = Sequence[tuple[str, str]]  # each column's name and SQL type; the first is the key

_MOST_COLUMNS = 900  # in one table: old builds of SQLite bind at most 999 values
_CELLS_A_BATCH = 200_000
_PIECE_BYTES = 2**26  # a value holds at most 1 GB
_CHANGE_COLUMNS = "number, token, time, kind, source, counts, undoes, way_back"


def create(connection: sqlite3.Connection, fields: Fields) -> None:
    """Start empty. Tables that others have added to the file stay."""
    ours = "name IN ('rows', 'changes', 'parts') OR (name GLOB 'rows_[0-9]*' AND name NOT GLOB 'rows_*[^0-9]*')"
    for (name,) in connection.execute(f"SELECT name FROM sqlite_master WHERE type = 'table' AND ({ours})").fetchall():
        connection.execute(f"DROP TABLE {name}")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
    connection.execute(
        "CREATE TABLE changes (number INTEGER PRIMARY KEY, token TEXT, time INTEGER, kind TEXT, source TEXT, "
        "counts TEXT, undoes INTEGER, way_back TEXT, checksum INTEGER)"
    )
    connection.execute("CREATE TABLE parts (name TEXT, piece INTEGER, checksum INTEGER, content, UNIQUE (name, piece))")
    fields = [*fields, ("checksum", "INTEGER")]
    names = _distinct([name for name, _ in fields])
    for table, places in _split(len(fields)):
        columns = ", ".join(f"{names[at]} {fields[at][1]}" for at in places[1:])
        connection.execute(f"CREATE TABLE {table} ({names[0]} INTEGER PRIMARY KEY, {columns})")


def require_plain_tables(connection: sqlite3.Connection) -> None:
    """A view or a trigger under our names would have us run the file's own SQL."""
    query = "SELECT name FROM sqlite_master WHERE (type IN ('view', 'trigger') OR sql LIKE 'CREATE VIRTUAL%') AND "
    query += "(lower(tbl_name) IN ('rows', 'changes', 'parts') OR lower(tbl_name) GLOB 'rows_[0-9]*')"
    if found := connection.execute(query).fetchone():
        raise ValueError(f"it has the view or trigger {found[0]!r} on the model's tables")


def write_rows(connection: sqlite3.Connection, columns: list[Cells], gone: Sequence[int] = ()) -> None:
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


def read_rows(connection: sqlite3.Connection, fields: Fields, count: int) -> list[Cells]:
    """All `count` of them, by key."""
    is_text = [kind == "TEXT" for _, kind in fields] + [False]
    pieces: list[list[Any]] = [[] for _ in is_text]
    for table, places in _split(len(is_text)):
        cursor = connection.execute(f"SELECT * FROM {table} ORDER BY _rowid_")
        pieces[0] = []
        while rows := cursor.fetchmany(1 + _CELLS_A_BATCH // len(places)):
            for at, cells in zip(places, zip(*rows, strict=True), strict=True):
                pieces[at] += cells if is_text[at] else [np.array(cells, np.float64)]
    columns = [
        each if text else np.concatenate([np.empty(0), *each]) for each, text in zip(pieces, is_text, strict=True)
    ]
    if any(len(each) != count for each in columns):
        raise ValueError(f"it has {len(columns[0])} rows where it should have {count}")
    claimed = columns.pop()
    if (is_wrong := np.not_equal(claimed, _checksums(columns))).any():
        raise ValueError(f"row {columns[0][is_wrong.argmax()]:.0f} does not match its checksum")
    return columns


def add_changes(connection: sqlite3.Connection, changes: list[tuple[Any, ...]], kept: int, undoable: int) -> None:
    """Only the last `kept` stay, and the last `undoable` keep their way back."""
    rows = [(*change, _change_checksum(change)) for change in changes]
    connection.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    first, last = changes[0][0], changes[-1][0]
    connection.execute("DELETE FROM changes WHERE number <= ?", (last - kept,))
    expired = "UPDATE changes SET way_back = NULL, checksum = NULL WHERE number BETWEEN ? AND ?"
    connection.execute(expired, (first - undoable, last - undoable))


def read_changes(connection: sqlite3.Connection) -> list[tuple[Any, ...]]:
    rows = connection.execute(f"SELECT {_CHANGE_COLUMNS}, checksum FROM changes ORDER BY number").fetchall()
    for row in rows:
        if row[-1] is not None and row[-1] != _change_checksum(row[:-1]):
            raise ValueError(f"change {row[0]} does not match its checksum")
    return [row[:-1] for row in rows]


def latest_change(connection: sqlite3.Connection) -> tuple[Any, ...]:
    """Its number, token, time and kind."""
    row = connection.execute("SELECT number, token, time, kind FROM changes ORDER BY number DESC LIMIT 1").fetchone()
    if row is None:
        raise ValueError("it has no changes")
    return row


def write_part(connection: sqlite3.Connection, name: str, content: bytes | str) -> None:
    connection.execute("DELETE FROM parts WHERE name = ?", (name,))
    for piece, start in enumerate(range(0, len(content), _PIECE_BYTES)):
        some = content[start : start + _PIECE_BYTES]
        connection.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", (name, piece, zlib.crc32(_as_bytes(some)), some))


def read_part(connection: sqlite3.Connection, name: str) -> bytes | None:
    """None if it is absent or damaged."""
    query = "SELECT checksum, CAST(content AS BLOB) FROM parts WHERE name = ? ORDER BY piece"
    pieces = connection.execute(query, (name,)).fetchall()
    is_whole = pieces and all(content and zlib.crc32(content) == checksum for checksum, content in pieces)
    return b"".join(content for _, content in pieces) if is_whole else None


def _as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _change_checksum(change: tuple[Any, ...]) -> int:
    return zlib.crc32(_as_bytes(change[-1] or ""), zlib.crc32(json.dumps(change[:-1]).encode()))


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
