"""Tells a wrong label from a new regime: a wrong label has no support, among its neighbours or in time."""

from typing import Any, NamedTuple

import numpy as np

from livesvm._jit import jit
from livesvm.store import Store

NEIGHBOURS = 10
_WITNESSES = 2  # other rows that must bear a surprising label out
_RECENT = 6  # rows, within which they count as having come together
_MEMORY = 200  # rows over which the typical surprise is averaged


class Witnesses(NamedTuple):
    """What is remembered between calls."""

    surprise: float  # the typical distance of a label from its neighbours' labels
    distance: float  # and of a row from its neighbours
    judged: int
    recent: tuple[tuple[int, bool], ...]  # the latest suspects: arrival number, and whether the label was too high

    def state(self) -> dict[str, Any]:
        return {"surprise": self.surprise, "distance": self.distance, "judged": self.judged, "recent": self.recent}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Witnesses":
        return cls(
            surprise=state["surprise"], distance=state["distance"], judged=state["judged"], recent=state["recent"]
        )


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


def _typical(sizes: np.ndarray, before: float, count: int, floor: float) -> tuple[float, float]:
    """The size to judge these by, and the one to remember: a running mean, with outliers cut short."""
    typical = before if count >= len(sizes) and before > 0 else float(np.median(sizes))
    share = min(1.0, len(sizes) / min(count + len(sizes), _MEMORY))
    return typical, typical + share * (float(np.minimum(sizes, 3 * max(typical, floor)).mean()) - typical)


def judge(
    slots: np.ndarray,
    neighbours: np.ndarray,
    squares: np.ndarray,
    store: Store,
    threshold: float,
    floor: float,
    before: Witnesses,
) -> tuple[set[int], set[int], Witnesses]:
    """The arrival numbers of the rows to set aside, and of the rows that have been borne out.

    `squares` are the squared distances to the `neighbours`, nearest first.
    """
    targets, arrivals = store.target, store.arrival
    surprises, spreads = _surprises(targets[slots], targets, neighbours)
    if not (judged := neighbours[:, -1] >= 0).any():
        return set(), set(), before
    count, distances = before.judged + int(judged.sum()), np.sqrt(squares[:, NEIGHBOURS // 2])
    surprise, next_surprise = _typical(np.abs(surprises[judged]), before.surprise, before.judged, floor)
    distance, next_distance = _typical(distances[judged], before.distance, before.judged, 0.0)
    remoteness = np.sqrt(np.maximum(distances / distance, 1.0)) if distance > 0 else 1.0  # far rows contradict it less
    limits = threshold * np.maximum(spreads, max(surprise, floor)) * remoteness

    aside: set[int] = set()
    cleared: set[int] = set()
    recent = list(before.recent)
    suspects = (np.abs(surprises) > limits).nonzero()[0]
    held = store.held() if len(suspects) else suspects
    for row in suspects:
        arrival, is_high = int(arrivals[slots[row]]), bool(surprises[row] > 0)
        # In a series the row before is the closest relative; in a rare grade, there may be one near row only.
        relatives = np.concatenate((held[: held.searchsorted(slots[row])][-1:], neighbours[row]))
        is_alike = np.abs(targets[relatives] - targets[slots[row]]) < abs(surprises[row]) / 3
        together = [other for other, high in recent if high == is_high and 0 < arrival - other < _RECENT]
        borne_out = [together] if len(together) >= _WITNESSES else []
        if is_alike.sum() >= _WITNESSES or is_alike[: 1 - NEIGHBOURS].any():
            borne_out.append(arrivals[relatives[is_alike]].tolist())
        cleared.update(*borne_out)
        if not borne_out:
            aside.add(arrival)
        recent = [*recent[-_RECENT:], (arrival, is_high)]
    return aside - cleared, cleared, Witnesses(next_surprise, next_distance, count, tuple(recent))
