"""The rows that a model holds. Slots are in order of arrival, and a removed row leaves a gap until `compact`."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from livesvm._undo import Undo
from livesvm.kernels.rows import Matrix
from livesvm.store.features import DenseFeatures, SparseFeatures, describe, with_room
from livesvm.store.ids import Id, id_array

_GIVEN = {"label": np.int64, "target": np.float64, "weight": np.float64}
_SAVED = {**_GIVEN, "arrival": np.int64}
_COLUMNS = {
    **_SAVED,
    "alive": np.bool_,
    "id": np.object_,
    "mean": np.float64,
    "variance": np.float64,
    "norm": np.float64,
}


class Batch(NamedTuple):
    """Checked rows. `label` is a class's number, and zero where there are no classes."""

    X: Matrix
    label: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    ids: list[Id] | None

    def take(self, index: np.ndarray) -> "Batch":
        ids = None if self.ids is None else [self.ids[at] for at in index]
        return Batch(self.X[index], self.label[index], self.target[index], self.weight[index], ids)


class Store:
    """Each name in `_COLUMNS` is an array by slot, of which the first `size` entries are in use."""

    label: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    arrival: np.ndarray
    alive: np.ndarray
    id: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    norm: np.ndarray

    def __init__(self, width: int, is_sparse: bool, has_ids: bool) -> None:
        self.features = SparseFeatures(width) if is_sparse else DenseFeatures(width)
        self.size = self.count = self.seen = 0  # slots in use, rows held, and rows that ever arrived
        self._arrival_of: dict[Id, int] | None = {} if has_ids else None
        for name, dtype in _COLUMNS.items():
            setattr(self, name, np.empty(0, dtype))

    @property
    def has_ids(self) -> bool:
        return self._arrival_of is not None

    def held(self) -> np.ndarray:
        """The slots of the rows held, oldest first."""
        return self.alive[: self.size].nonzero()[0]

    def ids(self, slots: np.ndarray) -> np.ndarray:
        return id_array(self.id[slots]) if self.has_ids else self.arrival[slots]

    def find(self, ids: list[Id]) -> np.ndarray:
        """The slot of each id, or −1."""
        if self._arrival_of is None:
            arrivals = [each if isinstance(each, int) and 0 <= each < self.seen else -1 for each in ids]
        else:
            arrivals = [self._arrival_of.get(each, -1) for each in ids]
        if self.size == 0:
            return np.full(len(ids), -1)
        wanted = np.array(arrivals, np.int64)
        slots = np.minimum(self.arrival[: self.size].searchsorted(wanted), self.size - 1)
        return np.where((self.arrival[slots] == wanted) & self.alive[slots], slots, -1)

    def require(self, ids: list[Id]) -> np.ndarray:
        slots = self.find(ids)
        if len(slots) and slots.min() < 0:
            raise KeyError(f"No row with the id {ids[slots.argmin()]!r} is held.")
        return slots

    def replaced_by(self, batch: Batch) -> np.ndarray:
        """For each row of `batch`, the slot of the held row with its id, or −1."""
        if (batch.ids is not None) != self.has_ids:
            raise ValueError(
                "This model's rows were given ids, so new rows need `ids` too."
                if self.has_ids
                else "This model numbers its rows itself, so `ids` cannot be given now. Give them from the first call."
            )
        return np.full(len(batch.weight), -1) if batch.ids is None else self.find(batch.ids)

    def append(self, batch: Batch, undo: Undo) -> np.ndarray:
        undo.attributes(self)
        count = len(batch.weight)
        start, stop = self.size, self.size + count
        if stop > len(self.alive):
            for name in _COLUMNS:
                setattr(self, name, with_room(getattr(self, name), start, stop))
        self.features.append(start, batch.X, undo)
        slots, new = np.arange(start, stop), slice(start, stop)
        self.arrival[new], self.alive[new] = slots + (self.seen - start), True
        if (arrival_of := self._arrival_of) is not None and (ids := batch.ids) is not None:
            self.id[new] = ids
            undo.call(lambda: [arrival_of.pop(each, None) for each in ids])
            arrival_of.update(zip(ids, range(self.seen, self.seen + count), strict=True))
        self.size, self.count, self.seen = stop, self.count + count, self.seen + count
        self._fill(new, slots, batch)
        return slots

    def overwrite(self, slots: np.ndarray, batch: Batch, undo: Undo) -> None:
        """Give rows new values. They keep their ids and ages."""
        self.features.overwrite(slots, batch.X, undo)
        for name in (*_GIVEN, "mean", "variance", "norm"):
            undo.items(getattr(self, name), slots)
        self._fill(slots, slots, batch)

    def remove(self, slots: np.ndarray, undo: Undo) -> None:
        undo.attributes(self)
        self.set("alive", slots, False, undo)
        self.count -= len(slots)
        if (arrival_of := self._arrival_of) is not None:
            gone = {each: arrival_of[each] for each in self.id[slots]}
            undo.call(lambda: arrival_of.update(gone))
            for each in gone:
                del arrival_of[each]

    def set(self, column: str, slots: np.ndarray | slice, values: Any, undo: Undo) -> None:
        undo.items(getattr(self, column), slots)
        getattr(self, column)[slots] = values

    def is_wasteful(self) -> bool:
        return self.size - self.count > max(64, self.count // 2) or self.features.is_wasteful()

    def numbering(self) -> np.ndarray:
        """For each slot, its row's place among the rows held."""
        return np.cumsum(self.alive[: self.size]) - 1

    def compact(self) -> "Store":
        """A copy with no gaps, in which each row's slot is its `numbering`."""
        return Store.from_state(self.state())

    def state(self) -> dict[str, Any]:
        held = self.held()
        X = self.features.take(held)
        state = {name: getattr(self, name)[held] for name in _SAVED}
        if not isinstance(X, np.ndarray):
            X = {"values": X.data, "columns": X.indices, "pointers": X.indptr, "width": X.shape[1]}
        return {**state, "X": X, "ids": self.id[held].tolist() if self.has_ids else None, "seen": self.seen}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Store":
        X, ids = state["X"], state["ids"]
        if isinstance(X, dict):
            shape = len(X["pointers"]) - 1, X["width"]
            X = sparse.csr_matrix((X["values"], X["columns"], X["pointers"]), shape=shape, dtype=np.float64)
            X.check_format()
        store = cls(X.shape[1], sparse.issparse(X), ids is not None)
        if X.shape[0] != len(state["weight"]):
            raise ValueError("the rows and their weights differ in number")
        store.append(Batch(X, state["label"], state["target"], state["weight"], ids), Undo())
        for name in _SAVED.keys() - _GIVEN.keys():
            getattr(store, name)[: store.size] = state[name]
        store.seen = int(state["seen"])
        if ids is not None:
            store._arrival_of = dict(zip(ids, state["arrival"].tolist(), strict=True))
        return store

    def _fill(self, where: np.ndarray | slice, slots: np.ndarray, batch: Batch) -> None:
        self.label[where], self.target[where], self.weight[where] = batch.label, batch.target, batch.weight
        if not describe(self.features.rows, slots, self.mean, self.variance, self.norm):
            raise ValueError("X has values so large that their squares overflow. Scale the features.")
