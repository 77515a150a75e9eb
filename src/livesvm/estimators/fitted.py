"""What any fitted estimator tells of its rows and its solution, and how it is saved."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from livesvm.kernels.kernel import CALLABLE, PRECOMPUTED, Kernel
from livesvm.kernels.rows import Matrix
from livesvm.machine.machine import Machine
from livesvm.machine.retain import Update
from livesvm.modelfile import Saveable
from livesvm.persist import FORMAT
from livesvm.persist.container import SavedModel
from livesvm.persist.migrations import migrate
from livesvm.store.ids import checked_ids

KernelParameter = str | Callable[[Any, Any], Any]


class FittedModel(Saveable):
    kernel: KernelParameter
    n_features_in_: int
    _private_state: tuple[str, ...] = ("_machine", "_update", "_derived")  # what `_restore` makes
    _machine: Machine
    _update: Update
    _derived: dict[str, Any]  # worked out on request, and emptied by every change

    @property
    def ids_(self) -> np.ndarray:
        """The ids of the rows held, oldest first."""
        store = self._fitted().store
        return store.ids(store.held())

    @property
    def weights_(self) -> np.ndarray:
        """The weights of the rows held, after any decay or merging."""
        store = self._fitted().store
        return store.weight[store.held()]

    @property
    def last_update_(self) -> Update:
        """How many rows the latest change to them admitted, dropped (or forgot) and merged away."""
        self._fitted()
        return self._update

    def count_support(self) -> int:
        """How many rows are support vectors."""
        slots = [problem.support()[0] for problem in self._fitted().problems.values()]
        return len(slots[0]) if len(slots) == 1 else len(np.unique(np.concatenate([[], *slots])))

    def holds(self, ids: Any) -> np.ndarray:
        """For each id, whether its row is held as it was given: not dropped, and not merged."""
        return self._fitted().store.find(checked_ids(ids), refuse_merged=False) >= 0

    def has_merged(self, ids: Any) -> np.ndarray:
        """For each of the ids that were given to rows, whether its row has been merged with others."""
        return np.array([each in self._fitted().store.merged_ids for each in checked_ids(ids)], bool)

    def held_rows(self) -> tuple[Matrix, np.ndarray]:
        """A copy of the rows held and their targets, oldest first."""
        machine = self._fitted()
        held = machine.store.held()
        return machine.store.features.take(held), self._targets_of(held)

    @property
    def kernel_(self) -> Kernel:
        """The kernel in force: its `name`, `gamma`, `coef0` and `degree`."""
        return self._fitted().kernel

    @property
    def gamma_(self) -> float:
        return self._fitted().kernel.gamma

    @property
    def _gamma(self) -> float:
        """scikit-learn has no public name for `gamma_`, so its users read this one."""
        return self.gamma_

    @property
    def kkt_gap_(self) -> float:
        """The largest violation of the optimality conditions. It is within `tol` unless a warning said otherwise."""
        machine = self._fitted()
        gamma = machine.effective_gamma
        return max((problem.gap_at(gamma) for problem in machine.problems.values()), default=0.0)

    @property
    def n_iter_(self) -> Any:
        """Solver steps in the latest call."""
        return sum(problem.steps for problem in self._fitted().problems.values())

    @property
    def fit_status_(self) -> int:
        return int(self._fitted().problems.gap > self._machine.tol)

    @property
    def shape_fit_(self) -> tuple[int, int]:
        return self._fitted().store.count, self.n_features_in_

    def __sklearn_is_fitted__(self) -> bool:
        return "_machine" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Parameters, numbers and arrays, and none of our classes, so that skops can write and audit it too."""
        state = {name: value for name, value in super().__getstate__().items() if name not in self._private_state}
        if not self.__sklearn_is_fitted__():
            return state
        tree = self._state()
        machine = tree["machine"]
        # skops has no way to write a tuple as a key.
        tree |= {"machine": machine | {"problems": list(machine["problems"].items())}}
        return state | {"_tree": tree, "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles of 0.1 have no tree, but the objects themselves."""
        super().__setstate__({name: value for name, value in state.items() if name not in ("_tree", "_format")})
        if tree := state.get("_tree"):
            machine = tree["machine"]
            tree = tree | {"machine": machine | {"problems": dict(machine["problems"])}}
            self._restore(migrate(SavedModel(type(self).__name__, {}, tree), state["_format"]).state)

    def _targets_of(self, slots: np.ndarray) -> np.ndarray:
        return self._machine.store.target[slots]

    def _fitted(self) -> Machine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._machine

    def _require_rows(self) -> Machine:
        if not self._fitted().ledger.held.weight:
            raise NotFittedError(f"This {type(self).__name__} holds no rows with weight. Call partial_fit first.")
        return self._machine

    def _saved_parameters(self) -> dict[str, Any]:
        if callable(self.kernel) or self._fitted().kernel.name == CALLABLE:
            raise TypeError("A model file holds no code, so it cannot hold a kernel function. Use pickle or joblib.")
        return super()._saved_parameters()

    def _state(self) -> dict[str, Any]:
        machine = self._fitted()
        update = self._update
        return {
            "machine": machine.state(),
            "feature_names": getattr(self, "feature_names_in_", None),
            "update": {"admitted": update.admitted, "dropped": update.dropped, "merged": update.merged},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        update = state["update"]
        self._machine = Machine.from_state(state["machine"])
        self._update = Update(admitted=update["admitted"], dropped=update["dropped"], merged=update["merged"])
        self._derived = {}
        store = self._machine.store
        self.n_features_in_ = store.count if self._machine.kernel.name == PRECOMPUTED else store.features.width
        if state["feature_names"] is not None:
            self.feature_names_in_ = state["feature_names"]
