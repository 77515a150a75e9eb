"""Gives each row a cluster as it is stored, or sets it aside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from livesvm.cluster.groups import sums_by_group
from livesvm.cluster.neighbours import nearest_rows
from livesvm.local.fits import History
from livesvm.local.noise import NEIGHBOURS, Witnesses, judge
from livesvm.local.search import Columns, nearest_known
from livesvm.machine.call import Call
from livesvm.machine.formulations import ASIDE
from livesvm.machine.machine import Machine
from livesvm.store import Store

_NONE = np.empty(0, np.int64)


@dataclass
class Clusters:
    """The labels live in the machine. This holds the little else that routing needs."""

    opened: int = 0  # clusters ever
    unit: float = 0.0  # the features' standard deviation
    unit_due: int = 0  # the number of rows seen at which to measure it again
    witnesses: Witnesses = Witnesses(0.0, 0.0, 0, ())  # noqa: RUF009 (immutable)

    def __post_init__(self) -> None:
        self._columns: Columns | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Clusters, (self.opened, self.unit, self.unit_due, self.witnesses)

    def state(self) -> dict[str, Any]:
        return {
            "opened": self.opened,
            "unit": self.unit,
            "unit_due": self.unit_due,
            "witnesses": self.witnesses.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Clusters":
        witnesses = Witnesses.from_state(state["witnesses"])
        return cls(opened=state["opened"], unit=state["unit"], unit_due=state["unit_due"], witnesses=witnesses)

    def assign(
        self, machine: Machine, slots: np.ndarray, call: Call, clusterer: Any, delta: float, noise: float | None
    ) -> None:
        """Label the rows just stored in `slots`. With no others to join, they are clustered by `clusterer`."""
        call.undo.call(lambda: setattr(self, "_columns", None))
        call.undo.attributes(self)
        store = machine.store
        X = store.features.take(slots)
        if store.seen >= self.unit_due or self.unit == 0:
            self.unit = float(np.sqrt(store.features.take(store.held()).var(axis=0).mean()))
            self.unit_due = store.seen + min(store.seen, store.count) // 10
        self._columns = self._columns_of(store, slots)
        if store.count == len(slots):
            labels, (squares, neighbours) = self._cluster_afresh(X, clusterer), _neighbours_among(X, slots)
        else:
            squares, neighbours = self._neighbours_so_far(X, slots, store, call)
            labels = self._route(machine, slots, squares, neighbours, (delta * self.unit) ** 2)

        cleared: set[int] = set()
        if noise is not None:
            floor = call.formulation.epsilon
            aside, cleared, self.witnesses = judge(slots, neighbours, squares, store, noise, floor, self.witnesses)
            if aside:
                labels[np.isin(store.arrival[slots], list(aside))] = ASIDE
        machine.classify(slots, labels, call)
        if cleared:
            self._reinstate(machine, np.array(sorted(cleared)), call, delta)

    def history(self, machine: Machine) -> History:
        """A large cluster offers its support vectors. A small one, or one with none, offers all its rows."""
        store, labels = machine.store, machine.ledger.labels
        self._columns = self._columns_of(store, _NONE)
        cluster, offers_all = store.label[: store.size], np.ones(len(labels), bool)
        excluded = ~store.alive[: store.size]
        if labels[0] == ASIDE and len(labels) > 1:  # if only such rows are left, they will have to do
            excluded |= cluster == 0
        supports = {key[0]: slots for key, each in machine.problems.items() if len(slots := each.support()[0])}
        offers_all[list(supports)] = False
        is_offered = offers_all.take(cluster, mode="clip") & ~excluded
        for slots in supports.values():
            is_offered[slots] = True
        offered = is_offered.nonzero()[0]
        return History(
            store.features.rows,
            self._columns.values,
            excluded.nonzero()[0],
            cluster,
            offered,
            np.bincount(cluster[offered], minlength=len(labels)),
            store.target,
            store.weight,
            store.arrival,
        )

    def _columns_of(self, store: Store, changed: np.ndarray) -> Columns:
        return self._columns if self._columns is not None and self._columns.follows(store, changed) else Columns(store)

    def _cluster_afresh(self, X: np.ndarray, clusterer: Any) -> np.ndarray:
        found = np.array(clone(clusterer).fit_predict(X), np.int64) if len(X) > 1 else np.zeros(1, np.int64)
        outliers = (found < 0).nonzero()[0]  # each stands alone
        found[outliers] = found.max() + 1 + np.arange(len(outliers))
        labels = self.opened + np.unique(found, return_inverse=True)[1]
        self.opened = int(labels.max()) + 1
        return labels

    def _neighbours_so_far(
        self, X: np.ndarray, slots: np.ndarray, store: Store, call: Call
    ) -> tuple[np.ndarray, np.ndarray]:
        """A new row sees the rows before it, so a batch is routed as its rows would be one by one."""
        squares, neighbours = np.full((len(X), NEIGHBOURS), np.inf), np.full((len(X), NEIGHBOURS), -1)
        columns, alive = self._columns_of(store, _NONE).values, store.alive[: store.size]
        ends = np.maximum(slots, store.size - np.count_nonzero(slots >= store.size - len(slots)))

        def search(part: slice) -> None:
            nearest_known(X[part], slots[part], ends[part], columns, alive, squares[part], neighbours[part])

        call.workers.split(search, len(X), store.size * (10 * X.shape[1] + 30))
        return squares, neighbours

    def _route(
        self, machine: Machine, slots: np.ndarray, squares: np.ndarray, neighbours: np.ndarray, reach: float
    ) -> np.ndarray:
        """Join the nearest member's cluster. Open a new one only if no member and no centre is within reach."""
        store, known = machine.store, machine.ledger.labels
        routed = dict.fromkeys(slots.tolist(), ASIDE)
        centres: np.ndarray | None = None
        for row, slot in enumerate(routed):
            square, label = np.inf, ASIDE
            for square, other in zip(squares[row], neighbours[row].tolist(), strict=True):  # noqa: B007
                if other < 0 or (label := routed[other] if other in routed else known[store.label[other]]) != ASIDE:
                    break
            if label != ASIDE and square > reach:
                centres = _centres(machine, slots) if centres is None else centres
                if not (((centres - store.features.take(slots[row : row + 1])) ** 2).sum(axis=1) <= reach).any():
                    label = ASIDE
            if label == ASIDE:
                label, self.opened = self.opened, self.opened + 1
            routed[slot] = label
        return np.array(list(routed.values()), np.int64)

    def _reinstate(self, machine: Machine, arrivals: np.ndarray, call: Call, delta: float) -> None:
        store = machine.store
        slots = store.arrival[: store.size].searchsorted(arrivals).clip(max=store.size - 1)
        slots = slots[(store.arrival[slots] == arrivals) & store.alive[slots]]
        if len(slots := slots[machine.ledger.labels[store.label[slots]] == ASIDE]):
            squares, neighbours = self._neighbours_so_far(store.features.take(slots), slots, store, call)
            machine.classify(slots, self._route(machine, slots, squares, neighbours, (delta * self.unit) ** 2), call)


def _neighbours_among(X: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(X) <= NEIGHBOURS:
        return np.full((len(X), NEIGHBOURS), np.inf), np.full((len(X), NEIGHBOURS), -1)
    distances, nearest = nearest_rows(X, X, NEIGHBOURS + 1)
    own_last = np.argsort(nearest == np.arange(len(X))[:, None], axis=1, kind="stable")  # duplicates may come first
    return distances[:, 1:] ** 2, slots[np.take_along_axis(nearest, own_last[:, :NEIGHBOURS], axis=1)]


def _centres(machine: Machine, without: np.ndarray) -> np.ndarray:
    store = machine.store
    slots = np.setdiff1d(store.held(), without, assume_unique=True)
    slots = slots[machine.ledger.labels[store.label[slots]] != ASIDE]
    sizes = np.bincount(store.label[slots], minlength=len(machine.ledger.labels))
    return sums_by_group(store.features.take(slots), store.label[slots], len(sizes))[sizes > 0] / sizes[sizes > 0, None]
