"""Rows that a server has learned since the model file was written, in SQLite beside it."""

import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from livesvm.modelfile import ModelFileError

Records = list[dict[str, Any]]


class Journal:
    """Each entry names the checkpoint that it follows."""

    def __init__(self, model_path: str | os.PathLike[str]) -> None:
        self._model_path = Path(model_path).resolve()
        self.path = Path(f"{self._model_path}.journal")

    def lease(self) -> FileLock:
        """The lock that a server holds for as long as it runs."""
        return FileLock(f"{self._model_path}.serving", timeout=0, thread_local=False)

    def require_no_server(self) -> None:
        """A server would write over any change to the file."""
        if Path((lease := self.lease()).lock_file).exists():
            try:
                with lease:
                    pass
            except Timeout:
                message = f"A server is using {self._model_path}. Send the change to it, or stop it first."
                raise ValueError(message) from None

    def append(self, checkpoint: str | None, records: Records) -> None:
        """The entry is on disk when this returns."""
        if not self.path.exists():
            self.path.touch()
            shutil.copymode(self._model_path, self.path)  # the rows are as private as the model
        entry = json.dumps([checkpoint, records]).encode()
        with self._open() as database:
            database.execute("CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, entry BLOB, crc INTEGER)")
            database.execute("INSERT INTO entries (entry, crc) VALUES (?, ?)", (entry, zlib.crc32(entry)))

    def entries(self) -> list[tuple[str | None, Records]]:
        if not self.path.exists():
            return []
        with self._open() as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                return []
            rows = database.execute("SELECT number, entry, crc FROM entries ORDER BY number").fetchall()
        for expected, (number, entry, crc) in enumerate(rows, 1):
            if number != expected or not isinstance(entry, bytes) or zlib.crc32(entry) != crc:
                raise ModelFileError(f"{self.path} is damaged at entry {expected}. Move it away to go on without it.")
        return [json.loads(entry) for _, entry, _ in rows]

    def clear(self) -> None:
        """Entries are overwritten, not just unlinked. If this fails they are harmless: their checkpoint has passed."""
        if self.path.exists():
            with suppress(OSError), self._open() as database:
                database.execute("DROP TABLE IF EXISTS entries")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
                yield database
        except (sqlite3.Error, UnicodeError) as cause:
            raise OSError(f"The journal {self.path} cannot be used: {cause}") from cause
