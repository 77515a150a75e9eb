"""A table model's raw rows: those that an estimator holds, those that wait for labels, and the recent past."""

from typing import Any

import numpy as np

from livesvm._growing import with_room
from livesvm._undo import Undo
from livesvm.table.design import Series

# By row and target, with the value of a new row. `issued` is what was predicted before the label came, and
# `leeway` the interval's half-width or the winning class's lead.
_BY_TARGET = {"labels": np.nan, "trusted": False, "learned": False, "issued": np.nan, "leeway": np.nan}
_ARRAYS = ("values", "keys", "ids", *_BY_TARGET)
GONE = -1  # the position of an id that was applied, but whose row has aged out


class Rows:
    """Oldest first. A row's key is its number in order of arrival, and is its id in the estimators."""

    labels: np.ndarray
    trusted: np.ndarray
    learned: np.ndarray
    issued: np.ndarray
    leeway: np.ndarray

    def __init__(self, width: int, targets: int) -> None:
        self.size = self.seen = 0
        self.values, self.keys, self.ids = np.empty((0, width)), np.empty(0, np.int64), np.empty(0, object)
        for name, blank in _BY_TARGET.items():
            setattr(self, name, np.full((0, targets), blank))
        self.position_of: dict[str, int] = {}

    @property
    def names(self) -> np.ndarray:
        """What the user calls each row: its id, or without ids its key."""
        return (self.ids if self.position_of else self.keys)[: self.size]

    def require(self, names: list[str]) -> np.ndarray:
        """The positions of these rows."""
        position_of = self.position_of
        if not position_of:
            keys = [int(name) for name in names if name.isdecimal() and len(name) < 19]
            position_of = {str(self.keys[at]): at for at in np.isin(self.names, keys).nonzero()[0].tolist()}
        for name in names:
            if position_of.get(name, GONE) == GONE:
                reason = ": it has already aged out" * (name in position_of)
                raise KeyError(f"No row with the id {name!r} is held{reason}.")
        return np.array([position_of[name] for name in names], np.int64)

    def series(self, target: int) -> Series:
        return Series(self.values[: self.size], self.labels[: self.size, target], self.trusted[: self.size, target])

    def append(
        self, values: np.ndarray, ids: list[str] | None, undo: Undo, keys: np.ndarray | None = None
    ) -> np.ndarray:
        undo.attributes(self)
        start, stop = self.size, self.size + len(values)
        if stop > len(self.keys):
            for name in _ARRAYS:
                setattr(self, name, with_room(getattr(self, name), start, stop))
        positions = np.arange(start, stop)
        self.values[start:stop] = values
        self.keys[start:stop] = positions + (self.seen - start) if keys is None else keys
        for name, blank in _BY_TARGET.items():
            getattr(self, name)[start:stop] = blank
        if ids is not None:
            self.ids[start:stop], position_of = ids, self.position_of
            undo.call(lambda: [position_of.pop(each, None) for each in ids])
            position_of.update(zip(ids, range(start, stop), strict=True))
        self.size, self.seen = stop, self.seen + len(values)
        return positions

    def set(self, name: str, index: Any, values: Any, undo: Undo) -> None:
        undo.items(getattr(self, name), index)
        getattr(self, name)[index] = values

    def keep(self, kept: np.ndarray, undo: Undo, remember_ids: bool) -> None:
        undo.attributes(self)
        if position_of := self.position_of:
            before = dict(zip(self.ids[: self.size], range(self.size), strict=True))
            undo.call(lambda: position_of.update(before))
            position_of.update(dict.fromkeys(before, GONE))
            position_of.update((each, position) for position, each in enumerate(self.ids[: self.size][kept]))
            for each in () if remember_ids else self.ids[: self.size][~kept]:
                del position_of[each]
        for name in _ARRAYS:
            setattr(self, name, getattr(self, name)[: self.size][kept])
        self.size = len(self.keys)

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name)[: self.size] for name in _ARRAYS if name != "ids" or self.position_of}
        gone = sorted(each for each, position in self.position_of.items() if position == GONE)
        return {"arrays": arrays, "seen": self.seen, "gone": gone}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Rows":
        arrays = state["arrays"]
        rows = cls(arrays["values"].shape[1], arrays["labels"].shape[1])
        rows.append(arrays["values"], arrays["ids"].tolist() if "ids" in arrays else None, Undo(), arrays["keys"])
        for name in _BY_TARGET:
            getattr(rows, name)[: rows.size] = arrays[name]
        rows.seen = state["seen"]
        rows.position_of |= dict.fromkeys(state["gone"], GONE)
        return rows
