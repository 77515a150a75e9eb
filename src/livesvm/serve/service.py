"""One model behind a lock. A change returns only once it would survive a crash."""

import logging
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any

import pandas as pd

from livesvm._undo import Undo
from livesvm.table.journal import Journal, Records
from livesvm.table.model import TableModel

_SECONDS_TO_REPLAY = 2.0  # of learning, after which the journal is folded into the model file


class Service:
    def __init__(self, model: TableModel, path: Path) -> None:
        self._model, self._path, self._journal, self._lock = model, path, Journal(path), Lock()
        self._unsaved_seconds = 0.0
        model.warm_up()

    def predict(self, records: Records) -> Records:
        with self._lock:
            return self._model.predict_records(records)

    def learn(self, records: Records) -> dict[str, int]:
        features = set(self._model.features_)
        if len({features.isdisjoint(record) for record in records}) > 1:
            raise ValueError("Send rows that have inputs and rows that have only labels in separate requests.")
        with self._lock:
            started = monotonic()
            with Undo():  # a change that cannot be recorded is taken back
                self._model.partial_fit(pd.DataFrame(records, dtype=object))
                self._journal.append(self._model.checkpoint_, records)
            self._unsaved_seconds += monotonic() - started
            if self._unsaved_seconds > _SECONDS_TO_REPLAY:
                try:
                    self._save()
                except OSError as error:  # the rows are safe in the journal
                    logging.getLogger("livesvm").warning("The model file could not be written: %s", error)
            return self._model.last_update_._asdict()

    def forget(self, ids: list[int | str]) -> int:
        """Saved at once, so that the rows' values leave the file and the journal."""
        with self._lock, Undo():
            self._model.forget(ids)
            self._save()
        return len(ids)

    def info(self) -> dict[str, Any]:
        with self._lock:
            return self._model.info()

    def close(self) -> None:
        with self._lock:
            if self._unsaved_seconds:
                self._save()

    def _save(self) -> None:
        self._model.write_checkpoint(self._path)
        self._unsaved_seconds = 0.0
