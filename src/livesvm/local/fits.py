"""For each query: pool the nearest clusters, weigh their nearest rows, fit a small SVR, and predict."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit
from livesvm.cluster.distances import least_at, squared_distances
from livesvm.kernels.dense import GRAIN, sweep_dense
from livesvm.kernels.functions import Form
from livesvm.kernels.panels import Sources, pack
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import aligned
from livesvm.kernels.sink import Sink
from livesvm.local.search import offer
from livesvm.solver.dual import Dual
from livesvm.solver.smo import solve_block
from livesvm.solver.survey import extremes


class History(NamedTuple):
    """By slot, except where noted."""

    rows: Rows
    columns: np.ndarray
    excluded: np.ndarray  # the slots that are gone or set aside
    cluster: np.ndarray
    offered: np.ndarray  # the slots that stand for their clusters
    offers: np.ndarray  # by cluster: how many those are
    target: np.ndarray
    weight: np.ndarray
    arrival: np.ndarray


class Recipe(NamedTuple):
    form: Form
    C: float
    epsilon: float
    tol: float
    most_steps: int
    floor: float  # on the distances that weights are the inverse of
    half_life: float


class Fits(NamedTuple):
    """By query. The last three have a column for each past row used; a slot of −1 is an unused place."""

    prediction: np.ndarray
    gap: np.ndarray
    cluster: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    coefs: np.ndarray


@jit
def _pool(distances: np.ndarray, history: History, nearest: int, wanted: int, pooled: np.ndarray) -> None:
    """Mark clusters, in order of their nearest member, until they offer `wanted` rows."""
    pooled[:] = False
    pooled[history.cluster[nearest]] = True
    if history.offers[history.cluster[nearest]] >= wanted:
        return
    reach, limit = np.full(len(pooled), np.inf), np.inf
    for slot in range(np.uintp(len(distances))):
        if distances[slot] < limit:  # nothing beyond a cluster that offers enough by itself can be needed
            cluster = history.cluster[slot]
            reach[cluster] = min(reach[cluster], distances[slot])
            limit = distances[slot] if history.offers[cluster] >= wanted else limit
    reaches, clusters, count = np.full(wanted, np.inf), np.empty(wanted, np.int64), 0
    for cluster in range(len(reach)):
        if reach[cluster] < reaches[-1]:
            count = offer(reach[cluster], cluster, reaches, clusters, count)
    for cluster in clusters[:count]:
        if wanted > 0:
            pooled[cluster] = True
            wanted -= history.offers[cluster]


@jit
def _choose(
    distances: np.ndarray, history: History, pooled: np.ndarray, recipe: Recipe, slots: np.ndarray, weights: np.ndarray
) -> int:
    """Fill in the nearest rows on offer and their weights, whose mean is 1. Returns how many there are."""
    count, newest, total = 0, 0, 0.0
    weights[:] = worst = np.inf
    offered = history.offered
    for at in range(len(offered) - 1, -1, -1):
        slot = offered[np.uintp(at)]
        if distances[np.uintp(slot)] < worst and pooled[history.cluster[slot]]:
            count = offer(distances[slot], slot, weights, slots, count)
            worst = weights[-1]
    for slot in slots[:count]:
        newest = max(newest, history.arrival[slot])
    for at, slot in enumerate(slots[:count]):
        recency = 2.0 ** max((history.arrival[slot] - newest) / recipe.half_life, -100.0)
        weights[at] = history.weight[slot] * recency / max(np.sqrt(weights[at]), recipe.floor)
        total += weights[at]
    for at in range(count):
        weights[at] *= count / total
    return count


@jit
def _block(rows: Rows, index: np.ndarray, sources: Sources, form: Form, no_sink: Sink) -> np.ndarray:
    block = aligned(len(index) * len(sources.slots), sources.offsets).reshape((len(index), len(sources.slots)))
    sink = Sink(block, no_sink.lines, no_sink.coefs, no_sink.groups, no_sink.outputs, no_sink.sums)
    sweep_dense(rows, index, sources, form, sink, (np.array((0, GRAIN)), no_sink.lines))
    return block


@jit
def fit_locally(queries: Rows, part: np.ndarray, history: History, recipe: Recipe, no_sink: Sink, fits: Fits) -> None:
    distances, pooled = np.empty(len(history.cluster)), np.empty(len(history.offers), np.bool_)
    for query in part:
        squared_distances(
            queries.values[query * queries.width : (query + 1) * queries.width], history.columns, distances
        )
        for slot in history.excluded:
            distances[slot] = np.inf
        nearest = least_at(distances)
        if distances[nearest] == np.inf:
            fits.prediction[query] = np.nan
            continue
        _pool(distances, history, nearest, fits.slots.shape[1], pooled)
        count = _choose(distances, history, pooled, recipe, fits.slots[query], fits.weights[query])
        slots, beta = fits.slots[query, :count], fits.coefs[query, :count]

        sources = pack(history.rows, slots, recipe.form, distances)
        block = _block(history.rows, slots, sources, recipe.form, no_sink)
        line = _block(queries, np.full(1, query), sources, recipe.form, no_sink)

        dual = Dual(beta, np.empty(count), np.empty(count), np.empty(count), recipe.epsilon)
        for at in range(count):
            dual.residual[at], dual.upper[at] = history.target[slots[at]], recipe.C * fits.weights[query, at]
            dual.lower[at] = -dual.upper[at]
        solve_block(block, dual, history.target[slots[0]], 0.95 * recipe.tol, recipe.most_steps)
        output = 0.0
        for at in range(count):
            dual.residual[at] = history.target[slots[at]]
        for at in range(count):
            output += beta[at] * line[0, at]
            for other in range(np.uintp(count)):
                dual.residual[other] -= beta[at] * block[at, other]
        top, bottom, intercept, _ = extremes(dual)
        fits.prediction[query], fits.gap[query] = output + intercept, top - bottom
        fits.cluster[query] = history.cluster[nearest]
