"""Weighs a committee's candidates by their errors on its latest rows, each predicted from the rows before it.

The candidates are the members and, where there is an archive, that SVM alone and that SVM plus the first member's
fit to what it misses.
"""

from typing import NamedTuple

import numpy as np

from livesvm.forecast.committee import shift
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.committee.timeline import known_before, known_before_repeats
from livesvm.forecast.committee.weights import best_weights
from livesvm.lssvm.machine import LeastSquaresMachine

LONGEST_GAP = 64  # rows between a row and the last known result; beyond this, weights hardly change
_HALF_LIFE, _TABLE_HALF_LIFE = 300.0, 2000.0  # in rows, of the errors
_SAMPLED_DOUBT = 100.0  # rows. Lab samples are few, and most of them have also chosen the members' scales
_HONEST_STEP = 25  # rows that are scored under the same weights


class Blend(NamedTuple):
    """For rows that come a certain gap after the last known result."""

    weights: np.ndarray
    errors: np.ndarray  # on the scored rows: candidates × rows × outputs
    shifts: np.ndarray  # to add to the outputs, after none of the scored rows, after one, and so on


class Weighing:
    """It stands for the machines as they are now, and only caches."""

    def __init__(
        self,
        settings: CommitteeSettings,
        machines: list[LeastSquaresMachine],
        rows: np.ndarray,
        scored: slice,
        archive_misses: np.ndarray | None,
    ) -> None:
        """`rows` are the positions of the machines' rows, of which the slice `scored` counts."""
        self.scored = scored
        self._settings = settings
        self._machines = machines
        self._rows = rows
        self._archive_misses = archive_misses
        self._half_life = _HALF_LIFE if settings.has_time else _TABLE_HALF_LIFE
        self._doubt = _SAMPLED_DOUBT * settings.is_sampled
        self._blends: dict[int, Blend] = {}

    def rounded(self, gaps: np.ndarray) -> np.ndarray:
        """The usual gap, or for a longer one a power of two."""
        settings = self._settings
        if not settings.has_time:
            return np.zeros_like(gaps)
        longer = np.minimum(np.exp2(np.ceil(np.log2(np.maximum(gaps, 1)))), LONGEST_GAP).astype(np.int64)
        is_usual = gaps < settings.frame.delay + settings.frame.batch
        return np.where(is_usual, settings.usual_gap, np.maximum(longer, settings.usual_gap + 1))

    def known_at(self, gap: int) -> np.ndarray:
        """For each row from the first scored one on, how many have their results."""
        if not self._settings.has_time:
            return (
                known_before_repeats(self._machines[0].points.part(slice(self.scored.start, None))) + self.scored.start
            )
        return (known_before(self._rows, gap) if gap else np.arange(len(self._rows)))[self.scored.start :]

    def blend(self, gap: int) -> Blend:
        if gap not in self._blends:
            errors = self._errors(self.known_at(gap))
            weights = self._weights(errors, gap)
            self._blends[gap] = Blend(weights, errors, self._shifts(weights, errors, gap))
        return self._blends[gap]

    def replayed(self, known: np.ndarray) -> np.ndarray:
        """The committee's errors on the scored rows under the present weights, each from the first `known` rows."""
        usual_gap = self._settings.usual_gap
        usual = self.blend(usual_gap)
        if np.array_equal(known, self.known_at(usual_gap)):
            return self._blended(usual, usual.errors, known)
        candidates = self._errors(known)
        errors = self._blended(usual, candidates, known)
        gaps = self.rounded(np.arange(self.scored.start, len(self._rows)) - known)
        if (is_far := gaps > usual_gap).any():  # these all get the weights of the middle one
            middle = int(np.sort(gaps[is_far])[is_far.sum() // 2])
            errors[is_far] = self._blended(self.blend(middle), candidates, known)[is_far]
        return errors

    def honest_errors(self) -> np.ndarray:
        """On the scored rows, under weights that come from earlier rows too, and with no correction for shifts."""
        gap = self._settings.usual_gap
        candidates = self.blend(gap).errors
        errors = np.empty(candidates.shape[1:])
        for start in range(0, len(errors), _HONEST_STEP):
            part = slice(start, start + _HONEST_STEP)
            errors[part] = _weighted(self._weights(candidates[:, : max(start - gap, 0)], gap), candidates[:, part])
        return errors

    def _errors(self, known: np.ndarray) -> np.ndarray:
        count = self.scored.stop - self.scored.start
        members = [machine.errors(known)[0][:count] for machine in self._machines]
        if self._archive_misses is None:
            return np.array(members)
        plain, on_misses = np.hsplit(members[0], 2)
        return np.array([plain, *members[1:], self._archive_misses[self.scored], on_misses])

    def _weights(self, errors: np.ndarray, gap: int) -> np.ndarray:
        designs = self._settings.designs
        is_allowed = np.ones(len(errors), bool)
        if gap > self._settings.usual_gap:  # the results that it quotes would be staler than those it learned with
            is_allowed[: len(designs)] = [not design.recipe.quotes_results for design in designs]
        weights = np.zeros(len(errors))
        weights[is_allowed] = best_weights(errors[is_allowed], self._half_life, self._doubt)
        return weights

    def _shifts(self, weights: np.ndarray, errors: np.ndarray, gap: int) -> np.ndarray:
        if not self._settings.has_time or self._settings.frame.has_classes:
            return np.zeros((errors.shape[1] + 1, errors.shape[2]))
        shifts = shift.corrections(_weighted(weights, self._errors(self.known_at(0)) if gap else errors))
        applied = shifts[np.maximum(self.known_at(gap) - self.scored.start, 0)]
        return shift.trust_in(applied, _weighted(weights, errors)) * shifts

    def _blended(self, blend: Blend, candidates: np.ndarray, known: np.ndarray) -> np.ndarray:
        shifts = blend.shifts[np.maximum(known[: candidates.shape[1]] - self.scored.start, 0)]
        return _weighted(blend.weights, candidates) - shifts


def _weighted(weights: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return (weights @ candidates.reshape(len(weights), -1)).reshape(candidates.shape[1:])
