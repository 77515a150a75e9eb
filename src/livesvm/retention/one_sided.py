"""Arrivals sorted by class: how to notice them, and what to keep until the margin means something."""

import numpy as np

from livesvm.cluster.ward import ward_groups
from livesvm.retention.policy import Plan, View

_FEWEST_OF_A_SECOND_CLASS = 20
_CHANCE_OF_FALSE_ALARM = 1e-6
_DISTORTION = 0.016  # the share of the features' variance that merging may lose for the sake of fewer rows
_FEWEST_SPARE, _USUAL_SPARE, _MOST_SPARE = 200, 750, 2500


def margin_is_trustworthy(view: View) -> bool:
    """Not until two classes have been seen well, nor while a class has been absent for longer than chance allows."""
    if view.task != "classification":
        return True
    present = view.class_totals > 0
    shares = view.class_totals[present] / view.class_totals.sum()
    if len(shares) < 2 or np.sort(shares)[-2] * (view.ages[0] + 1) < _FEWEST_OF_A_SECOND_CLASS:
        return False
    return bool(((1 - shares) ** view.class_ages[present] > _CHANCE_OF_FALSE_ALARM).all())


def stand_ins_for_spare_rows(view: View) -> Plan:
    """Merge the rows that are not support vectors: as far as costs little, and in any case to a bounded number."""
    useful = view.bounds > 0
    spare = useful & ~view.is_support
    settled = max(view.memory.get("spare_rows", 0), _FEWEST_SPARE) if view.is_support.any() else _MOST_SPARE
    if np.count_nonzero(~view.is_support) <= 1.1 * settled:
        return Plan()
    # While the class now arriving is still a small share, the margin has far to move into the others.
    arriving = view.class_totals[view.class_ages.argmin()] / (view.class_totals.sum() or 1.0)
    most = max(_USUAL_SPARE, int(0.6 * np.count_nonzero(view.is_support))) if 0.25 < arriving < 1 else _MOST_SPARE
    points, weights, lost = view.points(np.arange(len(view))), view.weights, view.memory.get("variance_lost", 0.0)
    allowance = 0.0
    if view.is_support.any():  # with one class, nothing says yet which rows will matter
        variance = np.average((points - np.average(points, 0, weights)) ** 2, 0, weights).sum()
        allowance = _DISTORTION * variance * view.class_totals.sum() - lost
    merge = np.full(len(view), -1)
    merge[spare], cost = ward_groups(points[spare], weights[spare], view.classes[spare], most, _FEWEST_SPARE, allowance)
    memory = {"spare_rows": len(np.unique(merge[spare])) if allowance else 0, "variance_lost": lost + cost}
    return Plan(discard=~useful, merge=merge, memory=memory)
