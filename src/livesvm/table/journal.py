"""Rows that a server has learned since the model file was written, in SQLite beside it."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

Records = list[dict[str, Any]]


class Journal:
    """Each entry names the checkpoint that it follows."""

    def __init__(self, model_path: Path) -> None:
        self._model_path = model_path.resolve()
        self.path = Path(f"{self._model_path}.journal")

    def append(self, checkpoint: str | None, records: Records) -> None:
        """The entry is on disk when this returns."""
        if not self.path.exists():
            self.path.touch()
            shutil.copymode(self._model_path, self.path)  # the rows are as private as the model
        with self._open() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, checkpoint TEXT, records TEXT)"
            )
            database.execute(
                "INSERT INTO entries (checkpoint, records) VALUES (?, ?)", (checkpoint, json.dumps(records))
            )

    def entries(self) -> list[tuple[str | None, Records]]:
        if not self.path.exists():
            return []
        with self._open() as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                return []
            rows = database.execute("SELECT checkpoint, records FROM entries ORDER BY number").fetchall()
        return [(checkpoint, json.loads(records)) for checkpoint, records in rows]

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
        except sqlite3.Error as cause:
            raise OSError(f"The journal {self.path} cannot be used: {cause}") from cause
