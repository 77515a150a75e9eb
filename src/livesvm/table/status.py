"""How a model is doing today: its errors as they were logged, and any alarms."""

from typing import Any

import numpy as np

from livesvm.forecast.scores import Scored, track_record
from livesvm.insight.figures import figures_of
from livesvm.insight.verdict import review_of, verdict_on
from livesvm.notes import Interface
from livesvm.table import alarms, views
from livesvm.table.state import State

RECENT = 200  # results
_MOST_PERIODS, _PERIOD_ROWS = 20, 50
_SINCE_RETUNE = "Rows from before the retune are left out of this verdict."
_MOST_TREND_ROWS = 10_000


def status(state: State, interface: Interface) -> dict[str, Any]:
    derived = state.derived
    found = alarms.about_sensors(state)
    has_sensor_alarm = bool(found)
    targets = {}
    for target, forecaster in enumerate(derived.forecasters):
        log = derived.log(target)
        scored = track_record(forecaster, log, derived.whole_step)
        own = alarms.about_results(state, target, scored)
        found += own
        targets[forecaster.name] = {
            "task": "classification" if forecaster.has_classes else "regression",
            "rows_waiting": views.rows_waiting(state, forecaster),
            "results_scored": int(np.count_nonzero(~np.isnan(log.predicted[forecaster.series.known]))),
            **review_of(scored, views.groups(state, scored.rows), derived.options.level, interface, RECENT),
            "periods": _periods(state, scored),
        }
        if (since := _since_declared_change(state, scored)) is not None:
            verdict = verdict_on(since, derived.options.level, interface)
            targets[forecaster.name]["verdict"] = verdict._replace(words=f"{_SINCE_RETUNE} {verdict.words}")._asdict()
        if own or has_sensor_alarm:
            targets[forecaster.name]["verdict"]["next_step"] = "See to the alarms before you rely on it."
    return {"version": state.version, "alarms": [each.plain(state, interface) for each in found], "targets": targets}


def _since_declared_change(state: State, scored: Scored) -> Scored | None:
    """If recent errors include those that a declared change was meant to end, only the later ones."""
    landmarks = state.derived.landmarks
    recent = scored.part(slice(-RECENT, None))
    first = recent.rows.min(initial=landmarks.retuned)
    if first == landmarks.retuned or not any(first - RECENT <= each < landmarks.retuned for each in landmarks.changes):
        return None
    return recent.part(recent.rows >= landmarks.retuned)


def _periods(state: State, scored: Scored) -> list[dict[str, Any]]:
    """Stretches of about as many results each, with the time or id of the first and the last."""
    count = len(scored.rows)
    parts = np.array_split(np.arange(count), np.clip(count // _PERIOD_ROWS, 1, _MOST_PERIODS)) if count else []
    periods = []
    for part in map(scored.part, parts):
        first, last = views.places(state, part.rows[[0, -1]])
        periods.append({"from": first, "to": last} | figures_of(part))
    return periods


def trend(state: State, count: int) -> dict[str, list[dict[str, Any]]]:
    """The newest rows, with what was predicted as each came. Those from the fit have only their results."""
    if not (isinstance(count, int) and 1 <= count <= _MOST_TREND_ROWS):
        raise ValueError(f"count must be a whole number from 1 to {_MOST_TREND_ROWS:,}, but is {count!r}.")
    records, derived = state.records, state.derived
    rows = np.arange(len(derived.clean.values))[-count:]
    groups = views.groups(state, rows)
    shared: dict[str, Any] = {"id": records.names(rows), "time": views.plain_times(state, rows), "group": groups}
    trends = {}
    for target, forecaster in enumerate(derived.forecasters):
        log = derived.log(target)
        predicted, results = log.predicted[rows], forecaster.series.labels[rows]
        margins = np.where(forecaster.has_classes, np.nan, log.margins[rows])
        columns: dict[str, Any] = {
            "predicted": predicted,
            "low": predicted - margins,
            "high": predicted + margins,
            "result": results,
        }
        if forecaster.has_classes:
            columns |= {
                name: views.class_names(records, forecaster.column, columns[name]) for name in ("predicted", "result")
            }
        limits = derived.spec.of_rows(forecaster.name, groups)
        trends[forecaster.name] = views.as_dicts(
            shared | columns | {"spec_low": limits[:, 0], "spec_high": limits[:, 1]}
        )
    return trends
