"""Which rows are unlike those learned, and why."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from livesvm.notes import spelled
from livesvm.table.state import State

_MOST_REASONS = 6  # for one row


def is_unusual(state: State, values: np.ndarray) -> np.ndarray:
    derived = state.derived
    flags = derived.ranges.is_outside(values).any(axis=1) | derived.ranges.has_many_blanks(values)
    return flags | _is_unlearned(state, values).any(axis=1) | derived.novelty.flags(values, derived.newest_learned)


def reasons(
    state: State, values: np.ndarray, cells: np.ndarray, text_of: Callable[[int, int], str | None]
) -> list[str]:
    """For rows that are unusual, or have wild `cells`. `text_of` spells a row's category in a column."""
    derived, names = state.derived, state.records.schema.names
    ranges, review = derived.ranges, derived.review

    def usual(at: int) -> str:
        return "" if np.isnan(ranges.low[at]) else f" (usually {spelled(ranges.low[at])} to {spelled(ranges.high[at])})"

    found: dict[int, list[str]] = defaultdict(list)
    is_wild = review.is_wild_reading(cells)
    for row, at in np.argwhere(ranges.is_outside(values) | is_wild).tolist():
        found[row].append(f"{names[at]} is {spelled(cells[row, at])}{usual(at)}")
    for row, place in np.argwhere(_is_unlearned(state, values)).tolist():
        at = int(review.layout.categories[place])
        found[row].append(f"{names[at]} is {text_of(row, at)}, which has not been learned")
    readings = ranges.readings[ranges.blank_shares[ranges.readings].argsort(kind="stable")]
    is_blank = np.isnan(values[:, readings]) & ~is_wild[:, readings] & ranges.has_many_blanks(values)[:, None]
    for row, place in np.argwhere(is_blank).tolist():
        found[row].append(f"{names[readings[place]]} is missing{usual(readings[place])}")
    if others := [row for row in range(len(values)) if row not in found]:
        for row, at in zip(others, derived.novelty.farthest_columns(values[others]).tolist(), strict=True):
            if at in review.layout.numbers:
                found[row].append(f"{names[at]} is {spelled(values[row, at])}{usual(at)}, which is odd with the others")
            else:
                found[row].append(f"{names[at]} is odd with the other inputs")
    return [_joined(found[row]) for row in range(len(values))]


def _joined(found: list[str]) -> str:
    more = len(found) - _MOST_REASONS
    return "; ".join(found[:_MOST_REASONS]) + f"; and {more} more" * (more > 0)


def _is_unlearned(state: State, values: np.ndarray) -> np.ndarray:
    """For each cell in the columns of categories."""
    columns = state.derived.review.layout.categories
    flags = np.zeros((len(values), len(columns)), bool)
    if len(columns) == 0:
        return flags
    for forecaster in state.derived.forecasters:
        flags |= forecaster.member.is_unlearned(values, columns)
    return flags & ~np.isnan(values.take(columns, axis=1))
