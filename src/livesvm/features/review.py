"""What the rows up to a checkpoint say about the columns: which are features, and which cells are not values."""

import re
from typing import NamedTuple

import numpy as np

from livesvm.features.extremes import missing_code, reach_of
from livesvm.features.layout import Layout, covered_cycles
from livesvm.reading.cells import codes_of
from livesvm.reading.schema import Column, Schema

NUMBERED_ID = "a running number or an id"

_ID_NAME = re.compile(r"(?i)(\b|_)(id|no|nr|num|number|index|serial|coil|heat|batch|lot|unnamed)(\b|_)|[号#]")
_HEAD = 5000  # cells that tell whether a column is an id
_FEWEST_IDS = 10
_DISTINCT_SHARE = 0.8  # above this, text names rows rather than categories
# No instrument reads this many times further out than its other readings, in at most this share of them.
_WILD = ((1e4, 0.05), (1e12, 0.4))


class Declared(NamedTuple):
    """What the user has said about the columns, which are known by position."""

    ignore: frozenset[int]
    use: frozenset[int]
    na: tuple[str, ...]
    may_guess_codes: bool
    retest: str | None
    has_cycles: bool

    @property
    def codes(self) -> list[float]:
        return codes_of(self.na)


class Review(NamedTuple):
    rows: int
    features: list[int]
    ignored: dict[str, str]  # with the reason
    layout: Layout
    codes: np.ndarray  # by column: a guessed code for "missing", or NaN
    low: np.ndarray  # by column: the ends of what an input can be
    high: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, schema: Schema, declared: Declared) -> "Review":
        codes = np.full(len(schema.columns), np.nan)
        low, high = np.repeat([[-np.inf], [np.inf]], len(schema.columns), axis=1)
        features = []
        ignored = dict(schema.left_out)
        cycles = []
        for at, column in enumerate(schema.columns):
            values = cells[:, at]
            values = values[~np.isnan(values)]
            if column.kind == "number":
                values = values[~np.isin(values, declared.codes)] if declared.na else values
                if declared.may_guess_codes and column.missing_code not in declared.codes:
                    codes[at] = column.missing_code or missing_code(values)
                    values = values[values != codes[at]]
            if at >= schema.input_count:
                continue
            if reason := _why_ignored(at, values, len(cells), schema, declared):
                ignored[column.name] = reason
                codes[at] = np.nan
                continue
            features.append(at)
            if column.kind == "number":
                low[at], high[at] = _ends(values, has_code=not np.isnan(codes[at]))
            elif column.kind == "date" and declared.has_cycles:
                cycles += [(at, cycle) for cycle in covered_cycles(values)]
        layout = Layout.of(
            [at for at in features if schema.columns[at].kind == "number"],
            cycles,
            [at for at in features if schema.columns[at].is_category],
        )
        return cls(len(cells), features, ignored, layout, codes, low, high)

    def require_features(self) -> None:
        if not self.features:
            reasons = "".join(f" {name!r} is ignored ({reason})." for name, reason in self.ignored.items())
            raise ValueError(f"No column is left to learn from.{reasons}")

    def is_wild(self, cells: np.ndarray) -> np.ndarray:
        return (cells < self.low) | (cells > self.high)

    def is_wild_reading(self, cells: np.ndarray) -> np.ndarray:
        """Wild, and not the column's code for no reading."""
        return self.is_wild(cells) & (cells != self.codes)


def _ends(values: np.ndarray, has_code: bool) -> tuple[float, float]:
    """Of what an input can be. A column that has one code may have others, which lie outside."""
    middle, reach = min((reach_of(values, *rule) for rule in _WILD), key=lambda found: found[1])
    low, high = middle - reach, middle + reach
    while has_code and not np.isnan(code := missing_code(values := values[(values >= low) & (values <= high)])):
        low, high = (
            ((code + values[values > code].min()) / 2, high)
            if code < middle
            else (low, (code + values[values < code].max()) / 2)
        )
    return low, high


def _why_ignored(at: int, values: np.ndarray, rows: int, schema: Schema, declared: Declared) -> str | None:
    column = schema.columns[at]
    if at in declared.ignore:
        return "as asked"
    if at in declared.use:
        return None
    if at == schema.time and column.kind != "date":
        return "the time"
    if len(values) == 0:
        return "empty"
    return _why_an_id(column, values[:_HEAD], rows)


def _why_an_id(column: Column, head: np.ndarray, rows: int) -> str | None:
    if column.is_category:
        distinct = len(np.unique(head))
        is_free = distinct > max(_FEWEST_IDS - 1, _DISTINCT_SHARE * len(head))
        are_remarks = distinct == len(head) and rows > _FEWEST_IDS * len(head)
        return "an id or free text" if is_free or are_remarks else None
    if column.kind == "date" or len(head) < _FEWEST_IDS:
        return None
    if (head != head.round()).any() or len(np.unique(head)) < len(head):
        return None
    is_running = abs(np.sign(np.diff(head)).mean()) > 0.9 or np.ptp(head) < 1.5 * rows
    return NUMBERED_ID if is_running or _ID_NAME.search(column.name) else None
