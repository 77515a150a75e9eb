"""What a request to retune makes of a model's declarations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livesvm.limits import check_size
from livesvm.reading.dates import spelled_times
from livesvm.reading.names import find, misspelt, require, tidy
from livesvm.reading.schema import Schema
from livesvm.records import selection
from livesvm.records.marks import TimeMarks
from livesvm.records.records import Records
from livesvm.table.methods import SIZED_METHODS
from livesvm.table.parameters import Parameters, names, with_missing_words


def with_settings(parameters: Parameters, settings: Parameters) -> Parameters:
    """None hands a setting back to automatic choice."""
    if unknown := [name for name in settings if name not in parameters]:
        raise ValueError(f"A TableModel has no parameter {unknown[0]!r}.")
    changed = parameters | settings
    if changed["method"] is None:
        changed["method"] = "auto"
    if "method" in settings and "size" not in settings and changed["method"] not in SIZED_METHODS:
        changed["size"] = None  # it belonged to the method before
    if settings.get("na") is not None:
        changed["na"] = with_missing_words(parameters["na"], settings["na"])
    if changed["group"] == "":
        changed["group"] = None
    return changed


def with_columns(
    parameters: Parameters, records: Records, use: Sequence[str], add: Sequence[str], ignore: Sequence[str]
) -> tuple[Parameters, Schema]:
    """`add` is `use`, for a name that is meant however like another it is."""
    schema = records.schema
    for name in use:
        _refuse_misspelling(name, schema)
    used = [find(name, schema.known_names) or tidy(name) for name in (*use, *add)]
    ignored = [require(name, schema.known_names) for name in ignore]
    for name in (*used, *ignored):
        _require_input(name, schema)
    if both := [name for name in used if name in ignored]:
        raise ValueError(f"{both[0]!r} cannot be both used and ignored.")
    for name in used:
        if find(name, schema.names) is None:
            schema = schema.with_input(name)
    check_size("The model, with these columns,", len(records.fields), len(schema.columns))
    if used or ignored:
        parameters = parameters | {
            "use": _revised(parameters["use"], used, ignored, schema),
            "ignore": _revised(parameters["ignore"], ignored, used, schema),
        }
    return parameters, schema


def new_marks(records: Records, rows: int, changed_at: Any) -> TimeMarks:
    """`rows` is the length of the series, which leaves out any that are dated far ahead."""
    changes = set(records.marks.changes)
    if changed_at is not None:
        given = selection.each_of(records, changed_at)
        places = [each for each in given if str(each).strip()]
        if not given or len(places) < len(given):
            changes.clear()
        changes |= {selection.order_at(records, each) for each in places}
    newest = float(records.fields["order"][rows - 1]) if rows else None
    return TimeMarks(tuple(sorted(changes)), newest)


def described_changes(records: Records) -> list[Any]:
    """Each one's time. With no time column, the id of the first row after it, or None until there is one."""
    schema, marks = records.schema, records.marks
    if schema.time is None:
        positions = marks.change_positions(records.fields["order"])
        return [records.names(slice(at, at + 1)).item() if at < records.matched else None for at in positions]
    return spelled_times(np.array(marks.changes), schema.columns[schema.time])


def _refuse_misspelling(name: str, schema: Schema) -> None:
    if find(name, schema.known_names) is None and (meant := misspelt(name, schema.known_names)):
        raise ValueError(
            f"There is no column named {name!r}. Is it {meant!r}? If it is a new one, give it to --add instead."
        )


def _require_input(name: str, schema: Schema) -> None:
    if not name:
        raise ValueError("A column's name cannot be empty.")
    if role := schema.role_of(name):
        raise ValueError(f"{name!r} is {role}, so it can be neither used nor ignored as an input.")


def _revised(listed: Any, added: list[str], removed: list[str], schema: Schema) -> list[str]:
    spelled = (require(name, schema.known_names) for name in (*names(listed), *added))
    return [name for name in dict.fromkeys(spelled) if name not in removed]
