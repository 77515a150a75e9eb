"""A hard limit on rows, kept by merging."""

from typing import ClassVar

import numpy as np

from livesvm._rules import Rule, at_least
from livesvm.cluster.distances import nearest_centres
from livesvm.cluster.ward import ward_groups
from livesvm.retention.one_sided import margin_is_trustworthy
from livesvm.retention.policy import Plan, Policy, View

_MOST_ROWS_EACH = 25
_NEAR = 0.1  # slack up to which a row counts as near the margin
_FAR_DISCOUNT = 0.001  # on the cost of merging the other rows
_ONE_SIDED_DISCOUNT = 0.2  # the same, for a class that one other is advancing on
_SLACK_RANGE = (-2.0, 1.0)  # the other class's margin, and one unit beyond a row's own
_HALF_CLOSE = 0.5  # closeness is a half at this share of the median squared distance to another class


class Budget(Policy):
    """Never hold more than `n` rows between calls. Near rows of a class merge into one of their summed weight.

    Ever heavier stand-ins would be fitted ever more closely, so after 25 × n rows all weights are scaled down
    together, to keep their total. A merged row cannot be corrected or forgotten.

    Parameters
    ----------
    n : int
        The most rows to hold, stand-ins included. It must be at least the number of classes.

    Examples
    --------
    >>> from livesvm import IncrementalSVC
    >>> IncrementalSVC(retention=Budget(3)).fit([[0], [0.1], [3], [5]], [0, 0, 0, 1]).weights_
    array([2., 1., 1.])
    """

    rules: ClassVar[dict[str, Rule]] = {"n": at_least(1)}

    def __init__(self, n: int) -> None:
        self.n = n

    def largest_batch(self) -> int:
        return max(4 * self.n, 2000)

    def screen(self, view: View) -> Plan:
        factor = _MOST_ROWS_EACH * self.n / max(view.seen, 1)
        if factor < 1:
            return Plan(factors=np.full(len(view), factor), memory={"is_scaled": True})
        # A smaller `n` may have scaled the weights. Models saved in format 1 do not say, so assume that it did.
        if view.memory.get("is_scaled", True):
            return Plan(factors=np.ones(len(view)), memory={"is_scaled": False})
        return Plan()  # new factors would make every problem set its bounds again

    def prune(self, view: View) -> Plan:
        if len(view) <= self.n:
            return Plan()
        useful = view.bounds > 0
        classes = view.classes[useful]
        if (count := len(np.unique(classes))) > self.n:
            raise ValueError(f"{self!r} is too small for {count} classes.")
        # Means of crowded rows are easier to separate than the rows were, so the budget goes where the
        # margin is, and rows far from it merge coarsely.
        is_near = view.slack[useful] < _NEAR
        discount = np.full(len(classes), _FAR_DISCOUNT)
        points = view.points(useful)
        masses = view.bounds[useful]
        if not margin_is_trustworthy(view):
            # It is moving into the classes that have stopped arriving, but in only one pair of each.
            pairs_each = max(count - 1, 1)
            discount[classes != view.class_ages.argmin()] = max(_ONE_SIDED_DISCOUNT / pairs_each, _FAR_DISCOUNT)
            if count > 2:
                masses = masses * _closeness_to_other_classes(points, classes)
            else:
                points = _with_slack(points, view.slack[useful])
        kinds = 3 * classes + is_near + (is_near & view.is_above[useful]) if 3 * count <= self.n else classes
        room = self.n // 100  # so that a stream of single rows does not merge at every step
        merge = np.full(len(view), -1)
        masses = masses * np.where(is_near, 1.0, discount)
        merge[useful] = ward_groups(points, masses, kinds, self.n - room).member
        return Plan(discard=~useful, merge=merge)


def _with_slack(points: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Add slack as a coordinate, one unit to the points' spread, so that rows merge along the margin, not across it.

    A mean taken across it lies deeper in its class than the outer rows did. A class that has stopped arriving gets
    no new rows to take their place, so it would lose that ground for good.
    """
    spread = np.sqrt(points.var(axis=0).sum())
    return np.column_stack((points, spread * np.clip(slack, *_SLACK_RANGE)))


def _closeness_to_other_classes(points: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """From 1, for a row on top of one of another class, toward 0.

    Among many classes most rows are near the margin of some pair, so slack no longer says which ones matter.
    """
    squared_distances = np.empty(len(points))
    for number in np.unique(classes):
        own = classes == number
        squared_distances[own] = nearest_centres(points[own], points[~own])[1]
    typical = np.median(squared_distances) or 1.0
    return 1 / (1 + squared_distances / (_HALF_CLOSE * typical))
