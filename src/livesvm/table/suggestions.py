"""What to change in each row so that its predictions reach an aim."""

from typing import Any, NamedTuple

import numpy as np

from livesvm._slow import announce_slow_work
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.member import Guess
from livesvm.forecast.queries import Queries
from livesvm.insight.neighbourhood import Neighbourhood
from livesvm.insight.suggestion import Aims, Dial, Search, Suggestion
from livesvm.limits import MOST_SUGGESTED, MOST_VARIED, check_count
from livesvm.lssvm.blas import one_blas_thread
from livesvm.notes import Note, spelled
from livesvm.reading.batch import Batch
from livesvm.reading.cells import folded
from livesvm.table import bounds, outputs, unusual, views
from livesvm.table.state import State

_FEW_ROWS = 5
_NEAR_ENOUGH = 0.02  # of an interval's half-width, to an aim that is one value
_LIKELIER_THAN_NOT = 0.55  # the probability that counts as reaching a class
_STRANGEST = 1.5  # a row that is this strange already may stay so

_CAUTION = Note(
    "association",
    "Suggestions rest on what went together in past rows, which need not be cause and effect. "
    "Check them against what you know of the process, and try a small change first.",
)


class _Aim(NamedTuple):
    forecaster: Forecaster
    low: float
    high: float
    place: int | None = None  # of the class that is aimed at, whose probability the range is for

    def measure(self, guess: Guess) -> np.ndarray:
        return guess.value if self.place is None else self.forecaster.probabilities(guess)[:, self.place]


def suggestions(state: State, batch: Batch, aim: Any, vary: Any) -> tuple[outputs.Columns, list[Note]]:
    check_count("The table to suggest for", len(batch.cells), MOST_SUGGESTED, "rows")
    if len(batch.cells) == 0:
        raise ValueError("The table has no rows.")
    if len(batch.cells) > _FEW_ROWS:
        announce_slow_work()
    values = state.derived.clean.of_batch(batch, state.records, state.derived.declared)
    with one_blas_thread():
        return _Adviser(state, values, _aims(state, aim), _dials(state, vary)).columns(), [*batch.notes, _CAUTION]


class _Adviser:
    def __init__(self, state: State, values: np.ndarray, aims: list[_Aim], dials: dict[int, Dial]) -> None:
        derived = state.derived
        self._state = state
        self._values = values
        self._aims = aims
        self._dials = dials
        self._varied = list(dials)
        self._queries: list[Queries] = [aim.forecaster.queries(values) for aim in aims]
        self._guesses = [aim.forecaster.member.answer(each) for aim, each in zip(aims, self._queries, strict=True)]
        self._has_lags = any(aim.forecaster.member.settings.lags for aim in aims)
        past = derived.clean.values[derived.rows_with_results()]
        self._neighbourhood = Neighbourhood(past, derived.novelty.encoding, self._varied)

    def columns(self) -> outputs.Columns:
        records = self._state.records
        found = [self._search(row) for row in range(len(self._values))]
        is_reached = np.array([each is not None and each.is_reached for each in found])
        changed = self._values.copy()
        for row, each in enumerate(found):
            if each is not None:
                changed[row, self._varied] = each.values
        names = records.schema.names
        columns: outputs.Columns = {
            f"{names[at]}_suggested": np.where(is_reached, changed[:, at], np.nan) for at in self._varied
        }
        expected = {}
        for (forecaster, *_), queries, guess in zip(self._aims, self._queries, self._guesses, strict=True):
            name = forecaster.name
            columns[f"{name}_predicted"] = outputs.target_columns(records, forecaster, guess, self._values)[
                f"{name}_predicted"
            ]
            after = outputs.target_columns(
                records, forecaster, forecaster.guess_varied(queries, changed, True), changed
            )
            expected[name] = after[f"{name}_predicted"]
            for label, each in after.items():
                suffix = label.removeprefix(name).removeprefix("_predicted")
                blank = np.array(np.nan if each.dtype.kind == "f" else None)
                columns[f"{name}_expected{suffix}"] = np.where(is_reached, each, blank)
        words = [self._words(row, each, expected) for row, each in enumerate(found)]
        return columns | {"reaches_aim": is_reached, "suggestion": np.array(words, object)}

    def _search(self, row: int) -> Suggestion | None:
        own = self._values[row]
        start = np.where(np.isnan(own), self._state.derived.ranges.typical, own)[self._varied]

        def rows_of(trials: np.ndarray) -> np.ndarray:
            rows = np.tile(own, (len(trials), 1))
            rows[:, self._varied] = trials
            return rows

        def predict(trials: np.ndarray) -> np.ndarray:
            same = np.full(len(trials), row)
            pairs = zip(self._aims, self._queries, strict=True)
            return np.column_stack(
                [
                    aim.measure(aim.forecaster.guess_varied(each.part(same), rows_of(trials), True))
                    for aim, each in pairs
                ]
            )

        limit = np.clip(self._neighbourhood.strangeness(rows_of(start[None]))[0], 1.0, _STRANGEST)

        def is_allowed(trials: np.ndarray) -> np.ndarray:
            rows = rows_of(trials)
            return (self._neighbourhood.strangeness(rows) <= limit) & ~unusual.is_unusual(self._state, rows)

        return Search(start, list(self._dials.values()), self._aims_of(row), predict, is_allowed).run()

    def _aims_of(self, row: int) -> Aims:
        entries = []
        for aim, guess in zip(self._aims, self._guesses, strict=True):
            unit = 1.0
            if aim.place is None:
                width = aim.forecaster.half_widths(guess, self._values)[row]
                unit = width if 0 < width < np.inf else np.nanstd(aim.forecaster.series.labels) or 1.0
            room = _NEAR_ENOUGH * unit if aim.low == aim.high else 0.0
            entries.append((aim.low - room, aim.high + room, unit))
        return Aims(*np.array(entries).T)

    def _words(self, row: int, found: Suggestion | None, expected: dict[str, np.ndarray]) -> str:
        if found is None:
            return "None: whatever these inputs are set to, the row is unlike those that the model has learned."
        names = self._state.records.schema.names
        moves = [
            f"set {names[at]} to {spelled(new)}"
            if np.isnan(old)
            else f"{'raise' if new > old else 'lower'} {names[at]} from {spelled(old, 6)} to {spelled(new, 6)}"
            for at, old, new in zip(self._varied, self._values[row, self._varied], found.values, strict=True)
            if new != old
        ]
        if found.is_reached:
            text = ", and ".join(moves) or ("hold the inputs as they are" if self._has_lags else "no change is needed")
            return f"{text[0].upper()}{text[1:]}."
        nearest = ", ".join(
            f"{name} {spelled(each[row]) if each.dtype.kind == 'f' else each[row]}" for name, each in expected.items()
        )
        how = f"if you {', and '.join(moves)}" if moves else "as it is"
        return f"None among rows like those seen. The nearest is {nearest}, {how}."


