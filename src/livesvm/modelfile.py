"""Turns estimators into the plain trees that `livesvm.persist` stores, and builds them again."""

import importlib
import os
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

from livesvm._files import replacing
from livesvm.persist import ModelFileError
from livesvm.persist.container import SavedModel, SavedRecipe, pack
from livesvm.persist.migrations import migrate
from livesvm.persist.schemas import ESTIMATOR_STATES, check

_RECIPE_HOMES = ("livesvm.retention", "livesvm.cluster", "sklearn.cluster", "sklearn.mixture")


class Saveable(BaseEstimator):
    """For estimators that can be written to a file. `livesvm.persist.schemas` gives the shape of their state."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`. A reader sees the old file or the new one, never a part of either."""
        content = pack(to_tree(self))
        with replacing(path) as file:
            file.write(content)

    def _saved_parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


def to_tree(estimator: Saveable) -> SavedModel:
    """A fitted estimator in the present format. The tree shares arrays with it, so pack it before the next change."""
    name = type(estimator).__name__
    if name not in ESTIMATOR_STATES:
        raise TypeError(f"A model file cannot hold a {name}.")
    return SavedModel(name, _saved_parameter(estimator._saved_parameters()), estimator._state())


def from_tree(saved: SavedModel, format: int) -> Any:
    """The estimator in a tree of that format. Call it within `blaming`, which knows what a false tree may raise."""
    if not isinstance(saved, SavedModel):
        raise TypeError("it holds no model")
    saved = migrate(saved, format)
    if saved.name not in ESTIMATOR_STATES:
        raise ValueError(f"{saved.name!r} is not one of livesvm's estimators")
    check(saved.state, ESTIMATOR_STATES[saved.name])
    kind = getattr(importlib.import_module("livesvm"), saved.name)  # an import by name would point upward
    estimator = kind(**_built_parameter(saved.parameters, format))
    estimator._restore(saved.state)
    return estimator


def _saved_parameter(value: Any) -> Any:
    if isinstance(value, Saveable):
        return to_tree(value)
    if isinstance(value, BaseEstimator):
        parameters = _saved_parameter(value.get_params(deep=False))
        return SavedRecipe(_public_home(type(value)), type(value).__qualname__, parameters)
    return _map_items(_saved_parameter, value)


def _built_parameter(value: Any, format: int) -> Any:
    if isinstance(value, SavedModel):
        return from_tree(value, format)
    if isinstance(value, SavedRecipe):
        return _recipe_class(value.module, value.name)(**_built_parameter(value.parameters, format))
    return _map_items(lambda item: _built_parameter(item, format), value)


def _map_items(convert: Callable[[Any], Any], value: Any) -> Any:
    """Recipes may sit inside containers, as a pipeline's steps do."""
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, list):
        return [convert(item) for item in value]
    if isinstance(value, tuple):
        return tuple(convert(item) for item in value)
    return value


def _public_home(kind: type) -> str:
    return next((home for home in _RECIPE_HOMES if f"{kind.__module__}.".startswith(f"{home}.")), kind.__module__)


def _recipe_class(home: str, name: str) -> type:
    """The class of a policy or clusterer. A file never makes us import a module other than the known ones."""
    if home in _RECIPE_HOMES:
        importlib.import_module(home)
    unseen = [BaseEstimator]
    while unseen:
        kind = unseen.pop()
        if (_public_home(kind), kind.__qualname__) == (home, name):
            return kind
        unseen += kind.__subclasses__()
    raise ModelFileError(f"The model uses {home}.{name}. Import that class before loading it.")
