"""A table model's file, its rows apart: its changes and its other parts, with their checksums."""

import json
import sqlite3
import zlib
from typing import Any

from livesvm.persist import FORMAT
from livesvm.persist.database import APPLICATION_ID

_PIECE_BYTES = 2**26  # a value holds at most 1 GB
_CHANGE_COLUMNS = "number, token, time, kind, source, counts, undoes, way_back"


def is_ours(name: str) -> str:
    """SQL for whether a table of that name is one of the model's."""
    numbered = f"{name} GLOB 'rows_[0-9]*' AND {name} NOT GLOB 'rows_*[^0-9]*'"
    return f"({name} IN ('rows', 'changed_rows', 'changes', 'parts') OR ({numbered}))"


def create(connection: sqlite3.Connection) -> None:
    """Start empty. Tables that others have added to the file stay."""
    for (name,) in connection.execute(
        f"SELECT name FROM sqlite_master WHERE type = 'table' AND {is_ours('name')}"
    ).fetchall():
        connection.execute(f"DROP TABLE {name}")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
    connection.execute(
        "CREATE TABLE changes (number INTEGER PRIMARY KEY, token TEXT, time INTEGER, kind TEXT, source TEXT, "
        "counts TEXT, undoes INTEGER, way_back TEXT, checksum INTEGER)"
    )
    connection.execute("CREATE TABLE parts (name TEXT, piece INTEGER, checksum INTEGER, content, UNIQUE (name, piece))")
    connection.execute("CREATE TABLE changed_rows (key INTEGER PRIMARY KEY)")


def add_changes(connection: sqlite3.Connection, changes: list[tuple[Any, ...]], kept: int, undoable: int) -> None:
    """Only the last `kept` stay, and the last `undoable` that are not logs keep their way back."""
    rows = [(*change, _change_checksum(change)) for change in changes]
    connection.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    connection.execute("DELETE FROM changes WHERE number <= ?", (changes[-1][0] - kept,))
    expired = "SELECT number FROM changes WHERE kind != 'log' ORDER BY number DESC LIMIT ? OFFSET ?"
    added = sum(change[3] != "log" for change in changes)
    connection.execute(
        f"UPDATE changes SET way_back = NULL, checksum = NULL WHERE number IN ({expired})", (added, undoable)
    )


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
