"""What the exact estimators share: one kernel expansion, with scikit-learn's attributes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from livesvm._rules import check_parameters
from livesvm._threads import Workers, thread_count
from livesvm.estimators.base import LiveModel
from livesvm.estimators.checks import checked_X
from livesvm.estimators.given_kernels import checked_items, query_entries
from livesvm.kernels.kernel import CALLABLE, PRECOMPUTED
from livesvm.kernels.linear import Linear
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
        machine = self._fitted()
        gamma = machine.effective_gamma
        return sum((problem.objective_at(gamma) for problem in machine.problems.values()), 0.0)

    @property
    def support_(self) -> np.ndarray:
        """Positions of the support vectors among the rows held."""
        return self._fitted().store.numbering()[self._solved().support].astype(np.int32)

    @property
    def support_vectors_(self) -> Any:
        """Empty for a precomputed kernel."""
        machine = self._fitted()
        if machine.kernel.name == PRECOMPUTED:
            return np.empty((0, 0))
        return machine.store.features.take(self._solved().support)

    @property
    def n_support_(self) -> np.ndarray:
        return np.array([len(group.slots) for group in self._solved().groups], np.int32)

    @property
    def dual_coef_(self) -> Matrix:
        return self._like_rows(self._sign * self._dual_coefs())

    @property
    def intercept_(self) -> np.ndarray:
        return self._sign * self._intercepts()

    @property
    def coef_(self) -> Matrix:
        if not (self._fitted().problems and isinstance(expansion := self._solved().expansion, Linear)):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._to_outputs(self._sign / self._solved().margins) @ expansion.weights()
        return _read_only(self._like_rows(weights))

    def rows_that_matter(self) -> np.ndarray:
        """Positions of the rows held whose removal could change the model: usually the support vectors."""
        machine = self._require_rows()
        shares_totals = hasattr(self, "nu") or getattr(self, "class_weight", None) == "balanced"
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
        held, context = machine.store.held(), machine.context(self._workers())
        return float(np.sqrt(squared_distances_to_centre(held[machine.store.weight[held] > 0], context).max()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == PRECOMPUTED
        tags.input_tags.sparse = self.kernel != PRECOMPUTED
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
        threads = 1 if callable(self.kernel) else thread_count(self.n_jobs)  # the function may not be thread-safe
        return Workers(threads, has_gpu=self.device == "cuda")

    def _saved_parameters(self) -> dict[str, Any]:
        """The device belongs to the machine, not to the model."""
        return {name: value for name, value in super()._saved_parameters().items() if name != "device"}

    def _solved(self) -> Solution:
        machine = self._require_rows()
        if "solution" not in self._derived:
            self._derived["solution"] = Solution(machine)
        return self._derived["solution"]

    def _dual_coefs(self) -> np.ndarray:
        return np.hstack(self._solved().coefs)

    def _intercepts(self) -> np.ndarray:
        return self._solved().intercepts

    def _to_outputs(self, factors: np.ndarray | float) -> sparse.csr_matrix:
        """The matrix that takes each problem, times its factor, to its place among the outputs."""
        return sparse.diags(np.full(len(self._machine.problems), factors), format="csr")

    def _checked_queries(self, X: Any) -> Any:
        """For the kernel that was fitted, whatever the parameter says now."""
        machine = self._fitted()
        if machine.kernel.name == PRECOMPUTED:
            return query_entries(X, machine.store)
        return (checked_items if machine.kernel.name == CALLABLE else checked_X)(self, X, reset=False)

    def _decisions(self, X: Any) -> Iterator[np.ndarray]:
        solution = self._solved()
        return solution.decisions(self._checked_queries(X), self._workers())

    def _decision_values(self, X: Any) -> np.ndarray:
        return np.concatenate(list(self._decisions(X)))

    def _like_rows(self, matrix: Matrix) -> Matrix:
        return sparse.csr_matrix(matrix) if self._machine.store.features.is_sparse else matrix


def _read_only(matrix: Matrix) -> Matrix:
    """It is worked out from the support vectors, so a write to it would be lost."""
    if isinstance(matrix, np.ndarray):
        matrix.flags.writeable = False
        return matrix
    matrix.sort_indices()
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    return matrix
