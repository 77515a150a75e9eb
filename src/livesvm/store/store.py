"""The rows that a model holds. Slots are in order of arrival, and a removed row leaves a gap until `compact`."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from livesvm._growing import with_room
from livesvm._undo import Undo
from livesvm.store.features import Features
from livesvm.store.ids import Id, id_array
from livesvm.store.layouts import features_from_state

_SAVED = {
    "label": np.int64,
    "target": np.float64,
    "given_weight": np.float64,
    "factor": np.float64,  # a policy's multiplier on the weight
    "arrival": np.int64,
    "waiting": np.bool_,  # held by a policy, but not learned yet
    "stand_in": np.bool_,  # made by merging rows
    "variance": np.float64,  # of the row's entries, or of all those that it stands in for
}
_DERIVED = {
    "weight": np.float64,
    "mean": np.float64,
    "norm": np.float64,
    "alive": np.bool_,
    "id": np.object_,
    "fold": np.int8,  # of the cross-validation behind probabilities, or `NO_FOLD` until that is needed
}
NO_FOLD = -1
_COLUMNS = _SAVED | _DERIVED


class MergedRowError(KeyError, ValueError):
    """The row was merged with others, and can no longer be told apart from them."""


class Batch(NamedTuple):
    """Checked rows. `label` is a class's number, and zero where there are no classes."""

    X: Any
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
    given_weight: np.ndarray
    factor: np.ndarray
    weight: np.ndarray
    arrival: np.ndarray
    waiting: np.ndarray
    stand_in: np.ndarray
    alive: np.ndarray
    id: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    norm: np.ndarray
    fold: np.ndarray

    def __init__(self, features: Features, has_ids: bool) -> None:
        self.features = features
        self.size = self.count = self.seen = 0  # slots in use, rows held, and rows that ever arrived
        self._arrival_of: dict[Id, int] | None = {} if has_ids else None
        self.merged_ids: set[Id] = set()  # given ids only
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

    def find(self, ids: list[Id], refuse_merged: bool = True) -> np.ndarray:
        """The slot of each id, or −1. A merged row is an error, or else counts as not held."""
        if refuse_merged and not self.merged_ids.isdisjoint(ids):
            raise _merged(next(each for each in ids if each in self.merged_ids))
        if self._arrival_of is None:
            arrivals = [each if isinstance(each, int) and 0 <= each < self.seen else -1 for each in ids]
        else:
            arrivals = [self._arrival_of.get(each, -1) for each in ids]
        if self.size == 0:
            return np.full(len(ids), -1)
        wanted = np.array(arrivals, np.int64)
        slots = np.minimum(self.arrival[: self.size].searchsorted(wanted), self.size - 1)
        found = (self.arrival[slots] == wanted) & self.alive[slots]
        if (merged := found & self.stand_in[slots]).any() and refuse_merged:
            raise _merged(ids[merged.argmax()])
        return np.where(found & ~merged, slots, -1)

    def require(self, ids: list[Id]) -> np.ndarray:
        slots = self.find(ids)
        if len(slots) and slots.min() < 0:
            reasons = "it was never learned, or has been forgotten, dropped or merged"
            raise KeyError(f"No row with the id {ids[slots.argmin()]!r} is held: {reasons}.")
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
        self._reserve(stop)
        self.features.append(start, batch.X, undo)
        slots, new = np.arange(start, stop), slice(start, stop)
        self.arrival[new], self.alive[new] = slots + (self.seen - start), True
        self.factor[new], self.waiting[new], self.stand_in[new] = 1.0, False, False
        self.fold[new] = NO_FOLD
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
        for name in ("label", "target", "given_weight", "weight", "mean", "variance", "norm"):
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

    def merge(self, slots: np.ndarray, groups: np.ndarray, undo: Undo) -> np.ndarray:
        """Replace each group of rows, numbered from 0, by its weighted mean. Returns the stand-ins' slots.

        A stand-in has the summed weight, and the slot, id and class of the group's newest row.
        """
        weights = np.bincount(groups, self.weight[slots])
        shares = sparse.csr_matrix((self.weight[slots] / weights[groups], (groups, np.arange(len(slots)))))
        newest = np.zeros(len(weights), np.int64)
        np.maximum.at(newest, groups, slots)
        means = shares @ self.mean[slots]
        variances = shares @ (self.variance[slots] + (self.mean[slots] - means[groups]) ** 2)
        if self.has_ids:
            ids = {each for each in self.id[slots] if each not in self.merged_ids}
            undo.call(lambda: self.merged_ids.difference_update(ids))
            self.merged_ids.update(ids)
        X = shares @ self.features.take(slots)
        stand_ins = Batch(X, self.label[newest], shares @ self.target[slots], weights / self.factor[newest], None)
        self.overwrite(newest, stand_ins, undo)
        self.set("variance", newest, variances, undo)
        self.set("stand_in", newest, True, undo)
        self.remove(slots[slots != newest[groups]], undo)
        return newest

    def set_factors(self, slots: np.ndarray, factors: np.ndarray, undo: Undo) -> None:
        self.set("factor", slots, factors, undo)
        self.set("weight", slots, self.given_weight[slots] * factors, undo)

    def set(self, column: str, slots: np.ndarray | slice, values: Any, undo: Undo) -> None:
        undo.items(getattr(self, column), slots)
        getattr(self, column)[slots] = values

    def is_wasteful(self) -> bool:
        return self.size - self.count > max(64, self.count // 2) or self.features.is_wasteful()

    def numbering(self) -> np.ndarray:
        """For each slot, its row's place among the rows held."""
        return np.cumsum(self.alive[: self.size]) - 1

    def compact(self, values: tuple[Features, np.ndarray] | None = None) -> "Store":
        """A successor with no gaps, in which each row's slot is its `numbering`. `values` replaces X and targets."""
        held = self.held()
        columns = {name: getattr(self, name)[held] for name in (*_SAVED, "id")}
        if values is not None:
            columns["target"] = values[1]
            del columns["variance"]
        features = self.features.subset(held) if values is None else values[0]
        store = Store._filled(features, columns, self.seen)
        store._arrival_of = self._arrival_of
        store.merged_ids = self.merged_ids
        return store

    def state(self) -> dict[str, Any]:
        held = self.held()
        X = self.features.state(held)
        columns = {
            "label": self.label[held],
            "target": self.target[held],
            "given_weight": self.given_weight[held],
            "factor": self.factor[held],
            "arrival": self.arrival[held],
            "waiting": self.waiting[held],
            "stand_in": self.stand_in[held],
            "variance": self.variance[held],
        }
        if self.has_ids:
            columns["id"] = self.id[held]
        return {"X": X, "columns": columns, "merged_ids": sorted(self.merged_ids, key=repr), "seen": self.seen}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Store":
        features, count = features_from_state(state["X"])
        saved = state["columns"]
        if any(values.shape != (count,) for values in saved.values()):
            raise ValueError("the rows and their columns do not match")
        store = cls._filled(features, saved, int(state["seen"]))
        if "id" in saved:
            store._arrival_of = dict(zip(saved["id"], saved["arrival"].tolist(), strict=True))
        store.merged_ids = {*state["merged_ids"]}
        return store

    @classmethod
    def _filled(cls, features: Features, columns: dict[str, np.ndarray], seen: int) -> "Store":
        store = cls(features, has_ids=False)
        count = len(columns["label"])
        store._reserve(count)
        store.size = store.count = count
        store.seen = seen
        features.describe(np.arange(count), store.mean, store.variance, store.norm)
        for name, values in columns.items():
            getattr(store, name)[:count] = values
        store.weight[:count] = columns["given_weight"] * columns["factor"]
        store.alive[:count] = True
        store.fold[:count] = NO_FOLD
        return store

    def _reserve(self, needed: int) -> None:
        if needed > len(self.alive):
            for name in _COLUMNS:
                setattr(self, name, with_room(getattr(self, name), self.size, needed))

    def _fill(self, where: np.ndarray | slice, slots: np.ndarray, batch: Batch) -> None:
        self.label[where], self.target[where], self.given_weight[where] = batch.label, batch.target, batch.weight
        self.weight[where] = batch.weight * self.factor[where]
        self.features.describe(slots, self.mean, self.variance, self.norm)


def _merged(row_id: Id) -> MergedRowError:
    return MergedRowError(
        f"The row with the id {row_id!r} was merged with others, so it cannot be corrected or forgotten."
    )
