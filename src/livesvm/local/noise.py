"""Tells a wrong label from a new regime: a wrong label has no support, among its neighbours or in time."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit

NEIGHBOURS = 10
_WITNESSES = 2  # other rows that must bear a surprising label out
_RECENT = 6  # rows, within which they count as having come together
_MEMORY = 200  # rows over which the typical surprise is averaged


class Witnesses(NamedTuple):
    """What is remembered between calls."""

    typical: float  # mean absolute surprise, with gross ones cut short
    count: int
    recent: tuple[tuple[int, bool], ...]  # the latest suspects: arrival number, and whether the label was too high


@jit
def _median(values: np.ndarray) -> float:
    for end in range(1, len(values)):  # a handful of values
        for at in range(end, 0, -1):
            if values[at - 1] > values[at]:
                values[at - 1], values[at] = values[at], values[at - 1]
    return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


@jit
def _surprises(own: np.ndarray, targets: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label less the median of its neighbours', and how far those spread about it."""
    surprises, spreads, labels = np.zeros(len(own)), np.zeros(len(own)), np.empty(neighbours.shape[1])
    for row in range(len(own)):
        if neighbours[row, -1] >= 0:
            for at in range(len(labels)):
                labels[at] = targets[neighbours[row, at]]
            middle = _median(labels)
            for at in range(len(labels)):
                labels[at] = abs(labels[at] - middle)
            surprises[row], spreads[row] = own[row] - middle, _median(labels)
    return surprises, spreads


def judge(
    slots: np.ndarray,
    neighbours: np.ndarray,
    targets: np.ndarray,
    arrivals: np.ndarray,
    threshold: float,
    floor: float,
    before: Witnesses,
) -> tuple[set[int], set[int], Witnesses]:
    """The arrival numbers of the rows to set aside, and of the rows that have been borne out."""
    surprises, spreads = _surprises(targets[slots], targets, neighbours)
    sizes = np.abs(surprises[neighbours[:, -1] >= 0])
    if len(sizes) == 0:
        return set(), set(), before
    typical = before.typical if before.count >= len(sizes) else float(np.median(sizes))
    count = before.count + len(sizes)
    share = min(1.0, len(sizes) / min(count, _MEMORY))
    updated = typical + share * (float(np.minimum(sizes, 3 * max(typical, floor)).mean()) - typical)

    aside, cleared, recent = set(), set(), list(before.recent)
    for row in (np.abs(surprises) > threshold * np.maximum(spreads, max(typical, floor))).nonzero()[0]:
        arrival, is_high = int(arrivals[slots[row]]), bool(surprises[row] > 0)
        alike = neighbours[row][np.abs(targets[neighbours[row]] - targets[slots[row]]) < abs(surprises[row]) / 3]
        together = [other for other, high in recent if high == is_high and 0 < arrival - other < _RECENT]
        borne_out = [group for group in (arrivals[alike].tolist(), together) if len(group) >= _WITNESSES]
        cleared.update(*borne_out)
        if not borne_out:
            aside.add(arrival)
        recent = [*recent[-_RECENT:], (arrival, is_high)]
    return aside - cleared, cleared, Witnesses(updated, count, tuple(recent))
