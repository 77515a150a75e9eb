"""A table model's parameters: checked, in plain types, and in the terms of the parts that use them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from livesvm._rules import FLAG, NOT_NEGATIVE, POSITIVE, Rule, at_least, is_real, one_of, optional
from livesvm.features.review import Declared
from livesvm.forecast.settings import Options, Settings
from livesvm.kernels.kinds import KINDS
from livesvm.reading.names import find, require
from livesvm.reading.schema import Schema
from livesvm.table import bounds, delay
from livesvm.table.methods import METHODS, RETEST_RULES, SIZED_METHODS

Parameters = dict[str, Any]

RETEST: Rule = optional(one_of(*RETEST_RULES))
RULES: dict[str, Rule] = {
    "task": optional(one_of("classification", "regression")),
    "method": one_of("auto", *METHODS),
    "size": optional(at_least(1)),
    "kernel": optional(one_of(*KINDS)),
    "C": optional(POSITIVE),
    "gamma": optional(POSITIVE),
    "epsilon": optional(NOT_NEGATIVE),
    "lags": optional((lambda value: at_least(0)[0](value) and value <= 100, "a whole number from 0 to 100")),
    "day_first": optional(FLAG),
    "ordered": FLAG,
    "delay": delay.RULE,
    "batch": at_least(1),
    "level": (lambda value: is_real(value) and 0 < value < 1, "between 0 and 1"),
    "search_seconds": NOT_NEGATIVE,
    "exportable": FLAG,
    "retest": RETEST,
    "most_waiting": at_least(1),
}
_LISTS = ("target", "id", "time", "ignore", "use", "categorical", "na")
_NO_TIMES = np.empty(0)
_SETTLED_BY_FIT = ("target", "id", "time", "categorical", "task")  # they say how the records were read


def names(given: Any) -> list[str]:
    """From one name, several or None."""
    if given is None:
        return []
    return [str(each) for each in given] if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def plain(given: Parameters) -> Parameters:
    """In JSON's types."""

    def entry(name: str, value: Any) -> Any:
        if isinstance(value, timedelta):
            return f"{value.total_seconds():f}s".replace(".000000", "")
        if name == "spec":
            return bounds.as_texts(value) or None
        if value is None or isinstance(value, str):
            return value
        if name in _LISTS:
            return names(value)
        return str(value) if name == "group" else value.item() if isinstance(value, np.generic) else value

    return {name: entry(name, value) for name, value in given.items()}


def reading_hints(parameters: Parameters) -> dict[str, Any]:
    """For `read_table`: the columns that these parameters name."""
    columns = [
        name for each in ("id", "time", "group", "ignore", "use", "categorical") for name in names(parameters.get(each))
    ]
    return {"target": names(parameters.get("target")), "columns": columns}


def missing_words(parameters: Parameters) -> tuple[str, ...]:
    return tuple(word.strip() for word in names(parameters["na"]) if word.strip())


def with_missing_words(na: Any, added: Any) -> list[str]:
    words = names(added) or [""]
    return words if "" in words else list(dict.fromkeys([*([""] if na == [] else names(na)), *words]))


def check_change(before: Parameters, after: Parameters) -> None:
    for name in _SETTLED_BY_FIT:
        if names(before[name]) != names(after[name]):
            raise ValueError(f"{name!r} was settled by the fit. Set it back, or fit again, on `rows()` if need be.")


def check_committee(parameters: Parameters) -> None:
    """For a model with declared changes in the process, which a single SVM cannot use."""
    options = options_of(parameters)
    if not options.is_committee:
        fixed = ", ".join([*options.fixed, *["exportable"] * options.exportable])
        raise ValueError(
            f"A declared change needs the automatic method, and cannot go with a fixed setting ({fixed}). "
            "For a single SVM, drop the old rows with `forget --to`, or use a window. "
            "Retune with --auto SETTING to free a setting, or with --changed-at '' to withdraw the changes."
        )


def with_declared_categories(schema: Schema, parameters: Parameters) -> Schema:
    """An empty column that is to hold categories must not be left to its first cells, which may look like numbers."""
    declared = {find(name, schema.names) for name in (*names(parameters["categorical"]), *names(parameters["group"]))}
    columns = (
        replace(each, kind="text") if each.kind == "empty" and each.name in declared else each
        for each in schema.columns
    )
    return replace(schema, columns=tuple(columns))


def group_of(parameters: Parameters, schema: Schema) -> int | None:
    if parameters["group"] is None:
        return None
    name = require(parameters["group"], schema.known_names)
    if role := schema.role_of(name):
        raise ValueError(f"{name!r} is {role}, so it cannot be the group.")
    if name in schema.left_out or name in _named(parameters["ignore"], schema):
        raise ValueError(f"{name!r} is ignored, so it cannot be the group, which is always an input.")
    at = schema.names.index(name)
    if at == schema.time:
        raise ValueError(f"{name!r} is the time, so it cannot be the group.")
    if not schema.columns[at].is_category:
        kind = schema.columns[at].kind
        raise ValueError(f"{name!r} was read as {kind}s, so it cannot be the group. Fit again, on `rows()` if need be.")
    return at


def _named(given: Any, schema: Schema) -> set[str]:
    return {require(name, schema.known_names) for name in names(given)}


def declared_of(parameters: Parameters, schema: Schema) -> Declared:
    if delay.seconds_of(parameters["delay"]) is not None and schema.time not in schema.dates:
        raise ValueError(
            f"A delay of {parameters['delay']} needs a fit with --time, on a column of dates. Give it in rows instead."
        )
    ignore, use = (_named(parameters[each], schema) for each in ("ignore", "use"))
    for name, reason in schema.left_out.items():
        if name not in ignore and (name in use or reason == "as asked"):
            raise ValueError(f"{name!r} was ignored by the fit, and so is not recorded. Retune with --use to add it.")
    # A column that is to be used becomes an input with its first cell.
    used = {at for at, column in enumerate(schema.columns) if column.name in use and column.kind != "empty"}
    if (group := group_of(parameters, schema)) is not None:
        used.add(group)
    return Declared(
        frozenset(at for at, name in enumerate(schema.names) if name in ignore),
        frozenset(used),
        missing_words(parameters),
        parameters["na"] != [] and "" not in names(parameters["na"]),
        parameters["retest"],
        has_cycles=not parameters["exportable"],
    )


def options_of(parameters: Parameters, times: np.ndarray = _NO_TIMES) -> Options:
    """The rows' `times` turn a delay in time into one in rows."""
    fixed = {name: parameters[name] for name in Settings().plain() if parameters[name] not in (None, "auto")}
    if "size" in fixed and fixed.get("method") not in SIZED_METHODS:
        raise ValueError("A size needs the method window, decay, budget or clustered.")
    if parameters["exportable"] and (fixed.get("lags") or fixed.get("method") == "clustered"):
        raise ValueError("A model with lags or the clustered method cannot be exported.")
    return Options(
        fixed,
        ordered=bool(parameters["ordered"] or parameters["time"] or parameters["lags"]),
        delay=delay.in_rows(parameters["delay"], times),
        batch=parameters["batch"],
        level=parameters["level"],
        work=parameters["search_seconds"] / max(len(names(parameters["target"])), 1),
        exportable=parameters["exportable"],
    )
