"""Keeps a set of dual problems equal to what a fresh fit on the stored rows would set up, and solves them."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.kernel import CALLABLE, Kernel
from livesvm.kernels.precision import Precision
from livesvm.machine.calibration import FOLDS, Calibration
from livesvm.machine.call import Call
from livesvm.machine.changes import Changes, RowSource, bring_up_to_date, gather
from livesvm.machine.formulations import Key, Terms
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.problem import Problem
from livesvm.store import Batch, Store
from livesvm.store.features import Features
from livesvm.store.layouts import features_of
from livesvm.store.totals import Ledger, Totals

# One-class rows on the boundary are inliers. Rounding must not decide that, so the intercept leans to their side.
LEAN = 0.25  # of tol
_WORTH_THREADS = 200  # rows changed, before class pairs are solved side by side
_RUNAWAY = 1e20  # a coefficient on its way to the bound that stands for C = ∞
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
        self.problems: dict[Key, Problem] = {}
        self.calibrations: dict[Key, Calibration] = {}  # for every problem, or for none
        self.kernel = Kernel("rbf", 1.0, 0.0, 3, True)
        self.tol = np.inf
        self.policy: str | None = None  # the name of the retention policy, and what it asked to remember
        self.memory: dict[str, Any] = {}
        self.pending = _NONE  # slots that will join their problems at the next `settle`
        self.joint_expansion: JointExpansion | None = None
        self._departed: frozenset[int] = frozenset()  # classes that have lost rows since the last `settle`
        self._must_recount = self._must_rebound = self._must_restart = False

    @property
    def gap(self) -> float:
        """When the problems were last solved. One that gamma has since left behind is still within tol."""
        return max((problem.gap for problem in self.problems.values()), default=0.0)

    @property
    def present_gap(self) -> float:
        gamma = self._effective_gamma
        return max((problem.gap_at(gamma) for problem in self.problems.values()), default=0.0)

    @property
    def objective(self) -> float:
        gamma = self._effective_gamma
        return sum((problem.objective_at(gamma) for problem in self.problems.values()), 0.0)

    def has_hard_margin(self, tol: float) -> bool:
        """Whether every problem is solved, with no coefficient so large that rounding hides the errors."""
        largest = max((np.abs(each.support()[1]).max(initial=0.0) for each in self.problems.values()), default=0.0)
        return self.gap <= tol and largest < _RUNAWAY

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
        is_heavy = len(self.pending) >= _WORTH_THREADS or changes.must_restart or bool(changes.repriced)
        self.kernel = kernel
        self.costs = costs
        self.tol = call.tol
        self.pending = _NONE
        self._departed = frozenset()
        self._must_rebound = self._must_restart = False

        classes = formulation.classes(labels, self.ledger.held, costs).nonzero()[0].tolist()
        if classes != self.classes:
            self.classes = classes
            self.problems = {key: self.problems.get(key) or Problem() for key in formulation.keys(classes)}
            self.calibrations = {key: each for key, each in self.calibrations.items() if key in self.problems}
        if call.probability != bool(self.calibrations) or len(self.calibrations) != len(self.problems):
            keys = self.problems if call.probability else ()
            self.calibrations = {key: self.calibrations.get(key) or Calibration() for key in keys}
        self._solve_problems(changes, is_heavy, call)
        if self.store.is_wasteful():
            self._compact(call)

    def context(self, workers: Workers, call: Call | None = None) -> SolveContext:
        """What the problems need to know. With no call, it serves only to evaluate them."""
        matrix = self.store.features.matrix(self.kernel, self.store.norm, self.ledger.held.largest_norm)
        tol = self.tol if self.kernel.zero_sum else (1 - LEAN) * self.tol
        if call is None:
            return SolveContext(matrix, tol, 0, 0, workers, Undo(), lambda gap: None)
        cache_bytes = call.cache_bytes / max(len(self.problems) + FOLDS * len(self.calibrations), 1)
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
        numbering = self.store.numbering()
        gamma = self._effective_gamma
        problems = {key: problem.state(numbering, gamma) for key, problem in self.problems.items()}
        for key, problem in problems.items():
            if self.store.count < self.store.seen:
                problem["steps"] = 0  # the work of taking a row out tells something of it
            if key in self.calibrations:
                problem["sigmoid"] = self.calibrations[key].sigmoid
        return {
            "classes": self.classes,
            "costs": self.costs,
            "tol": self.tol,
            "policy": self.policy,
            "memory": self.memory,
            "store": self.store.state(),
            "ledger": self.ledger.state(),
            "problems": problems,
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
        gamma = machine._effective_gamma
        for key, saved in state["problems"].items():
            _require_below(saved["rows"], machine.store.size)
            machine.problems[key] = Problem.from_state(saved, gamma)
            if "sigmoid" in saved:
                machine.calibrations[key] = Calibration(saved["sigmoid"])
        return machine

    @property
    def _effective_gamma(self) -> float:
        return self.context(Workers(1)).matrix.gamma

    def _solve_problems(self, changes: Changes, is_heavy: bool, call: Call) -> None:
        context = self.context(call.workers, call)
        tol, gamma = context.tol, context.matrix.gamma
        changed = changes.classes
        constraints = {}
        for key, problem in self.problems.items():
            wanted = call.formulation.constraints(key, self.ledger)
            is_untouched = problem.size and not changes.must_restart and changed.isdisjoint(key)
            if not (
                is_untouched and problem.is_solved(wanted, tol, gamma) and self._is_calibrated(key, wanted, context)
            ):
                constraints[key] = wanted
        discarded = self.ledger.discarded.by_class
        everyone = cache(lambda: self.by_class(self._learners(self.store.held())))

        def update(key: Key, context: SolveContext) -> None:
            rows = RowSource(lambda: gather(everyone(), key), lambda slots: self.terms(key, slots, call))
            bring_up_to_date(self.problems[key], key, changes, rows, constraints[key], context)
            if key in self.calibrations:
                self.calibrations[key].update(key, changes, rows, constraints[key], self.store, discarded, context)
            call.solved += 1

        call.solved = 0
        call.to_solve = len(constraints)
        sizes = {
            key: self.problems[key].size + sum(len(changes.arrived.get(at, ())) for at in key) for key in constraints
        }
        self._each_problem(update, sizes, is_heavy, context)

    def _is_calibrated(self, key: Key, constraints: Constraints, context: SolveContext) -> bool:
        return key not in self.calibrations or self.calibrations[key].is_current(constraints, context)

    def _with_folds(self, key: Key) -> list[Problem]:
        return [self.problems[key], *(self.calibrations[key].folds if key in self.calibrations else ())]

    def _learners(self, slots: np.ndarray) -> np.ndarray:
        store = self.store
        return slots[store.alive[slots] & ~store.waiting[slots] & (store.weight[slots] > 0)]

    def _totals_of(self, slots: np.ndarray) -> Totals:
        return Totals.of(self.store, slots, len(self.ledger.labels))

    def _withdraw(self, slots: np.ndarray, call: Call, at_once: bool = True) -> None:
        """Take rows out of their problems: at once if their features are about to change."""

        def remove(key: Key, context: SolveContext) -> None:
            for problem in self._with_folds(key):
                problem.retire(gather(leaving, key), context)
                if at_once:
                    problem.dismiss(context)

        call.undo.attributes(self)
        leaving = self.by_class(slots)
        sizes = {key: problem.size for key, problem in self.problems.items() if not leaving.keys().isdisjoint(key)}
        self._each_problem(remove, sizes, len(slots) >= _WORTH_THREADS, self.context(call.workers, call))
        self._departed |= leaving.keys()
        self._must_recount = True

    def _each_problem(
        self, act: Callable[[Key, SolveContext], None], sizes: dict[Key, int], is_heavy: bool, context: SolveContext
    ) -> None:
        """Small problems get a thread each. A large one, which would keep the others waiting, gets them all."""
        workers = context.workers
        large = sum(sizes.values()) / (3 * workers.count) if is_heavy else 0
        for key, size in sizes.items():
            if size >= large:
                act(key, context)
        if small := sorted((key for key, size in sizes.items() if size < large), key=lambda key: -sizes[key]):
            workers.each_alone(lambda key, alone: act(key, context._replace(workers=alone)), small)

    def _recount(self, call: Call) -> None:
        if not self._must_recount:
            self.ledger = self.ledger._replace(held=self.ledger.held.plus(self._totals_of(self.pending)))
            return
        held = self.store.held()
        totals = self._totals_of(held)
        if totals.largest_norm < self.ledger.held.largest_norm:  # an outlier must leave while precision allows for it
            context = self.context(call.workers, call)
            for key in self.problems:
                for problem in self._with_folds(key):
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
        self.problems = {new: self.problems[old] for old, new in keys.items()}
        self.calibrations = {new: self.calibrations[old] for old, new in keys.items() if old in self.calibrations}

    def _choose_kernel(self, totals: Totals, call: Call) -> Kernel:
        width, gamma = self.store.features.width, call.gamma
        if isinstance(gamma, str):
            gamma = 1 / width if gamma == "auto" else totals.scale_gamma(width)
        name, function = (call.kernel, None) if isinstance(call.kernel, str) else (CALLABLE, call.kernel)
        kernel = Kernel(name, float(gamma), call.coef0, call.degree, call.formulation.task != "one-class", function)
        return self.kernel if kernel == self.kernel else kernel

    def _compact(self, call: Call, values: tuple[Features, np.ndarray] | None = None) -> None:
        numbering = self.store.numbering()
        self.store = self.store.compact(values)
        for key in self.problems:
            for problem in self._with_folds(key):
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
