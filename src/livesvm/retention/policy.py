"""What a policy is, what it may see, and what it may ask for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from livesvm._rules import Rule, check_parameters


class View(Protocol):
    """The rows held, oldest first. `rows` arguments are masks or positions. Nothing here changes the model."""

    @property
    def task(self) -> str:
        """ "classification", "regression" or "one-class"."""

    @property
    def memory(self) -> Mapping[str, Any]:
        """What earlier plans asked to remember."""

    @property
    def ages(self) -> np.ndarray:
        """How many rows have arrived since each one."""

    @property
    def classes(self) -> np.ndarray:
        """Each row's class, as a number."""

    @property
    def targets(self) -> np.ndarray:
        """For regression."""

    @property
    def weights(self) -> np.ndarray: ...

    @property
    def bounds(self) -> np.ndarray:
        """Weight × C × class weight: the most that each row can pull on the model."""

    @property
    def class_totals(self) -> np.ndarray:
        """By class: the weight of the rows that the model stands for."""

    @property
    def class_ages(self) -> np.ndarray:
        """By class: how many rows have arrived since one of that class did."""

    @property
    def is_new(self) -> np.ndarray:
        """Not learned yet."""

    @property
    def is_support(self) -> np.ndarray: ...

    @property
    def is_stand_in(self) -> np.ndarray: ...

    @property
    def slack(self) -> np.ndarray:
        """How far each row is beyond the margin: y·f − 1 in its worst class pair, 1 − |y − f| / ε, or f / ρ.

        Below zero it violates the KKT conditions. It is −∞ where there is no margin yet.
        """

    @property
    def is_above(self) -> np.ndarray:
        """For learned rows in regression: the target is above the prediction."""

    @property
    def seen(self) -> int:
        """How many rows have ever arrived."""

    def __len__(self) -> int: ...

    def X(self, rows: np.ndarray) -> Any:
        """A copy of the features."""

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Dense coordinates to cluster by. Sparse rows are hashed to at most 256 columns."""

    def kernel_distances(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray: ...

    def distances_to_centre(self, rows: np.ndarray) -> np.ndarray:
        """To the centre of the smallest sphere around `rows` in kernel space."""

    def slack_if_trained_on(self, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The slack of `rows` under an auxiliary model with the same settings."""


@dataclass(frozen=True)
class Plan:
    """What to do. Each array has an entry for every row in the view; None means nothing."""

    expire: np.ndarray | None = None  # rows to drop as if never seen
    discard: np.ndarray | None = None  # rows to drop that still count toward "scale", "balanced" and ν
    wait: np.ndarray | None = None  # from `screen`: new rows to hold without learning them yet
    factors: np.ndarray | None = None  # multipliers on the weights that the user gave
    merge: np.ndarray | None = None  # rows that share a number, 0 or more, become one stand-in
    memory: dict[str, Any] | None = None  # numbers, strings and arrays for later views; saved with the model


class Policy(BaseEstimator):
    """A policy is a parameter: it stores its arguments and never changes. Override `screen`, `prune` or both."""

    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression", "one-class")
    rules: ClassVar[dict[str, Rule]] = {}

    def screen(self, view: View) -> Plan:
        """Called when rows have arrived or been forgotten, before the model is solved."""
        return Plan()

    def prune(self, view: View) -> Plan:
        """Called after new rows have been learned. If rows change, the model is solved again."""
        return Plan()

    def largest_batch(self) -> int | None:
        """If given, a larger batch is learned in pieces of this many rows."""
        return None

    def check(self, task: str) -> None:
        check_parameters(self, self.rules)
        if task not in self.tasks:
            raise ValueError(f"{self!r} does not work for {task}, only for {' and '.join(self.tasks)}.")
