"""Copies and fingerprints of models and data, by pickling within one process."""

import hashlib
import io
import pickle
from types import FunctionType, SimpleNamespace
from typing import Any


class Snapshots:
    """Functions and classes are kept by reference, so that lambdas and local classes are no obstacle.

    `take` and `fingerprint` give None for a value that cannot be pickled.
    """

    def __init__(self) -> None:
        self._references: dict[int, Any] = {}

    def take(self, value: Any) -> bytes | None:
        file = io.BytesIO()
        return file.getvalue() if self._dump(value, file) else None

    def restore(self, snapshot: bytes) -> Any:
        """A new copy of the value."""
        return _Unpickler(io.BytesIO(snapshot), self._references).load()

    def fingerprint(self, value: Any) -> bytes | None:
        """Values with one fingerprint are equal. Equal values that were built in different ways may have two."""
        digest = hashlib.sha256()
        return digest.digest() if self._dump(value, SimpleNamespace(write=digest.update)) else None

    def _dump(self, value: Any, file: Any) -> bool:
        try:
            _Pickler(file, self._references).dump(value)
        except Exception:  # an object may refuse in any way it likes
            return False
        return True


class _Pickler(pickle.Pickler):
    def __init__(self, file: Any, references: dict[int, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._references = references

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, (FunctionType, type)):
            return None
        self._references[id(value)] = value
        return id(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, references: dict[int, Any]) -> None:
        super().__init__(file)
        self._references = references

    def persistent_load(self, key: int) -> Any:
        return self._references[key]
