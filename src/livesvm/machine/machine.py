"""Keeps a set of dual problems equal to what a fresh fit on the stored rows would set up, and solves them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.kernels.callable_matrix import snapshot
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.kernel import CALLABLE, Kernel
from livesvm.kernels.precision import Precision
from livesvm.machine.call import Call
from livesvm.machine.changes import Changes, RowSource, bring_up_to_date, gather
from livesvm.machine.formulations import Key, Terms
from livesvm.machine.problems import WORTH_THREADS, Problems, for_each
from livesvm.solver.context import SolveContext
from livesvm.store import Batch, Store
from livesvm.store.features import Features
from livesvm.store.layouts import features_of
from livesvm.store.totals import Ledger, Totals

# One-class rows on the boundary are inliers. Rounding must not decide that, so the intercept leans to their side.
LEAN = 0.25  # of tol
_NONE = np.empty(0, np.int64)


class JointExpansion(NamedTuple):
    """All the problems' expansions as one, kept between calls with what it was made from."""

    supports: list[Any]  # it stands while the problems have these very objects
    groups: list[Group]
    precision: Precision
    gamma: float
    expansion: Expansion


class Machine:
    """The methods that change rows leave the problems unsolved. `settle` then brings each to its optimum."""

    def __init__(self, store: Store, labels: np.ndarray) -> None:
        self.store = store
        self.ledger = Ledger.empty(labels)
        self.classes: list[int] = []  # those that take part
        self.costs = np.zeros(len(labels))
        self.problems = Problems({}, {})
        self.kernel = Kernel("rbf", 1.0, 0.0, 3, True)
        self.tol = np.inf
        self.policy: str | None = None  # the name of the retention policy, and what it asked to remember
        self.memory: dict[str, Any] = {}
        self.pending = _NONE  # slots that will join their problems at the next `settle`
        self.joint_expansion: JointExpansion | None = None
        self._departed: frozenset[int] = frozenset()  # classes that have lost rows since the last `settle`
        self._must_recount = self._must_rebound = self._must_restart = False

    @property
    def effective_gamma(self) -> float:
        """As the problems know it: 0 for a kernel that has none."""
        return self.context(Workers(1)).matrix.gamma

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
        if self.store.seen == 0:  # a policy may look at the kernel before the first `settle`
            self.kernel = self._choose_kernel(self.ledger.totals, call)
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
        if self.policy is not None and not still_counted:
            self._forget_arrivals(slots)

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

    def reencode(self, X: Any, targets: np.ndarray, call: Call) -> None:
        """Give every held row new values. Discarded rows are taken to be spread like them."""
        call.undo.attributes(self)
        self._compact(call, (features_of(X, callable(call.kernel)), targets))
        held, discarded = self._totals_of(self.store.held()), self.ledger.discarded
        discarded = discarded._replace(mean=held.mean, spread=held.variance * discarded.weight, largest_norm=0.0)
        self.ledger, self._must_restart = self.ledger._replace(held=held, discarded=discarded), True

    def settle(self, call: Call) -> None:
        call.undo.attributes(self)
        self._recount(call)
        labels, formulation = self.ledger.labels, call.formulation
        totals = self.ledger.totals
        kernel = self._choose_kernel(totals, call)
        costs = formulation.costs(labels, totals)
        changes = Changes(
            must_restart=self._must_restart or not kernel.is_same_but_for_gamma(self.kernel) or call.tol < self.tol,
            repriced=set(((costs != self.costs) | self._must_rebound).nonzero()[0].tolist()),
            departed=self._departed,
            arrived=self.by_class(self._learners(self.pending)),
        )
        is_heavy = len(self.pending) >= WORTH_THREADS or changes.must_restart or bool(changes.repriced)
        self.kernel = kernel
        self.costs = costs
        self.tol = call.tol
        self.pending = _NONE
        self._departed = frozenset()
        self._must_rebound = self._must_restart = False

        classes = formulation.classes(labels, self.ledger.held, costs).nonzero()[0].tolist()
        if classes != self.classes or len(self.problems.calibrations) != call.probability * len(self.problems):
            self.classes = classes
            self.problems = self.problems.for_keys(formulation.keys(classes), call.probability)
        self._solve_problems(changes, is_heavy, call)
        if self.store.is_wasteful():
            self._compact(call)

    def context(self, workers: Workers, call: Call | None = None) -> SolveContext:
        """What the problems need to know. With no call, it serves only to evaluate them."""
        matrix = self.store.features.matrix(self.kernel, self.store.norm, self.ledger.held.largest_norm)
        tol = self.tol if self.kernel.zero_sum else (1 - LEAN) * self.tol
        if call is None:
            return SolveContext(matrix, tol, 0, 0, workers, Undo(), lambda gap: None)
        cache_bytes = call.cache_bytes / max(self.problems.count_with_folds, 1)
        return SolveContext(matrix, tol, call.most_steps, cache_bytes, workers, call.undo, call.report)

    def by_class(self, slots: np.ndarray) -> dict[int, np.ndarray]:
        labels = self.store.label[slots]
        if len(slots) <= 1:
            return dict.fromkeys(labels.tolist(), slots)
        return {number: slots[labels == number] for number in np.bincount(labels).nonzero()[0].tolist()}

    def terms(self, key: Key, slots: np.ndarray, call: Call) -> Terms:
        label, store = self.store.label[slots], self.store
        return call.formulation.terms(key, label, store.target[slots], self.costs[label] * store.weight[slots])

    def state(self) -> dict[str, Any]:
        store = self.store
        return {
            "classes": self.classes,
            "costs": self.costs,
            "tol": self.tol,
            "policy": self.policy,
            "memory": self.memory,
            "store": store.state(),
            "ledger": self.ledger.state(),
            "problems": self.problems.state(store.numbering(), self.effective_gamma, store.count < store.seen),
            "kernel": self.kernel.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Machine":
        """Pickles of 0.1 call this by name, with no migration, so it must go on reading the state of format 1."""
        machine = cls(Store.from_state(state["store"]), _NONE)
        machine.classes = state["classes"]
        machine.costs = state["costs"]
        machine.tol = state["tol"]
        machine.policy = state["policy"]
        machine.memory = state["memory"]
        machine.ledger = Ledger.from_state(state["ledger"])
        machine.kernel = Kernel.from_state(state["kernel"])
        # Compiled code trusts these numbers.
        _require_below(machine.store.label[: machine.store.size], len(machine.ledger.labels))
        for saved in state["problems"].values():
            _require_below(saved["rows"], machine.store.size)
        machine.problems = Problems.from_state(state["problems"], machine.effective_gamma)
        return machine

    def _solve_problems(self, changes: Changes, is_heavy: bool, call: Call) -> None:
        context = self.context(call.workers, call)
        problems = self.problems
        changed = changes.classes
        constraints = {}
        for key in problems:
            wanted = call.formulation.constraints(key, self.ledger)
            if changes.must_restart or not changed.isdisjoint(key) or not problems.is_solved(key, wanted, context):
                constraints[key] = wanted
        discarded = self.ledger.discarded.by_class
        everyone = cache(lambda: self.by_class(self._learners(self.store.held())))

        def update(key: Key, context: SolveContext) -> None:
            rows = RowSource(lambda: gather(everyone(), key), lambda slots: self.terms(key, slots, call))
            bring_up_to_date(problems[key], key, changes, rows, constraints[key], context)
            calibration = problems.calibrations.get(key)
            if calibration and calibration.update(problems[key], key, changes, rows, self.store, context):
                calibration.fit(key, self.store, discarded)
            call.solved += 1

        call.solved = 0
        call.to_solve = len(constraints)
        arriving = {number: len(slots) for number, slots in changes.arrived.items()}
        sizes = {key: problems[key].size + sum(arriving.get(number, 0) for number in key) for key in constraints}
        for_each(update, sizes, is_heavy, context)

    def _learners(self, slots: np.ndarray) -> np.ndarray:
        store = self.store
        return slots[store.alive[slots] & ~store.waiting[slots] & (store.weight[slots] > 0)]

    def _totals_of(self, slots: np.ndarray) -> Totals:
        return Totals.of(self.store, slots, len(self.ledger.labels))

    def _withdraw(self, slots: np.ndarray, call: Call, at_once: bool = True) -> None:
        """Take rows out of their problems: at once if their features are about to change."""
        call.undo.attributes(self)
        leaving = self.by_class(slots)
        self.problems.withdraw(leaving, at_once, self.context(call.workers, call))
        self._departed |= leaving.keys()
        self._must_recount = True

    def _recount(self, call: Call) -> None:
        if not self._must_recount:
            self.ledger = self.ledger._replace(held=self.ledger.held.plus(self._totals_of(self.pending)))
            return
        held = self.store.held()
        totals = self._totals_of(held)
        if totals.largest_norm < self.ledger.held.largest_norm:  # an outlier must leave while precision allows for it
            context = self.context(call.workers, call)
            for problem in self.problems.with_folds(self.problems):
                problem.dismiss(context)
        self.ledger, self._must_recount = self.ledger._replace(held=totals), False
        if call.formulation.has_labels and not self.ledger.held.by_class.all():
            labels = self.ledger.labels[np.bincount(self.store.label[held]).nonzero()[0]]
            # Text is cut to its own width, which would otherwise be that of a forgotten label.
            self._relabel(np.array(labels.tolist(), str) if labels.dtype.kind == "U" else labels, call.undo)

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
        self._departed = frozenset(int(numbers[number]) for number in self._departed if stays[number])
        keys = {key: tuple(numbers[list(key)].tolist()) for key in self.problems if stays[list(key)].all()}
        self.problems = self.problems.renamed(keys)

    def _choose_kernel(self, totals: Totals, call: Call) -> Kernel:
        width, gamma = self.store.features.width, call.gamma
        if isinstance(gamma, str):
            gamma = 1 / width if gamma == "auto" else totals.scale_gamma(width)
        name, function = (
            (call.kernel, None)
            if isinstance(call.kernel, str)
            else (CALLABLE, snapshot(call.kernel, self.kernel.function))
        )
        kernel = Kernel(name, float(gamma), call.coef0, call.degree, call.formulation.task != "one-class", function)
        return self.kernel if kernel == self.kernel else kernel

    def _compact(self, call: Call, values: tuple[Features, np.ndarray] | None = None) -> None:
        numbering = self.store.numbering()
        self.store = self.store.compact(values)
        for problem in self.problems.with_folds(self.problems):
            problem.renumber(numbering, call.undo)

    def _forget_arrivals(self, slots: np.ndarray) -> None:
        """If the newest row of a class has gone, the newest that is held stands in for it."""
        store = self.store
        latest = self.ledger.latest
        was_newest = latest[store.label[slots]] == store.arrival[slots] + 1
        if was_newest.any():
            latest = latest.copy()
            latest[store.label[slots[was_newest]]] = 0
            held = store.held()
            np.maximum.at(latest, store.label[held], store.arrival[held] + 1.0)
            self.ledger = self.ledger._replace(latest=latest)


def _require_below(numbers: np.ndarray, limit: int) -> None:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < limit:
        raise ValueError("a row or class number is out of range")
