"""A table model's SQLite file: opening it, its transactions, and its errors. docs/model-file.md gives the format."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from livesvm._files import require_writable
from livesvm.persist import ModelFileError, require_known_format

APPLICATION_ID = 0x4C53564D  # "LSVM"

# A rollback journal, the default, leaves an idle file whole and works on a share. The rest make a commit survive a
# power cut, and overwrite what is deleted.
_FOR_WRITING = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
_SHRINKING = "PRAGMA auto_vacuum = FULL"  # only on an empty file; it commits, so it comes before EXTRA
_HEAD_BYTES = 2**22
_ERRNO = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
    sqlite3.SQLITE_LOCKED: errno.EBUSY,
}


@contextmanager
def reading(path: Path, patience: float) -> Iterator[sqlite3.Connection | None]:
    """One view of the file, or None if it is not a database of ours. It waits `patience` seconds for a writer."""
    with _connected(path, patience) as connection:
        yield connection if _begin(connection, "BEGIN", path) and not is_blank(connection) else None


@contextmanager
def writing(path: Path, patience: float) -> Iterator[sqlite3.Connection | None]:
    """The sole right to change the file, which may be blank, or None. Only `commit` makes a change last."""
    require_writable(path)
    with _connected(path, patience) as connection:
        shrinking = _SHRINKING if path.stat().st_size == 0 else ""
        yield connection if _begin(connection, f"{shrinking}; {_FOR_WRITING}; BEGIN IMMEDIATE", path) else None


@contextmanager
def in_memory() -> Iterator[sqlite3.Connection]:
    """For a file that must take the place of one of another kind."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript(f"{_SHRINKING}; BEGIN")
        yield connection


def commit(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("COMMIT")
    except sqlite3.OperationalError as error:
        # The journal is gone by then, so the change stands. Some network mounts cannot sync a folder at all.
        if error.sqlite_errorcode != sqlite3.SQLITE_IOERR_DIR_FSYNC:
            raise


def is_model_file(path: Path) -> bool:
    """By its first bytes: a database of ours, or a container. Not for a process that has the file locked."""
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        is_container = head[8:10] == b'{"' and b'"livesvm.json"' in head
        return is_container or (head.startswith(b"SQLite") and head[68:72] == APPLICATION_ID.to_bytes(4))
    return False


def is_blank(connection: sqlite3.Connection) -> bool:
    """As a file is after its first save was cut short."""
    return connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchone() is None


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    (format,) = connection.execute("PRAGMA user_version").fetchone()
    if format < 1:
        raise ModelFileError(f"{path} is damaged: it has no format number.")
    require_known_format(format, path)
    return format


def _begin(connection: sqlite3.Connection, statements: str, path: Path) -> bool:
    """SQLite tells whether the file is a database: opening it ourselves would drop this process's locks on it."""
    try:
        connection.executescript(f"PRAGMA trusted_schema = OFF; {statements}")
        return connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID or is_blank(connection)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return False
        raise


@contextmanager
def _connected(path: Path, patience: float) -> Iterator[sqlite3.Connection]:
    path.stat()  # or SQLite would create it
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=patience, isolation_level=None)) as connection:
            yield connection
    except (sqlite3.Error, UnicodeDecodeError) as cause:
        number = _ERRNO.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)
        if number is None:
            raise ModelFileError(f"{path} is damaged ({cause}).") from cause
        if number == errno.EBUSY:
            raise TimeoutError(
                number, f"Another program has kept it locked for {patience:g} seconds", str(path)
            ) from cause
        raise OSError(number, os.strerror(errno.EISDIR if path.is_dir() else number), str(path)) from cause
