"""Keeps a set of dual problems equal to what a fresh fit on the stored rows would set up, and solves them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.kernels.kernel import Kernel
from livesvm.machine.call import Call
from livesvm.machine.formulations import Key, Terms
from livesvm.solver.problem import Problem, Setting
from livesvm.store import Batch, Store
from livesvm.store.totals import Totals

_GAMMA_DRIFT = 1.25
_WORTH_THREADS = 200  # rows changed, before class pairs are solved side by side
_NONE = np.empty(0, np.int64)


class Machine:
    """Rows change through `put` and `drop`; `settle` then brings every problem to its optimum."""

    def __init__(self, store: Store, labels: np.ndarray) -> None:
        self.store = store
        self.labels = labels  # sorted; a row's class is a position here
        self.totals = Totals.of(store, _NONE, len(labels))
        self.classes: list[int] = []  # those with weight
        self.costs = np.zeros(len(labels))
        self.problems: dict[Key, Problem] = {}
        self.kernel = Kernel("rbf", 1.0, 0.0, 3, True)
        self.gamma_rule: float | str | None = None
        self.tol = np.inf
        self._pending, self._must_recount = _NONE, False

    @property
    def gap(self) -> float:
        return max((problem.gap for problem in self.problems.values()), default=0.0)

    def number_labels(self, y: np.ndarray, undo: Undo) -> np.ndarray:
        """The class number of each label. New labels are taken in."""
        if len(self.labels) == 0:
            undo.attributes(self)
            self.labels = y[:0]  # the first labels decide the type
        elif (self.labels.take(numbers := self.labels.searchsorted(y), mode="clip") == y).all():
            return numbers
        self._relabel(np.union1d(self.labels, np.unique(y)), undo)
        return self.labels.searchsorted(y)

    def put(self, batch: Batch, call: Call) -> np.ndarray:
        """Store new rows, and replace those whose ids are held. Returns their slots."""
        call.undo.attributes(self)
        slots = self.store.replaced_by(batch)
        known = (slots >= 0).nonzero()[0]
        if len(known) == 0:
            slots = self.store.append(batch, call.undo)
        else:
            self._withdraw(slots[known], call)
            self.store.overwrite(slots[known], batch.take(known), call.undo)
            new = (slots < 0).nonzero()[0]
            slots[new] = self.store.append(batch.take(new), call.undo)
        self._pending = slots
        return slots

    def drop(self, slots: np.ndarray, call: Call) -> None:
        """Remove rows as if they had never been seen."""
        call.undo.attributes(self)
        self._withdraw(slots, call)
        self.store.remove(slots, call.undo)

    def settle(self, call: Call) -> None:
        call.undo.attributes(self)
        self._recount(call)
        pending = self._pending[self.store.alive[self._pending] & (self.store.weight[self._pending] > 0)]
        self._pending = _NONE

        kernel, costs = self._choose_kernel(call), call.formulation.costs(self.labels, self.totals)
        restart, repriced = kernel != self.kernel or call.tol < self.tol, costs != self.costs
        self.kernel, self.costs, self.gamma_rule, self.tol = kernel, costs, call.gamma, call.tol
        classes = ((self.totals.by_class > 0) & (costs > 0)).nonzero()[0].tolist()
        if classes != self.classes:
            self.classes = classes
            self.problems = {key: self.problems.get(key) or Problem() for key in call.formulation.keys(classes)}

        arrived, repriced = self._by_class(pending), set(repriced.nonzero()[0].tolist())
        changed, everyone = repriced | arrived.keys(), None
        epsilon, total = call.formulation.epsilon, call.formulation.total(self.totals)
        joining: dict[Key, np.ndarray] = {}
        for key, problem in self.problems.items():
            if problem.size == 0:
                everyone = everyone or self._by_class(self._learners())
                joining[key] = _gather(everyone, key)
            elif restart or not changed.isdisjoint(key) or not problem.is_solved(epsilon, total, call.tol):
                joining[key] = _gather(arrived, key)

        def update(key: Key, setting: Setting) -> None:
            problem = self.problems[key]
            if problem.size and restart:
                problem.restart(setting)
            if problem.size and not repriced.isdisjoint(key):
                problem.set_bounds(*self._terms(key, problem.slots, call)[1:], setting)
            if len(joining[key]):
                problem.add(joining[key], *self._terms(key, joining[key], call), setting)
            problem.solve(epsilon, total, setting)
            call.solved += 1

        call.solved, call.to_solve = 0, len(joining)
        sizes = {key: self.problems[key].size + len(slots) for key, slots in joining.items()}
        heavy = restart or bool(repriced) or everyone is not None or len(pending) >= _WORTH_THREADS
        self._each_problem(update, sizes, heavy, call)
        if self.store.is_wasteful():
            self._compact(call)

    def setting(self, workers: Workers, call: Call | None = None) -> Setting:
        """What the problems need to know. With no call, it serves only to evaluate them."""
        store = self.store
        rows = (
            self.kernel,
            store.features.rows,
            store.norm,
            self.kernel.magnitude(self.totals.largest_norm),
            self.tol,
        )
        if call is None:
            return Setting(*rows, 0, 0, workers, Undo(), lambda gap: None)
        return Setting(
            *rows,
            call.most_steps,
            call.cache_bytes / max(len(self.problems), 1),
            workers,
            call.undo,
            call.report,
        )

    def state(self) -> dict[str, Any]:
        numbering = self.store.numbering()
        return {
            "store": self.store.state(),
            "labels": self.labels,
            "totals": self.totals._asdict(),
            "classes": self.classes,
            "costs": self.costs,
            "problems": {key: {"rows": numbering[each.slots], **each.state()} for key, each in self.problems.items()},
            "kernel": {name: getattr(self.kernel, name) for name in Kernel.__dataclass_fields__},
            "gamma_rule": self.gamma_rule,
            "tol": self.tol,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Machine":
        machine = cls(Store.from_state(state["store"]), np.array(state["labels"]))
        # Compiled code trusts these numbers.
        _require_below(machine.store.label[: machine.store.size], len(machine.labels))
        for key, saved in state["problems"].items():
            _require_below(saved["rows"], machine.store.size)
            machine.problems[key] = Problem.from_state(saved["rows"], saved)
        machine.totals, machine.kernel = Totals(**state["totals"]), Kernel(**state["kernel"])
        machine.classes, machine.costs = state["classes"], state["costs"]
        machine.gamma_rule, machine.tol = state["gamma_rule"], state["tol"]
        return machine

    def __reduce__(self) -> tuple[Any, ...]:
        return Machine.from_state, (self.state(),)

    def _learners(self) -> np.ndarray:
        held = self.store.held()
        return held[self.store.weight[held] > 0]

    def _by_class(self, slots: np.ndarray) -> dict[int, np.ndarray]:
        labels = self.store.label[slots]
        if len(slots) == 1:
            return {int(labels[0]): slots}
        return {number: slots[labels == number] for number in np.bincount(labels).nonzero()[0].tolist()}

    def _terms(self, key: Key, slots: np.ndarray, call: Call) -> Terms:
        label = self.store.label[slots]
        return call.formulation.terms(
            key, label, self.store.target[slots], self.costs[label] * self.store.weight[slots]
        )

    def _withdraw(self, slots: np.ndarray, call: Call) -> None:
        leaving = self._by_class(slots)
        sizes = {key: problem.size for key, problem in self.problems.items() if not leaving.keys().isdisjoint(key)}
        heavy = len(slots) >= _WORTH_THREADS
        self._each_problem(
            lambda key, setting: self.problems[key].remove(_gather(leaving, key), setting), sizes, heavy, call
        )
        self._must_recount = True

    def _each_problem(
        self, act: Callable[[Key, Setting], None], sizes: dict[Key, int], heavy: bool, call: Call
    ) -> None:
        """Small problems get a thread each. A large one, which would keep the others waiting, gets them all."""
        setting = self.setting(call.workers, call)
        large = sum(sizes.values()) / (3 * call.workers.count) if heavy else 0
        for key, size in sizes.items():
            if size >= large:
                act(key, setting)
        if small := sorted((key for key, size in sizes.items() if size < large), key=lambda key: -sizes[key]):
            alone = setting._replace(workers=call.workers.alone())
            call.workers.each(lambda key: act(key, alone), small)

    def _recount(self, call: Call) -> None:
        if not self._must_recount:
            self.totals = self.totals.plus(Totals.of(self.store, self._pending, len(self.labels)))
            return
        held = self.store.held()
        self.totals, self._must_recount = Totals.of(self.store, held, len(self.labels)), False
        if call.formulation.task == "classification" and not self.totals.by_class.all():
            self._relabel(self.labels[np.unique(self.store.label[held])], call.undo)

    def _relabel(self, labels: np.ndarray, undo: Undo) -> None:
        """Change the list of labels, which may gain any and lose only those that no row has."""
        undo.attributes(self)
        stays, numbers = np.isin(self.labels, labels), labels.searchsorted(self.labels)

        def carried(by_class: np.ndarray) -> np.ndarray:
            values = np.zeros(len(labels))
            values[numbers[stays]] = by_class[stays]
            return values

        held = self.store.held()
        self.store.set("label", held, numbers[self.store.label[held]], undo)
        self.labels, self.costs = labels, carried(self.costs)
        self.totals = self.totals._replace(by_class=carried(self.totals.by_class))
        self.classes = [int(numbers[number]) for number in self.classes if stays[number]]
        self.problems = {
            tuple(numbers[list(key)].tolist()): each for key, each in self.problems.items() if stays[list(key)].all()
        }

    def _choose_kernel(self, call: Call) -> Kernel:
        width, gamma = self.store.features.rows.width, call.gamma
        if gamma == "auto":
            gamma = 1 / width
        elif gamma == "scale":
            gamma = 1 / (width * self.totals.variance) if self.totals.variance > 1e-290 else 1.0
            if self.gamma_rule == "scale" and 1 / _GAMMA_DRIFT <= self.kernel.gamma / gamma <= _GAMMA_DRIFT:
                gamma = self.kernel.gamma
        kernel = Kernel(call.kernel, float(gamma), call.coef0, call.degree, call.formulation.task != "one-class")
        return self.kernel if kernel == self.kernel else kernel

    def _compact(self, call: Call) -> None:
        numbering, setting = self.store.numbering(), self.setting(call.workers, call)
        self.store = self.store.compact()
        for problem in self.problems.values():
            problem.renumber(numbering, setting)


def _gather(by_class: dict[int, np.ndarray], key: Key) -> np.ndarray:
    parts = [by_class[number] for number in key if number in by_class]
    return parts[0] if len(parts) == 1 else np.concatenate([_NONE, *parts])


def _require_below(numbers: np.ndarray, limit: int) -> None:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < limit:
        raise ValueError("a row or class number is out of range")
