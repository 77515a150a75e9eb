"""A grid search that starts each fit from a neighbour's solution."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from livesvm.estimators.exact import IncrementalSVM
from livesvm.selection.warm_starts import Candidate, WarmStarts

Results = dict[str, Any]


class WarmSearchCV(GridSearchCV):
    """`GridSearchCV` with warm starts, for livesvm's exact estimators and pipelines that end in one.

    scikit-learn splits, routes metadata, scores, handles failures and refits. Only the fits on the folds differ:
    each starts from the same fold's solution at the next smaller `C` (or `nu`), or else from the fold before.
    Scores agree with `GridSearchCV`'s as far as `tol` allows.

    Parameters
    ----------
    estimator : estimator
        Fits start from nothing where the answer could depend on the start: under a retention policy, `max_iter`
        or an indefinite kernel, and for any other kind of estimator. A precomputed or callable kernel is taken to
        be positive semidefinite.
    param_grid, scoring, refit, cv, verbose, error_score, return_train_score
        As for `GridSearchCV`.
    n_jobs, pre_dispatch
        Unused for an exact estimator or a pipeline. Their fits wait for each other, and each runs on every core.

    Notes
    -----
    A solution is kept for each fold, up to scikit-learn's `working_memory` in all. A scorer is given a model of its
    own. If that started from another fold, `ids_` and `support_` follow the order in which its rows arrived.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from livesvm import IncrementalSVC
    >>> grid = {"C": [0.01, 1], "gamma": [0.1, 100]}
    >>> WarmSearchCV(IncrementalSVC(), grid).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.1}
    """

    _starts: WarmStarts | None = None  # set only on the copy that runs the search

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search. The arguments are those of `GridSearchCV.fit`."""
        if not isinstance(self.estimator, IncrementalSVM | Pipeline):
            return super().fit(X, y, **params)
        with WarmStarts(self.estimator) as starts:
            substitutes = {"estimator": starts.template, "n_jobs": 1, "_starts": starts}
            search = copy(self)
            search.__dict__.update(substitutes)
            super(WarmSearchCV, search).fit(X, y, **params)
        self.__dict__.update({name: value for name, value in vars(search).items() if name not in substitutes})
        return self

    def _run_search(self, evaluate_candidates: Callable[..., Results], *, callback_ctx: Any = None) -> None:
        """scikit-learn's hook for subclasses that schedule the candidates themselves."""

        def evaluate_along_paths(grid: Iterable[Candidate], **options: Any) -> Results:
            if self._starts is None:
                return evaluate_candidates(grid, **options)
            candidates = list(grid)
            order = self._starts.schedule(candidates)
            results = evaluate_candidates([candidates[number] for number in order], **options)
            self._starts.close()  # the refit is an ordinary one
            _restore_order(results, order)
            return results

        context = {} if callback_ctx is None else {"callback_ctx": callback_ctx}  # older versions take none
        super()._run_search(evaluate_along_paths, **context)


def _restore_order(results: Results, order: list[int]) -> None:
    """Put the results in the grid's order, which breaks ties. It is in place, since the search goes on to use them."""
    places = np.argsort(order)
    for name, values in results.items():
        results[name] = values[places] if isinstance(values, np.ndarray) else [values[place] for place in places]
