"""What a replay sets the model beside, each from the results that were known at the time."""

from typing import Any

import numpy as np

from livesvm.evaluate import Schedule
from livesvm.features.encoding import Encoding
from livesvm.features.layout import Series
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.member import Member
from livesvm.forecast.scores import simple_guesses
from livesvm.reading.names import require
from livesvm.records.records import Records
from livesvm.table import bounds
from livesvm.table.parameters import Parameters, names
from livesvm.table.replay_steps import Past

_LINEAR_REFITS, _WIDE_LINEAR_REFITS, _WIDE = 100, 3, 500


def formula_columns(given: Any, targets: list[str], columns: list[str]) -> dict[str, str]:
    """By target, the column that holds the plant's own prediction. With several targets it is TARGET=COL."""
    found = {}
    for text in bounds.as_texts(given):
        name, rest = bounds.split(text, [*columns, *(each for each in targets if each not in columns)])
        if rest is None and len(targets) > 1:
            raise ValueError(f"Say which target the baseline {name!r} is for, as TARGET=COL.")
        target, column = (targets[0], name) if rest is None else (require(name, targets), require(rest, columns))
        if column.casefold() in map(str.casefold, targets) or target in found:
            raise ValueError(f"The baseline for {target!r} must be one column, other than a target.")
        found[target] = column
    return found


def with_formulas(parameters: Parameters, columns: list[str], is_ignored: bool) -> Parameters:
    """They are recorded, so the fit must not ignore them. After it they are no inputs, unless asked for."""
    used = {each.casefold() for each in names(parameters["use"])}
    others = [each for each in names(parameters["ignore"]) if each.casefold() not in map(str.casefold, columns)]
    ignored = [each for each in columns if is_ignored and each.casefold() not in used]
    return parameters | {"ignore": others + ignored} if columns else parameters


def formula_guesses(records: Records, name: str, target: int, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """In the terms of the column `target`. NaN where the formula gave nothing."""
    columns, at = records.schema.columns, records.schema.names.index(name)
    if not columns[target].is_category:
        if columns[at].kind != "number":
            raise ValueError(f"The baseline {name!r} does not hold numbers.")
        return values[:, at]
    if columns[at].is_category:
        return records.spellings[target].known_categories(records.spellings[at].texts(cells[:, at]))
    return records.spellings[target].known_categories(
        [None if np.isnan(each) else f"{each:g}" for each in values[:, at]]
    )


def baselines(
    static: Member | Committee, encoding: Encoding, series: Series, group: int | None, past: Past, schedule: Schedule
) -> dict[str, np.ndarray]:
    """For the rows from the start on. `static` is the model as it started, whose lags still see later results."""
    rows = np.arange(schedule.start, len(past))
    firsts = schedule.start + (rows - schedule.start) // schedule.batch * schedule.batch  # of each row's batch
    arrivals = past.arrivals(series.known)
    counts = past.due[arrivals].searchsorted(firsts, "right")
    all_known = np.maximum.accumulate(past.due).searchsorted(firsts, "right")
    frozen = static.guess(series, rows, rows - all_known)
    has_classes = frozen.scores is not None
    guesses = simple_guesses(series, rows, arrivals, counts, group, has_classes)
    linear = _ridge(encoding.points(series.values), series.labels, rows, arrivals, counts, has_classes)
    return {"static": frozen.value, "persistence": guesses.pop("persistence"), "linear": linear} | guesses


def _ridge(
    points: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    arrivals: np.ndarray,
    counts: np.ndarray,
    has_classes: bool,
) -> np.ndarray:
    """Refitted now and then, from running sums. Classes are fitted as indicators."""
    X = np.column_stack((points, np.ones(len(points))))
    Y = labels[:, None] == np.arange(np.nanmax(labels) + 1) if has_classes else labels[:, None]
    gram = np.diag(np.append(np.ones(points.shape[1]), 1e-9))
    moments = np.zeros((X.shape[1], Y.shape[1]))
    summed = 0
    guesses = []
    refits = _LINEAR_REFITS if X.shape[1] < _WIDE else _WIDE_LINEAR_REFITS
    for part in np.array_split(np.arange(len(rows)), min(refits, len(rows))):
        new = arrivals[summed : counts[part[0]]]
        summed = counts[part[0]]
        gram += X[new].T @ X[new]
        moments += X[new].T @ Y[new]
        fitted = X[rows[part]] @ np.linalg.solve(gram, moments)
        guesses.append(fitted.argmax(axis=1) if has_classes else fitted[:, 0])
    return np.concatenate(guesses)
