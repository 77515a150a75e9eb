"""Ward's merging for weighted points. SciPy's takes no weights, and needs all the distances at once."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm.cluster.distances import least_at, squared_distances

_PIECE = 512  # the fewest points taken in at a time


class Groups(NamedTuple):
    member: np.ndarray  # for each point, one member that names its group
    cost: float  # Σ weight × squared distance from the group's mean


def ward_groups(
    points: np.ndarray, weights: np.ndarray, kinds: np.ndarray, most: int, fewest: int = 0, allowance: float = 0.0
) -> Groups:
    """Join points of the same kind, cheapest union first, until `most` groups remain.

    Then go on toward `fewest`, for as long as the whole cost stays under `allowance`.
    Points beyond twice `most` are taken in a piece at a time, so the time is linear in their number.
    """
    parents, alive, cost = np.arange(len(points)), np.empty(0, np.int64), 0.0
    centres, masses = np.empty((0, points.shape[1])), np.empty(0)
    start, stop = 0, most + max(most, _PIECE)
    while start < len(points):
        alive = np.concatenate((alive, parents[start:stop]))
        centres, masses = np.concatenate((centres, points[start:stop])), np.concatenate((masses, weights[start:stop]))
        columns, spare = centres.T.copy(), allowance - cost if stop >= len(points) else 0.0
        joined, spent = _merge(columns, masses, kinds[alive], most, fewest, spare)
        parents[alive], cost = alive[joined], cost + spent
        stays = joined == np.arange(len(alive))
        alive, centres, masses = alive[stays], columns.T[stays], masses[stays]
        start, stop = stop, stop + max(most, _PIECE)
    while (parents != (roots := parents[parents])).any():
        parents = roots
    return Groups(parents, cost)


@jit_inline
def _cheapest_partner(
    point: int, columns: np.ndarray, masses: np.ndarray, kinds: np.ndarray, position: np.ndarray, costs: np.ndarray
) -> int:
    for feature in range(len(position)):
        position[feature] = columns[feature, point]
    squared_distances(position, columns, costs)
    mass, kind = masses[point], kinds[point]
    for other in range(np.uintp(len(costs))):
        cost = costs[other] * mass * (masses[other] / (mass + masses[other]))
        costs[other] = cost if kinds[other] == kind else np.inf
    costs[point] = np.inf
    return least_at(costs)


@jit
def _merge(
    columns: np.ndarray, masses: np.ndarray, kinds: np.ndarray, most: int, fewest: int, allowance: float
) -> tuple[np.ndarray, float]:
    """Merge in place. Returns what each point joined (itself, if it remains), and the cost.

    A union never makes a neighbour cheaper, so a stale cost is a lower bound and is renewed only when it is least.
    """
    size, spent = len(masses), 0.0
    joined, best = np.arange(size), np.zeros(size)
    position, costs = np.empty(len(columns)), np.empty(size)
    while size > fewest:
        point = least_at(best)
        if best[point] == np.inf or (size <= most and spent + best[point] >= allowance):
            break
        partner = _cheapest_partner(point, columns, masses, kinds, position, costs)
        if costs[partner] > best[point]:
            best[point] = costs[partner]
            continue
        masses[point] += masses[partner]
        for feature in range(len(columns)):
            columns[feature, point] += (
                (columns[feature, partner] - columns[feature, point]) * masses[partner] / masses[point]
            )
        joined[partner], best[partner], kinds[partner] = point, np.inf, -1
        size, spent = size - 1, spent + costs[partner]
    return joined, spent