def _aims(state: State, given: Any) -> list[_Aim]:
    forecasters = {each.name: each for each in state.derived.forecasters}
    aims: dict[str, _Aim] = {}
    for text in bounds.as_texts(given):
        name, span = bounds.split(text, state.records.schema.known_names)
        if name not in forecasters:
            raise ValueError(f"An aim is for a target, and {name!r} is not one.")
        if name in aims or not span:
            raise ValueError(f"Give {name!r} one aim, as COL=VALUE or COL=LOW:HIGH.")
        outputs.require_rows(forecaster := forecasters[name])
        if forecaster.has_classes:
            aims[name] = _Aim(forecaster, _LIKELIER_THAN_NOT, np.inf, _place_of(state, forecaster, span))
        else:
            low, high = bounds.ends_of(span if ":" in span else f"{span}:{span}", text)
            aims[name] = _Aim(forecaster, low, high)
    if not aims:
        raise ValueError("Give an aim, as COL=VALUE or COL=LOW:HIGH.")
    return list(aims.values())


def _place_of(state: State, forecaster: Forecaster, wanted: str) -> int:
    classes = [str(each) for each in views.class_names(state.records, forecaster.column, forecaster.member.classes)]
    if folded(wanted) not in (spellings := [*map(folded, classes)]):
        raise ValueError(f"{forecaster.name!r} has no class {wanted!r}. It has {', '.join(map(repr, classes))}.")
    return spellings.index(folded(wanted))


def _dials(state: State, given: Any) -> dict[int, Dial]:
    """By column. Each keeps to the values that it has had."""
    derived, schema = state.derived, state.records.schema
    ranges, rows = derived.ranges, derived.rows_with_results()
    dials = {}
    for text in bounds.as_texts(given):
        name, span = bounds.split(text, schema.known_names)
        at = schema.names.index(name) if name in schema.names else -1
        if at not in derived.review.layout.numbers or np.isnan(ranges.low[at]):
            raise ValueError(f"Only an input that is a number can be varied, and {name!r} is not one.")
        if at in dials:
            raise ValueError(f"{name!r} is to be varied twice. Give it once, as COL or COL=LOW:HIGH.")
        low, high = (-np.inf, np.inf) if span is None else bounds.ends_of(span, text)
        past = derived.clean.values[rows, at]
        dials[at] = Dial.of(past[~np.isnan(past)], max(low, ranges.low[at]), min(high, ranges.high[at]))
        if dials[at].low > dials[at].high:
            seen = f"{spelled(ranges.low[at])} to {spelled(ranges.high[at])}"
            raise ValueError(f"{text!r} is outside what the model has learned from, which is {seen}.")
    if not dials:
        raise ValueError("Name an input to vary, as COL or COL=LOW:HIGH.")
    check_count("The suggestion", len(dials), MOST_VARIED, "inputs to vary")
    return dials
