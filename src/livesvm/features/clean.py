"""The records as a model takes them: codes and wild cells missing, spellings as categories, and retests combined."""

from collections.abc import Callable
from operator import itemgetter
from statistics import fmean

import numpy as np

from livesvm._growing import Growing
from livesvm._undo import Undo
from livesvm.features.checkpoints import Checkpoint
from livesvm.features.layout import DAY
from livesvm.features.review import Declared, Review
from livesvm.reading.batch import Batch
from livesvm.records.records import Records
from livesvm.records.spellings import pointed_to

_COMBINE: dict[str | None, Callable[[list[float]], float]] = {"mean": fmean, "min": min, "max": max}
_ALWAYS_REVIEWED = 256  # rows
_MOST_FUTURE_ROWS = 200  # more than these after a gap are the series going on
_LEAST_FUTURE_GAP = 180 * DAY
_FUTURE_SPANS = 10  # of the series so far, for a time that is a plain number


class CleanRows:
    """`values` has a row for each record that has its inputs, but for any that are dated far ahead."""

    review: Review

    def __init__(self, columns: int) -> None:
        self._values = Growing(np.empty((0, columns)))
        self._checkpoint = Checkpoint()
        self._reviewable = 0  # rows

    @property
    def values(self) -> np.ndarray:
        return self._values.items

    def follow(self, records: Records, declared: Declared, start: int, undo: Undo) -> int:
        """The records have changed from `start` on. Returns where the values or the review may have."""
        count = _rows_up_to_now(records)
        start = min(start, count, len(self.values))
        cells = records.fields["cells"][:count]
        undo.attributes(self)
        before = self._reviewable
        self._reviewable = self._rows_to_review(cells, records.schema.input_count, start)
        reviewed = self._checkpoint.follow(
            cells[: self._reviewable], records.schema.numbers, min(start, before, self._reviewable), undo
        )
        if start == 0 or start < reviewed or reviewed != self.review.rows:
            self.review = Review.of(cells[:reviewed], records.schema, declared)
            start = 0
        values = self.of_cells(cells[start:], records, declared)
        self._combine_tests(values, start, records, declared)
        self._values.splice(start, values, undo)
        return start

    def of_cells(self, cells: np.ndarray, records: Records, declared: Declared) -> np.ndarray:
        """For cells as the records hold them."""
        values = cells.copy()
        for at in self._category_columns(records):
            spellings = records.spellings[at]
            values[:, at] = spellings.categories(values[:, at])
            if declared.na:
                values[np.isin(values[:, at], spellings.known_categories(declared.na)), at] = np.nan
        return self._without_codes(values, records, declared)

    def of_batch(self, batch: Batch, records: Records, declared: Declared) -> np.ndarray:
        """Rows to predict, cleaned by what the records have shown. A category that they lack is −1."""
        values = np.array(batch.cells, order="C")
        for at, spellings in batch.spellings.items():
            values[:, at] = pointed_to(records.spellings[at].known_categories(spellings), values[:, at])
        return self._without_codes(values, records, declared)

    def _rows_to_review(self, cells: np.ndarray, inputs: int, start: int) -> int:
        """Up to the newest result. If the rows that wait were reviewed, each of their results would redo the review."""
        fewest = min(len(cells), _ALWAYS_REVIEWED)
        if len(labelled := (~np.isnan(cells[start:, inputs:])).nonzero()[0]):
            return max(start + int(labelled[-1]) + 1, fewest)
        if start >= self._reviewable or start == 0:
            return max(min(self._reviewable, start), fewest)
        return self._rows_to_review(cells, inputs, 0)

    def _category_columns(self, records: Records) -> list[int]:
        schema = records.schema
        return [*self.review.layout.categories.tolist(), *(at for at in schema.categories if at >= schema.input_count)]

    def _without_codes(self, values: np.ndarray, records: Records, declared: Declared) -> np.ndarray:
        values[(values == self.review.codes) | self.review.is_wild(values)] = np.nan
        if declared.na and (codes := declared.codes):
            numbers = values[:, records.schema.numbers]
            values[:, records.schema.numbers] = np.where(np.isin(numbers, codes), np.nan, numbers)
        return values

    def _combine_tests(self, values: np.ndarray, start: int, records: Records, declared: Declared) -> None:
        if not records.tests:
            return
        for row, key in enumerate(records.fields["key"][start : start + len(values)].tolist()):
            for target, (results, rule) in records.tests.get(key, {}).items():
                at = records.schema.input_count + target
                if real := [each for each in results if each not in (self.review.codes[at], *declared.codes)]:
                    values[row, at] = _COMBINE.get(rule or declared.retest, itemgetter(-1))(real)


def _rows_up_to_now(records: Records) -> int:
    """A few rows that come after a gap longer than the whole series have a mistyped time, unless confirmed."""
    count = records.matched
    time = records.schema.time
    if time is None or count < 3:
        return count
    times = records.fields["order"][:count]
    first = max(count - _MOST_FUTURE_ROWS, count // 2 + 1)
    spans = times[first - 1 : -1] - times[0]
    least = (
        np.maximum(spans, _LEAST_FUTURE_GAP) if records.schema.columns[time].kind == "date" else _FUTURE_SPANS * spans
    )
    is_gap = (times[first:] - times[first - 1 : -1] > least) & (spans > 0)
    for position in first + is_gap.nonzero()[0]:
        if not records.fields["is_confirmed"][position:count].any():
            return int(position)
    return count
