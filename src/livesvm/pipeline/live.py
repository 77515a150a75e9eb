"""A scikit-learn Pipeline whose rows can be added, corrected and forgotten."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import sklearn
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from livesvm._undo import Undo
from livesvm.modelfile import Saveable
from livesvm.pipeline.checks import check_steps, estimator_arguments, named
from livesvm.pipeline.following import Follower, Learn
from livesvm.pipeline.recipes import from_plain, to_plain
from livesvm.pipeline.rows import HeldRows
from livesvm.pipeline.steps import Role, Steps, fit_transform, follows, leaves, role_of, transform, why_nothing_follows
from livesvm.store.ids import checked_ids


class FrozenStepWarning(UserWarning):
    """An update has passed through a step that stays as it was first fitted."""


class LivePipeline(Pipeline, Saveable):
    """scikit-learn's `Pipeline`, with `partial_fit`, `forget` and `save`. docs/pipelines.md has the details.

    Scalers, imputers and tf-idf weights follow the rows held, so the pipeline equals a fresh one fitted on those
    rows. Any other step that learns is frozen at the first fit, and the first update warns of it.
    A call that fails changes nothing.

    Parameters
    ----------
    steps : list of (name, step) pairs, or of steps
        Transformers or "passthrough", and then one of livesvm's estimators. Steps without names are named as by
        `make_pipeline`. They are fitted in place.

    Attributes
    ----------
    roles_ : dict
        For each transformer, by name: "stateless", "follows" or "frozen". The parts of a `ColumnTransformer`,
        `FeatureUnion` or `Pipeline` are listed in its place, as "step__part".
    ids_ : ndarray of shape (n_rows,)
        The ids of the rows held, oldest first.

    Examples
    --------
    >>> from sklearn.preprocessing import StandardScaler
    >>> from livesvm import IncrementalSVC
    >>> pipe = LivePipeline([StandardScaler(), IncrementalSVC()])
    >>> pipe = pipe.fit([[10], [20], [9000]], ["cold", "warm", "warm"], ids=["a", "b", "typo"])
    >>> pipe.forget(["typo"])[0].mean_
    array([15.])
    >>> pipe.roles_
    {'standardscaler': 'follows'}
    """

    # Pipeline's other parameters are not offered. A cache on disk would keep forgotten rows.
    memory = None
    transform_input = None
    verbose = False

    _rows: HeldRows | None  # kept only where a step follows
    _outdated_by: str | None  # a parameter that has changed, and needs a new fit

    def __init__(self, steps: list[Any]) -> None:
        self.steps = named(steps)

    def fit(self, X: Any, y: Any = None, *, ids: Any = None, **params: Any) -> Self:
        """Start again from these rows, and fit every step.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or list, of n_rows
            Whatever the first step takes.
        y : array of shape (n_rows,), optional
            Targets.
        ids : array of shape (n_rows,), optional
            Names by which to correct or forget the rows. By default they are numbered from 0.
        **params
            For the last step: `sample_weight`, with or without its name and "__" in front.
        """
        check_steps(self.steps)
        params = {"ids": ids} | estimator_arguments(self.steps, params)
        self._start(X, y, params["ids"], partial(self[-1].fit, y=y, **params))
        return self

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, ids: Any = None, classes: Any = None
    ) -> Self:
        """Learn more rows. One whose id is held replaces that row.

        Parameters
        ----------
        X, y, ids
            As for `fit`.
        sample_weight : array of shape (n_rows,), optional
            For the last step. To a scaler, every row held counts alike.
        classes : array, optional
            For a classifier's `partial_fit`.
        """
        check_steps(self.steps)
        given = {"sample_weight": sample_weight, "classes": classes}
        params = estimator_arguments(self.steps, {name: value for name, value in given.items() if value is not None})
        learn = partial(self[-1].partial_fit, y=y, ids=ids, **params)
        if not (hasattr(self, "roles_") or self.__sklearn_is_fitted__()):
            self._start(X, y, ids, learn)
            return self
        with self._updating() as undo:
            fixed, moving = self._split()
            X = transform(fixed, X)
            if self._rows is None:
                learn(X)
            else:
                self._rows = Follower(moving, self[-1], undo).learn(self._rows, X, ids, learn)
        return self

    def forget(self, ids: Any) -> Self:
        """Remove rows from the estimator and from every step that follows.

        Parameters
        ----------
        ids : one id or many
            One that is not held is a KeyError.
        """
        check_steps(self.steps)
        with self._updating() as undo:
            if self._rows is None:
                self[-1].forget(ids)
            else:
                _, moving = self._split()
                self._rows = Follower(moving, self[-1], undo).forget(self._rows, ids)
        return self

    @available_if(lambda self: hasattr(self[-1], "fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> np.ndarray:
        """`fit`, and then `predict` for the same rows."""
        return self.fit(X, y, **params).predict(X)

    def set_params(self, **params: Any) -> Self:
        """On a fitted pipeline, the last step and those that follow may be changed. Others need a new `fit`."""
        if "steps" in params:
            params["steps"] = named(params["steps"])
        if not hasattr(self, "roles_"):
            return super().set_params(**params)
        before = self.get_params()
        last_name, _ = self.steps[-1]
        adaptable = (f"{last_name}__", *(f"{name}__" for name, role in self.roles_.items() if role == "follows"))
        super().set_params(**params)
        for name, value in params.items():
            old = before.get(name)
            is_same = value is old or (np.isscalar(value) and np.isscalar(old) and value == old)
            if not (is_same or name.startswith(adaptable)):
                self._outdated_by = name
        return self

    @property
    def ids_(self) -> np.ndarray:
        return self[-1].ids_

    @property
    def offset_(self) -> np.ndarray:
        """For a one-class last step: `score_samples` less `decision_function`."""
        return self[-1].offset_

    def __getitem__(self, index: Any) -> Any:
        """A step, or for a slice a plain `Pipeline` of the same objects."""
        return Pipeline(self.steps)[index]

    def __getstate__(self) -> dict[str, Any]:
        """skops cannot write a DataFrame, so one is taken apart as for a model file."""
        state = dict(super().__getstate__())
        rows = state.get("_rows")
        if rows is not None and isinstance(rows.X, pd.DataFrame):
            with suppress(TypeError):  # pickle can hold what a model file cannot
                state["_rows"] = rows._replace(X=to_plain(rows.X))
                state["_has_plain_rows"] = True
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if state.pop("_has_plain_rows", False):
            state["_rows"] = state["_rows"]._replace(X=from_plain(state["_rows"].X))
        super().__setstate__(state)

    def _roles(self) -> dict[str, Role]:
        roles = {name: role_of(step) for name, step in leaves(self.steps[:-1])}
        if why_nothing_follows(self[-1]):
            return {name: "frozen" if role == "follows" else role for name, role in roles.items()}
        return roles

    def _split(self) -> tuple[Steps, Steps]:
        """The transformers before the first that follows, and the rest."""
        transformers = list(self.steps[:-1])
        if "follows" not in self.roles_.values():
            return transformers, []
        first = next(at for at, (_, step) in enumerate(transformers) if follows(step))
        return transformers[:first], transformers[first:]

    def _start(self, X: Any, y: Any, ids: Any, learn: Learn) -> None:
        with Undo() as undo:
            undo.attributes(self)
            self.roles_ = self._roles()
            self._has_warned = False
            self._outdated_by = None
            self._rows = None
            fixed, moving = self._split()
            X = fit_transform(fixed, X, y, undo)
            if moving:
                self._rows = Follower(moving, self[-1], undo).start(X, y, ids, learn)
            else:
                learn(X)

    @contextmanager
    def _updating(self) -> Iterator[Undo]:
        self._require_fitted()
        if self._outdated_by or self._roles() != self.roles_:
            changed = repr(self._outdated_by) if self._outdated_by else "What the steps can follow"
            raise ValueError(f"{changed} has changed since the rows held were learned. Call fit to start again.")
        with Undo() as undo:
            undo.attributes(self)
            yield undo
            if not self._has_warned:
                self._has_warned = True
                self._warn_of_frozen_steps()

    def _require_fitted(self) -> None:
        if not hasattr(self, "roles_"):
            cause = (
                "Its last step was fitted outside it. Call fit"
                if self.__sklearn_is_fitted__()
                else "Call fit or partial_fit"
            )
            raise NotFittedError(f"This LivePipeline is not fitted yet. {cause} first.")

    def _warn_of_frozen_steps(self) -> None:
        frozen = {
            name: step
            for name, step in leaves(self.steps[:-1])
            if self.roles_[name] == "frozen" and not isinstance(step, FrozenEstimator)
        }
        if not frozen:
            return
        names = ", ".join(f"{name!r} ({type(step).__name__})" for name, step in frozen.items())
        message = (
            f"Frozen at the first fit: {names}. Later rows do not change such a step, and what it learned from "
            "forgotten rows stays in it, so the pipeline no longer equals a fresh fit. "
        )
        if any(map(follows, frozen.values())):
            message += f"Scalers cannot follow here, since {why_nothing_follows(self[-1])}. "
        message += "Call fit to renew it, or wrap the fitted step in sklearn.frozen.FrozenEstimator if you mean this."
        warnings.warn(message, FrozenStepWarning, stacklevel=5)

    def _saved_parameters(self) -> dict[str, Any]:
        """The transformers go in the state, with what they have learned."""
        self._require_fitted()
        return {"steps": list(self.steps[-1:])}

    def _state(self) -> dict[str, Any]:
        rows = None
        if self._rows is not None:
            _, moving = self._split()
            X = _saved(self._rows.X, f"The rows held for the step {moving[0][0]!r}")
            rows = {"X": X, "arrivals": self._rows.arrivals, "seen": self._rows.seen}
        return {
            "transformers": [(name, _saved(step, f"The step {name!r}")) for name, step in self.steps[:-1]],
            "scikit_learn": sklearn.__version__,
            "roles": self.roles_,
            "rows": rows,
            "has_warned": self._has_warned,
            "outdated_by": self._outdated_by,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.steps = from_plain(state["transformers"]) + self.steps
        check_steps(self.steps)
        self.roles_ = state["roles"]
        self._has_warned = state["has_warned"]
        self._outdated_by = state["outdated_by"]
        self._rows = None
        if rows := state["rows"]:
            X = from_plain(rows["X"])
            ids = checked_ids(self.ids_)
            if not X.shape[0] == len(ids) == len(rows["arrivals"]):
                raise ValueError("the pipeline's rows are not its estimator's")
            self._rows = HeldRows(X, ids, rows["arrivals"], rows["seen"])
        if state["scikit_learn"] != sklearn.__version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=state["scikit_learn"],
            )
            warnings.warn(warning, stacklevel=5)


def _saved(value: Any, subject: str) -> Any:
    try:
        return to_plain(value)
    except TypeError as cause:
        raise TypeError(
            f"{subject} cannot be saved: a model file runs no code, and cannot hold {cause}. "
            "Use pickle (or cloudpickle, for a lambda) instead."
        ) from None
