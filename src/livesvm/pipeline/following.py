"""Keeps the following steps, and the estimator behind them, fitted to just the rows held."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.validation import validate_data

from livesvm._rules import check_parameters
from livesvm._undo import Undo
from livesvm.pipeline.rows import HeldRows, are_equal, as_rows, stack, take
from livesvm.pipeline.steps import Steps, fit_transform, refit_transform, unfit
from livesvm.retention import Decay, Window
from livesvm.store.ids import checked_ids

Learn = Callable[[Any], object]  # gives the estimator the call's rows, once they are encoded


class Follower:
    """One call's work. `steps` run from the first that follows to the last transformer.

    The steps are fitted before the estimator learns, to the rows that it is going to hold. So it never meets a new
    row under an old scaling, which could be far too large. Each method returns the rows then held.
    """

    def __init__(self, steps: Steps, estimator: Any, undo: Undo) -> None:
        self._steps = steps
        self._estimator = estimator
        self._undo = undo

    def start(self, X: Any, y: Any, ids: Any, learn: Learn) -> HeldRows:
        X = as_rows(X)
        nothing = HeldRows.none_like(X)
        offered = nothing.put(X, nothing.ids_for(X, ids))
        staying = self._staying(offered)
        held = offered.take(staying)
        if y is not None and len(staying) < len(offered.ids):
            check_consistent_length(X, y)
            y = _safe_indexing(y, staying)
        encoded = as_rows(fit_transform(self._steps, held.X.copy(), y, self._undo))
        learn(_encodings_of(offered.ids, held, encoded))
        return self._catch_up(offered, held.ids)

    def learn(self, before: HeldRows, X: Any, ids: Any, learn: Learn) -> HeldRows:
        self._require_in_step(before)
        _, first_step = self._steps[0]
        if not isinstance(first_step, ColumnTransformer):  # which takes its columns in any order
            validate_data(first_step, X, reset=False, skip_check_array=True)
        X = as_rows(X)
        ids = before.ids_for(X, ids)
        offered = before.put(X, ids)
        held = offered.take(self._staying(offered))
        encoded = self._refit(held)

        places = held.find(before.ids)
        corrected = before.find(ids)
        places[corrected[corrected >= 0]] = -1
        self._reencode(encoded, places)
        learn(_encodings_of(ids, held, encoded))
        return self._catch_up(offered, held.ids)

    def forget(self, before: HeldRows, ids: Any) -> HeldRows:
        self._require_in_step(before)
        self._estimator.forget(ids)
        return self._catch_up(before, None)

    def _staying(self, rows: HeldRows) -> np.ndarray:
        """The positions of the rows that will be kept, where the policy goes by age and so can be asked ahead."""
        policy = self._estimator.retention
        if type(policy) not in (Window, Decay):
            return np.arange(len(rows.ids))
        check_parameters(policy, policy.rules)
        return (~policy.screen(_AgeView(rows.ages)).expire).nonzero()[0]

    def _catch_up(self, offered: HeldRows, fitted_to: list[Any] | None) -> HeldRows:
        """Fit the steps again until the ids that they were `fitted_to` are those that the estimator holds."""
        while True:
            if self._estimator.last_update_.merged:
                raise ValueError(
                    f"{self._estimator.retention!r} merges rows, so no step can follow them. "
                    "Fit the scalers first, and wrap them in FrozenEstimator."
                )
            ids = checked_ids(self._estimator.ids_)
            held = offered.take(offered.find(ids))
            if ids == fitted_to:
                return held
            if ids:
                self._reencode(self._refit(held), np.arange(len(ids)))
            else:
                unfit(self._steps, self._undo)
            fitted_to = ids

    def _refit(self, rows: HeldRows) -> Any:
        # A step with copy=False writes over its input.
        return as_rows(refit_transform(self._steps, rows.X.copy(), self._undo))

    def _reencode(self, encoded: Any, places: np.ndarray) -> None:
        """Give each of the estimator's rows its place in `encoded`. One with −1 is about to go, or to be replaced."""
        present, _ = self._estimator.held_rows()
        is_going = places < 0
        if are_equal(take(encoded, places[~is_going]), present[~is_going]):
            return
        if is_going.any() and present.shape[1] == encoded.shape[1]:
            # Left where they are, they disturb the solution least.
            places = np.where(is_going, encoded.shape[0] + np.arange(len(places)), places)
            encoded = stack(encoded, present)
        self._estimator.reencode(lambda _: take(encoded, places))

    def _require_in_step(self, rows: HeldRows) -> None:
        if checked_ids(self._estimator.ids_) != rows.ids:
            raise ValueError("The last step's rows were changed from outside the pipeline. Call fit to start again.")


class _AgeView:
    """As much of a `View` as `Window` and `Decay` look at."""

    def __init__(self, ages: np.ndarray) -> None:
        self.ages = ages

    def __len__(self) -> int:
        return len(self.ages)


def _encodings_of(ids: list[Any], held: HeldRows, encoded: Any) -> Any:
    """A row that is not held gets the last one's values, which do no harm: the policy drops it before any solve."""
    return take(encoded, held.find(ids))
