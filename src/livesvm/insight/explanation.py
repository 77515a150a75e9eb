"""Splits each prediction into a typical value, a share for each input, and a share for drift."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from livesvm.features.layout import NO_COLUMN
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.expansions import Expansion, expansions_of
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.member import Guess
from livesvm.forecast.queries import Queries
from livesvm.insight.shares import shares_of
from livesvm.lssvm.blas import one_blas_thread

_BACKGROUND_ROWS = 400  # over which each input's shares average zero
_NEWEST_ROWS = 2000  # of a series, that those are spread over
_REFERENCE_PAIRS, _REFERENCE_SPREAD = 4, 0.6
_CELLS_A_CHUNK = 2_000_000


class Explanation(NamedTuple):
    """Of a number, or of the probability of the class that is predicted."""

    typical: np.ndarray
    shares: np.ndarray  # a column for each input
    drift: np.ndarray


@one_blas_thread()
def explain(
    forecaster: Forecaster, queries: Queries, guess: Guess, inputs: list[int], typical_row: np.ndarray
) -> Explanation:
    """`guess` is the member's answer to the `queries`."""
    member, series = forecaster.member, forecaster.series
    expansions = expansions_of(member, series)
    if expansions is None:
        return _by_swapping(forecaster, queries, guess, inputs, typical_row)
    has_drift = member.settings.lags > 0 or (
        isinstance(member, Committee) and (member.settings.has_time or bool(member.settings.frame.changes))
    )
    rows = series.known[-_NEWEST_ROWS:] if has_drift else series.known
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, _BACKGROUND_ROWS).round().astype(np.int64))]
    background = Queries(series, rows, np.full(len(rows), len(series.values)))
    shares = np.zeros((len(queries.rows), len(inputs)))
    for expansion in expansions:
        shares += _centred_shares(expansion, queries, background, inputs)
    typical = series.labels[rows].mean() if has_drift else member.answer(background).value.mean()
    rest = guess.value - typical - shares.sum(axis=1)
    if not has_drift:  # it is only rounding
        shares[np.arange(len(shares)), np.abs(shares).argmax(axis=1)] += rest
        rest = np.zeros(len(rest))
    return Explanation(np.full(len(rest), typical), shares, rest)


def _centred_shares(expansion: Expansion, queries: Queries, background: Queries, inputs: list[int]) -> np.ndarray:
    """A lag's or an indicator's share goes to its column."""
    place_of = {column: place for place, column in enumerate(inputs)}
    places = np.array([place_of.get(owner, NO_COLUMN) for owner in expansion.owners.tolist()])
    (owned,) = (places != NO_COLUMN).nonzero()
    folding = sparse.csr_array((np.ones(len(owned)), (owned, places[owned])), (len(places), len(inputs)))
    usual = expansion.features(background)
    references = _references(usual.toarray() if sparse.issparse(usual) else usual, expansion.numbers)

    def folded(features: Any) -> np.ndarray:
        return shares_of(expansion, features, references) @ folding

    step = 1 + _CELLS_A_CHUNK // len(places)
    parts = (queries.part(slice(at, at + step)) for at in range(0, len(queries.rows), step))
    return np.vstack([folded(expansion.features(part)) for part in parts]) - folded(usual).mean(axis=0)


def _references(usual: np.ndarray, numbers: int) -> np.ndarray:
    """Pairs on either side of the mean. Paths from one point alone would all share the model's error there."""
    mean = usual.mean(axis=0)
    offsets = _REFERENCE_SPREAD * (usual[np.linspace(0, len(usual) - 1, _REFERENCE_PAIRS).astype(np.int64)] - mean)
    offsets[:, numbers:] = 0.0
    return np.vstack((mean + offsets, mean - offsets))


def _by_swapping(
    forecaster: Forecaster, queries: Queries, guess: Guess, inputs: list[int], typical_row: np.ndarray
) -> Explanation:
    """The typical row's cells give way to each row's, one at a time, first to last and last to first."""
    count = len(inputs)
    forward = np.arange(count + 1)[:, None] > np.arange(count)
    is_own = np.ones((2 * count + 2, len(typical_row)), bool)
    is_own[:, inputs] = np.vstack((forward, forward[:, ::-1]))
    winners = None if guess.scores is None else guess.scores.argmax(axis=1)

    def outputs(guessed: Guess, rows: np.ndarray) -> np.ndarray:
        if winners is None:
            return guessed.value
        return forecaster.probabilities(guessed)[np.arange(len(rows)), winners[rows]]

    everyone = np.arange(len(queries.rows))
    paths = []
    for some in np.array_split(everyone, min(1 + len(everyone) * is_own.size // _CELLS_A_CHUNK, len(everyone))):
        values = np.where(is_own, queries.part(some).values[:, None], typical_row).reshape(-1, len(typical_row))
        rows = some.repeat(len(is_own))
        paths.append(outputs(forecaster.guess_varied(queries.part(rows), values, False), rows))
    ahead, back = np.concatenate(paths).reshape(-1, 2, count + 1).transpose(1, 0, 2)
    shares = (np.diff(ahead) + np.diff(back)[:, ::-1]) / 2
    return Explanation(ahead[:, 0], shares, outputs(guess, everyone) - ahead[:, 0] - shares.sum(axis=1))
