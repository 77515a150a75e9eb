"""The files that livesvm 0.1 kept beside a table model: a server's journal, its lease, and the commands' lock."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from livesvm.persist import ModelFileError, container

Entry = tuple[str | None, list[dict[str, Any]]]  # the checkpoint that it follows, and the rows sent

COMPANIONS = (".journal", ".serving", ".lock")


def is_table_model(saved: Any) -> bool:
    return isinstance(saved, container.SavedModel) and saved.name == "TableModel"


def journal_entries(path: Path) -> list[Entry]:
    journal = _beside(path, ".journal")
    if not journal.exists():
        return []
    try:
        with closing(sqlite3.connect(journal, timeout=60)) as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                return []
            rows = connection.execute("SELECT number, entry, crc FROM entries ORDER BY number").fetchall()
    except (sqlite3.Error, UnicodeError) as cause:
        raise ModelFileError(f"{journal} cannot be read ({cause}). Move it away to go on without it.") from cause
    for expected, (number, entry, crc) in enumerate(rows, 1):
        if number != expected or not isinstance(entry, bytes) or zlib.crc32(entry) != crc:
            raise ModelFileError(f"{journal} is damaged at entry {expected}. Move it away to go on without it.")
    return [json.loads(entry) for _, entry, _ in rows]


def token(checkpoint: str | None, entries: list[Entry]) -> str:
    """The same whenever the same file and journal are opened."""
    return f"{checkpoint}+{sum(entry[0] == checkpoint for entry in entries)}"


def token_of(path: Path) -> str | None:
    """None if the file is not a table model of format 1."""
    with suppress(ModelFileError):
        _, saved = container.read(path)
        if is_table_model(saved):
            return token(saved.state["checkpoint"], journal_entries(path))
    return None


@contextmanager
def turn(path: Path) -> Iterator[None]:
    """The sole right to replace a file that is not a database yet. A server of 0.1 would write over it."""
    lock = _beside(path, ".lock")
    with FileLock(lock):
        if (lease := _beside(path, ".serving")).exists():
            try:
                FileLock(lease, timeout=0).acquire().lock.release()
            except Timeout:
                raise ValueError(f"A server of livesvm 0.1 is using {path}. Stop it first.") from None
        yield
    remove_companions(path, [".lock"])


def remove_companions(path: Path, suffixes: tuple[str, ...] | list[str] = COMPANIONS[:2]) -> None:
    """Once the file is a database. A journal has rows that may be forgotten later."""
    for suffix in suffixes:
        with suppress(OSError):
            _beside(path, suffix).unlink()


def _beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}{suffix}")
