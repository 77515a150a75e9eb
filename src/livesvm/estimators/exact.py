"""What the three exact estimators share: one kernel expansion, with scikit-learn's attributes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import Tags

from livesvm._rules import check_parameters
from livesvm._threads import Workers, thread_count
from livesvm.estimators.base import LiveModel
from livesvm.estimators.checks import checked_X
from livesvm.kernels.kernel import LinearExpansion
from livesvm.kernels.rows import Matrix
from livesvm.machine.solution import Solution
from livesvm.machine.sphere import squared_distances_to_centre
from livesvm.store.totals import Totals


class IncrementalSVM(LiveModel):
    """A model that equals a fresh fit on the rows it holds, after any sequence of calls."""

    device: str

    @property
    def objective_(self) -> float:
        """The minimised dual (LIBSVM's `obj`), summed over class pairs."""
        return sum((problem.objective for problem in self._fitted().problems.values()), 0.0)

    @property
    def support_(self) -> np.ndarray:
        """Positions of the support vectors among the rows held."""
        return self._fitted().store.numbering()[self._solved().support].astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        return self._fitted().store.features.take(self._solved().support)

    @property
    def n_support_(self) -> np.ndarray:
        return np.array([len(group.slots) for group in self._solved().groups], np.int32)

    @property
    def dual_coef_(self) -> Matrix:
        return self._like_rows(self._sign * np.hstack([group.coefs for group in self._solved().groups]))

    @property
    def intercept_(self) -> np.ndarray:
        return self._sign * self._solved().intercepts

    @property
    def coef_(self) -> Matrix:
        if not (self._fitted().problems and isinstance(expansion := self._solved().expansion, LinearExpansion)):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_rows(self._sign * expansion.weights)

    def rows_that_matter(self) -> np.ndarray:
        """Positions of the rows held whose removal could change the model: usually the support vectors."""
        machine = self._require_rows()
        shares_totals = not machine.kernel.zero_sum or getattr(self, "class_weight", None) == "balanced"
        if shares_totals or not all(problem.free for problem in machine.problems.values()):
            return np.arange(machine.store.count)
        return np.sort(self.support_).astype(np.int64)

    def stand_for(self, totals: Totals, labels: np.ndarray) -> None:
        """Count rows that are not held, as if a margin filter had discarded them. This takes effect at the next call.

        `totals.by_class` follows `labels`, all of which the model must have.
        """
        ledger = self._fitted().ledger
        by_class = np.bincount(ledger.labels.searchsorted(labels), totals.by_class, len(ledger.labels))
        self._machine.ledger = ledger._replace(discarded=totals._replace(by_class=by_class))

    def enclosing_radius(self) -> float:
        """The radius of the smallest sphere around the rows in kernel space."""
        machine = self._require_rows()
        held, setting = machine.store.held(), machine.setting(self._workers())
        return float(np.sqrt(squared_distances_to_centre(held[machine.store.weight[held] > 0], setting).max()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _sign(self) -> float:
        """Turns the solver's signs into scikit-learn's."""
        return 1.0

    def _workers(self) -> Workers:
        if self.device != "cpu":
            check_parameters(self, self._rules)
            from livesvm.kernels.gpu import require_gpu  # needs its extra

            require_gpu()
        return Workers(thread_count(self.n_jobs), has_gpu=self.device == "cuda")

    def _saved_parameters(self) -> dict[str, Any]:
        """The device belongs to the machine, not to the model."""
        return {name: value for name, value in super()._saved_parameters().items() if name != "device"}

    def _solved(self) -> Solution:
        machine = self._require_rows()
        if "solution" not in self._derived:
            self._derived["solution"] = Solution(machine)
        return self._derived["solution"]

    def _decisions(self, X: Any) -> Iterator[np.ndarray]:
        solution = self._solved()
        return solution.decisions(checked_X(self, X, reset=False), self._workers())

    def _decision_values(self, X: Any) -> np.ndarray:
        return np.concatenate(list(self._decisions(X)))

    def _like_rows(self, matrix: np.ndarray) -> Matrix:
        return self._machine.store.features.conform(matrix)
