"""Keeps a set of dual problems equal to what a fresh fit on the stored rows would set up, and solves them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.kernels.kernel import Expansion, Kernel
from livesvm.kernels.rows import Matrix
from livesvm.machine.call import Call
from livesvm.machine.formulations import Key, Terms
from livesvm.solver.problem import Problem, Setting
from livesvm.store import Batch, Store
from livesvm.store.totals import Ledger, Totals

# One-class rows on the boundary are inliers. Rounding must not decide that, so the intercept leans to their side.
LEAN = 0.25  # of tol
_GAMMA_DRIFT = 1.25
_WORTH_THREADS = 200  # rows changed, before class pairs are solved side by side
_NONE = np.empty(0, np.int64)


class Machine:
    """The methods that change rows leave the problems unsolved. `settle` then brings each to its optimum."""

    def __init__(self, store: Store, labels: np.ndarray) -> None:
        self.store = store
        self.ledger = Ledger.empty(labels)
        self.classes: list[int] = []  # those that take part
        self.costs = np.zeros(len(labels))
        self.problems: dict[Key, Problem] = {}
        self.kernel = Kernel("rbf", 1.0, 0.0, 3, True)
        self.gamma_rule: float | str | None = None
        self.tol = np.inf
        self.policy: str | None = None  # the name of the retention policy, and what it asked to remember
        self.memory: dict[str, Any] = {}
        self.pending = _NONE  # slots that will join their problems at the next `settle`
        self.joint_expansion: tuple[list[Any], Expansion] | None = None  # valid while the supports are these very ones
        self._must_recount = self._must_rebound = self._must_restart = False

    @property
    def gap(self) -> float:
        return max((problem.gap for problem in self.problems.values()), default=0.0)

    def number_labels(self, y: np.ndarray, undo: Undo) -> np.ndarray:
        """The class number of each label. New labels are taken in."""
        labels = self.ledger.labels
        if len(labels) and (labels.take(numbers := labels.searchsorted(y), mode="clip") == y).all():
            return numbers
        self._relabel(np.union1d(labels, np.unique(y)) if len(labels) else np.unique(y), undo)
        return self.ledger.labels.searchsorted(y)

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
        self.pending = slots
        return slots

    def drop(self, slots: np.ndarray, call: Call, still_counted: bool = False) -> None:
        """Remove rows: as if never seen, or only because the margin does not need them."""
        self._withdraw(slots, call, at_once=False)
        if still_counted:
            self.ledger = self.ledger._replace(discarded=self.ledger.discarded.plus(self._totals_of(slots)))
        self.store.remove(slots, call.undo)

    def merge(self, slots: np.ndarray, groups: np.ndarray, call: Call) -> None:
        self._withdraw(slots, call)
        self.pending = np.union1d(self.pending, self.store.merge(slots, groups, call.undo))

    def hold_back(self, slots: np.ndarray, waiting: np.ndarray | bool, call: Call) -> None:
        """Say which of these rows, none of them learned yet, are to wait. The others join."""
        call.undo.attributes(self)
        self.store.set("waiting", slots, waiting, call.undo)
        self.pending, self._must_recount = np.union1d(self.pending, slots), True

    def reweigh(self, slots: np.ndarray, factors: np.ndarray, call: Call) -> None:
        call.undo.attributes(self)
        self.store.set_factors(slots, factors, call.undo)
        self._must_recount = self._must_rebound = True

    def classify(self, slots: np.ndarray, labels: np.ndarray, call: Call) -> None:
        """Give labels to rows that are in no problem."""
        self.store.set("label", slots, self.number_labels(labels, call.undo), call.undo)
        if slots is not self.pending:
            self.hold_back(slots, False, call)

    def reencode(self, X: Matrix, targets: np.ndarray, call: Call) -> None:
        """Give every held row new values. Discarded rows are taken to be spread like them."""
        call.undo.attributes(self)
        self._compact(call, (X, targets))
        held, discarded = self._totals_of(self.store.held()), self.ledger.discarded
        discarded = discarded._replace(mean=held.mean, spread=held.variance * discarded.weight, largest_norm=0.0)
        self.ledger, self._must_restart = self.ledger._replace(held=held, discarded=discarded), True

    def settle(self, call: Call) -> None:
        call.undo.attributes(self)
        self._recount(call)
        labels, totals, formulation = self.ledger.labels, self.ledger.totals, call.formulation
        kernel, costs = self._choose_kernel(totals, call), formulation.costs(labels, totals)
        restart = self._must_restart or kernel != self.kernel or call.tol < self.tol
        repriced = set(((costs != self.costs) | self._must_rebound).nonzero()[0].tolist())
        arrived, heavy = self.by_class(self._learners(self.pending)), len(self.pending) >= _WORTH_THREADS
        self.kernel, self.costs, self.gamma_rule, self.tol = kernel, costs, call.gamma, call.tol
        self.pending, self._must_rebound, self._must_restart = _NONE, False, False

        classes = formulation.classes(labels, self.ledger.held, costs).nonzero()[0].tolist()
        if classes != self.classes:
            self.classes = classes
            self.problems = {key: self.problems.get(key) or Problem() for key in formulation.keys(classes)}

        changed, everyone = repriced | arrived.keys(), None
        epsilon, total = formulation.epsilon, formulation.total(totals)
        joining: dict[Key, np.ndarray] = {}
        for key, problem in self.problems.items():
            if problem.size == 0:
                everyone = everyone or self.by_class(self._learners(self.store.held()))
                joining[key] = gather(everyone, key)
            elif restart or not changed.isdisjoint(key) or not problem.is_solved(epsilon, total, self._problem_tol):
                joining[key] = gather(arrived, key)

        def update(key: Key, setting: Setting) -> None:
            problem, rebound = self.problems[key], not repriced.isdisjoint(key)
            if restart or rebound:
                problem.dismiss(setting)
            if problem.size and restart:
                problem.restart(self.terms(key, problem.slots, call)[0], setting)
            if problem.size and rebound:
                problem.set_bounds(*self.terms(key, problem.slots, call)[1:], setting)
            if len(joining[key]):
                problem.add(joining[key], *self.terms(key, joining[key], call), setting)
            problem.solve(epsilon, total, setting)
            call.solved += 1

        call.solved, call.to_solve = 0, len(joining)
        sizes = {key: self.problems[key].size + len(slots) for key, slots in joining.items()}
        self._each_problem(update, sizes, heavy or restart or bool(repriced), call)
        if self.store.is_wasteful():
            self._compact(call)

    def setting(self, workers: Workers, call: Call | None = None) -> Setting:
        """What the problems need to know. With no call, it serves only to evaluate them."""
        magnitude = self.kernel.magnitude(self.ledger.held.largest_norm)
        rows = self.kernel, self.store.features.rows, self.store.norm, magnitude, self._problem_tol
        if call is None:
            return Setting(*rows, 0, 0, workers, Undo(), lambda gap: None)
        cache_bytes = call.cache_bytes / max(len(self.problems), 1)
        return Setting(*rows, call.most_steps, cache_bytes, workers, call.undo, call.report)

    def by_class(self, slots: np.ndarray) -> dict[int, np.ndarray]:
        labels = self.store.label[slots]
        if len(slots) <= 1:
            return dict.fromkeys(labels.tolist(), slots)
        return {number: slots[labels == number] for number in np.bincount(labels).nonzero()[0].tolist()}

    def terms(self, key: Key, slots: np.ndarray, call: Call) -> Terms:
        label, store = self.store.label[slots], self.store
        return call.formulation.terms(key, label, store.target[slots], self.costs[label] * store.weight[slots])

    def state(self) -> dict[str, Any]:
        numbering = self.store.numbering()
        return {
            "classes": self.classes,
            "costs": self.costs,
            "gamma_rule": self.gamma_rule,
            "tol": self.tol,
            "policy": self.policy,
            "memory": self.memory,
            "store": self.store.state(),
            "ledger": self.ledger.state(),
            "problems": {key: {"rows": numbering[each.slots]} | each.state() for key, each in self.problems.items()},
            "kernel": self.kernel.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Machine":
        """Pickles call this by name, with no migration, so it must go on reading the state of format 1."""
        machine = cls(Store.from_state(state["store"]), _NONE)
        machine.classes = state["classes"]
        machine.costs = state["costs"]
        machine.gamma_rule = state["gamma_rule"]
        machine.tol = state["tol"]
        machine.policy = state["policy"]
        machine.memory = state["memory"]
        machine.ledger = Ledger.from_state(state["ledger"])
        machine.kernel = Kernel.from_state(state["kernel"])
        # Compiled code trusts these numbers.
        _require_below(machine.store.label[: machine.store.size], len(machine.ledger.labels))
        for key, saved in state["problems"].items():
            _require_below(saved["rows"], machine.store.size)
            machine.problems[key] = Problem.from_state(saved["rows"], saved)
        return machine

    def __reduce__(self) -> tuple[Any, ...]:
        return Machine.from_state, (self.state(),)

    @property
    def _problem_tol(self) -> float:
        return self.tol if self.kernel.zero_sum else (1 - LEAN) * self.tol

    def _learners(self, slots: np.ndarray) -> np.ndarray:
        store = self.store
        return slots[store.alive[slots] & ~store.waiting[slots] & (store.weight[slots] > 0)]

    def _totals_of(self, slots: np.ndarray) -> Totals:
        return Totals.of(self.store, slots, len(self.ledger.labels))

    def _withdraw(self, slots: np.ndarray, call: Call, at_once: bool = True) -> None:
        """Take rows out of their problems: at once if their features are about to change."""

        def remove(key: Key, setting: Setting) -> None:
            self.problems[key].retire(gather(leaving, key), setting)
            if at_once:
                self.problems[key].dismiss(setting)

        call.undo.attributes(self)
        leaving = self.by_class(slots)
        sizes = {key: problem.size for key, problem in self.problems.items() if not leaving.keys().isdisjoint(key)}
        self._each_problem(remove, sizes, len(slots) >= _WORTH_THREADS, call)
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
            call.workers.each_alone(lambda key, alone: act(key, setting._replace(workers=alone)), small)

    def _recount(self, call: Call) -> None:
        if not self._must_recount:
            self.ledger = self.ledger._replace(held=self.ledger.held.plus(self._totals_of(self.pending)))
            return
        held = self.store.held()
        totals = self._totals_of(held)
        if totals.largest_norm < self.ledger.held.largest_norm:  # an outlier must leave while precision allows for it
            setting = self.setting(call.workers, call)
            for problem in self.problems.values():
                problem.dismiss(setting)
        self.ledger, self._must_recount = self.ledger._replace(held=totals), False
        if call.formulation.has_labels and not self.ledger.held.by_class.all():
            self._relabel(self.ledger.labels[np.bincount(self.store.label[held]).nonzero()[0]], call.undo)

    def _relabel(self, labels: np.ndarray, undo: Undo) -> None:
        """Change the list of labels, which may gain any and lose only those that no row has."""
        undo.attributes(self)
        old = self.ledger
        if len(old.labels) == 0:
            self.ledger, self.costs = Ledger.empty(labels), np.zeros(len(labels))
            return
        stays, numbers, held = np.isin(old.labels, labels), labels.searchsorted(old.labels), self.store.held()
        self.store.set("label", held, numbers[self.store.label[held]], undo)
        self.ledger, self.costs = old.relabelled(labels), old.carry(self.costs, labels)
        self.classes = [int(numbers[number]) for number in self.classes if stays[number]]
        self.problems = {
            tuple(numbers[list(key)].tolist()): each for key, each in self.problems.items() if stays[list(key)].all()
        }

    def _choose_kernel(self, totals: Totals, call: Call) -> Kernel:
        width, gamma = self.store.features.rows.width, call.gamma
        if gamma == "auto":
            gamma = 1 / width
        elif gamma == "scale":
            gamma = totals.scale_gamma(width)
            if self.gamma_rule == "scale" and 1 / _GAMMA_DRIFT <= self.kernel.gamma / gamma <= _GAMMA_DRIFT:
                gamma = self.kernel.gamma
        kernel = Kernel(call.kernel, float(gamma), call.coef0, call.degree, call.formulation.task != "one-class")
        return self.kernel if kernel == self.kernel else kernel

    def _compact(self, call: Call, values: tuple[Matrix, np.ndarray] | None = None) -> None:
        numbering, setting = self.store.numbering(), self.setting(call.workers, call)
        self.store = self.store.compact(values)
        for problem in self.problems.values():
            problem.renumber(numbering, setting)


def gather(by_class: dict[int, np.ndarray], key: Key) -> np.ndarray:
    """The slots of the classes in `key`, in order of arrival: with signs mixed, sums stay small and round less."""
    parts = [by_class[number] for number in key if number in by_class]
    return parts[0] if len(parts) == 1 else np.sort(np.concatenate([_NONE, *parts]), kind="stable")


def _require_below(numbers: np.ndarray, limit: int) -> None:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < limit:
        raise ValueError("a row or class number is out of range")
