"""Logged rows that come too quickly for each to wait for the disk. They are stored together, a moment later."""

import logging
from collections.abc import Callable
from threading import Lock, Timer
from time import monotonic
from typing import Any

from livesvm.persist import ModelFileError

Record = dict[str, Any]

_BURST_SECONDS = 0.05  # between two requests, within which the second is part of a burst
_WAIT_SECONDS = 0.25
_MOST_ROWS = 2000  # beyond which requests wait for the disk after all

_log = logging.getLogger("livesvm")


class Backlog:
    """A row is taken only if it is like one that was just stored without fault, so that storing it will not fail."""

    def __init__(self, store: Callable[[list[Record], list[Record]], object]) -> None:
        self._store = store
        self._rows: dict[Any, tuple[Record, Record]] = {}  # by id, oldest first, each with its prediction
        self._columns: list[str] | None = None  # of the row that was just stored
        self._last_request = 0.0
        self._timer: Timer | None = None
        self._lock = Lock()
        self._storing = Lock()

    def __len__(self) -> int:
        return len(self._rows)

    def is_open_to(self, row: Record) -> bool:
        with self._lock:
            is_burst = monotonic() - self._last_request < _BURST_SECONDS
            return (is_burst or bool(self._rows)) and list(row) == self._columns and len(self._rows) < _MOST_ROWS

    def newest(self, count: int) -> list[Record]:
        with self._lock:
            return [row for row, _ in self._rows.values()][-count:] if count else []

    def add(self, name: Any, row: Record, prediction: Record) -> bool:
        """Returns False, and takes nothing, if a row of that name is here already."""
        with self._lock:
            if name in self._rows:
                return False
            self._rows[name] = row, prediction
            self._last_request = monotonic()
            if self._timer is None:
                self._timer = Timer(_WAIT_SECONDS, self._flush_unasked)
                self._timer.start()
        return True

    def note_stored(self, row: Record | None) -> None:
        """Of a request that waited for the disk. None if others like it must too."""
        with self._lock:
            self._columns = None if row is None else list(row)
            self._last_request = monotonic()

    def flush(self) -> None:
        """If the disk fails, the rows stay for another try."""
        with self._storing:
            with self._lock:
                rows = dict(self._rows)
                if self._timer is not None:
                    self._timer.cancel()
                    self._timer = None
            if not rows:
                return
            try:
                self._store(*map(list, zip(*rows.values(), strict=True)))
            except (OSError, ModelFileError):
                self.note_stored(None)
                raise
            except (KeyError, ValueError) as error:  # another model has taken this one's place
                self.note_stored(None)
                _log.error("%d logged rows could not be stored: %s", len(rows), error)
            with self._lock:
                self._rows = {name: row for name, row in self._rows.items() if name not in rows}

    def _flush_unasked(self) -> None:
        try:
            self.flush()
        except Exception as error:
            _log.error("Logged rows could not be stored yet: %s", error)
