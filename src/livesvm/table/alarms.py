"""The alarms that stand, in words. They follow from the records, so each ends when its cause does."""

import time
from typing import Any, NamedTuple

import numpy as np

from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.scores import Scored
from livesvm.forecast.step import FIT
from livesvm.forecast.trust import SUSPECT
from livesvm.insight.error_alarms import Shift, latest_shift, lost_skill
from livesvm.insight.overdue import Arrivals, overdue_rows
from livesvm.insight.sensor_alarms import sensor_faults
from livesvm.notes import Interface, Note, counted, listed, spelled
from livesvm.table import views
from livesvm.table.delay import seconds_of
from livesvm.table.state import State

_STANDS_FOR = 100  # results after a shift was last seen, and in any case until the next results come
_DECLARED_WITHIN = 32  # results before a shift, from which a declared change accounts for it
_AHEAD = 16  # results. A model that follows drift takes up a shift at once, so it is judged without the last so many
_MOST_GROUPS = 20  # that are watched by themselves
_SUSPECT_AMONG, _MOST_SUSPECT = 20, 2  # results


class Alarm(NamedTuple):
    note: Note
    since: int  # a position
    group: Any = None

    def plain(self, state: State, interface: Interface) -> dict[str, Any]:
        note, since = self.note, _place(state, self.since)
        return {
            "kind": note.kind,
            "column": note.column,
            "group": self.group,
            "since": since,
            "message": note.text(interface),
        }


def about_sensors(state: State) -> list[Alarm]:
    values = state.derived.clean.values
    found = []
    for kind, column, rows, now, usual in sensor_faults(values, state.derived.review.layout):
        name, last = state.records.schema.names[column], f"the last {counted(rows, 'row')}"
        finding = {
            "stuck_sensor": f"{name!r} has read {spelled(now)} for {last}.",
            "missing_sensor": f"{name!r} is missing in {'' if now == 1 else f'{now:.0%} of '}{last}.",
            "drifting_sensor": f"{name!r} reads about {spelled(now)} in {last}. Earlier rows give {spelled(usual)}.",
        }[kind]
        found.append(Alarm(Note(kind, finding, name), len(values) - rows))
    return found


def about_results(state: State, target: int, scored: Scored) -> list[Alarm]:
    forecaster = state.derived.forecasters[target]
    shifts = [] if forecaster.has_classes or not forecaster.can_predict else _shifts(state, target, scored)
    found = [*shifts, _suspects(state, forecaster), None if shifts else _lost_skill(state, forecaster, scored)]
    return [each for each in (*found, _overdue(state, target)) if each]


def _shifts(state: State, target: int, scored: Scored) -> list[Alarm]:
    """In all the rows, or else in single groups."""
    forecaster = state.derived.forecasters[target]
    member = forecaster.member
    if isinstance(member, Committee) and member.settings.has_time:
        rows, errors, spreads = member.errors_ahead(_AHEAD)
    else:
        rows, errors, spreads = scored.rows, scored.actual - scored.predictions["model"], np.ones(len(scored.rows))
    groups = views.groups(state, rows)
    names, sizes = np.unique(groups[groups != None].astype(str), return_counts=True)  # noqa: E711
    largest = names[np.argsort(-sizes, kind="stable")[: _MOST_GROUPS * (len(names) > 1)]].tolist()

    def alarm(group: str | None) -> Alarm | None:
        own = np.ones(len(rows), bool) if group is None else groups == group
        shift = latest_shift(errors[own], spreads[own])
        if shift is None or not _still_stands(state, target, rows[own], shift):
            return None
        since = int(rows[own][shift.first])
        whose = repr(forecaster.name) + f" for {group}" * (group is not None)
        side = "higher" if shift.size > 0 else "lower"
        place = str(_place(state, since))
        finding = f"From {place} on, results of {whose} came about {spelled(abs(shift.size), 2)} {side} than expected."
        return Alarm(Note("shift", finding, forecaster.name, value=place), since, group)

    return [overall] if (overall := alarm(None)) else [each for each in map(alarm, largest) if each]


def _still_stands(state: State, target: int, rows: np.ndarray, shift: Shift) -> bool:
    if any(change >= rows[max(shift.first - _DECLARED_WITHIN, 0)] for change in state.derived.landmarks.changes):
        return False
    log, known = state.derived.log(target), state.derived.forecasters[target].series.known
    last = rows[shift.last_found]
    is_news = FIT < log.result_in[last] == log.result_in.max()
    return bool(is_news or len(known) - known.searchsorted(last) <= _STANDS_FOR)


def _lost_skill(state: State, forecaster: Forecaster, scored: Scored) -> Alarm | None:
    """A retune, or a declared change, starts the count again."""
    landmarks = state.derived.landmarks
    loss = lost_skill(scored)
    if loss is None or (since := int(scored.rows[-loss.results])) < max((landmarks.retuned, *landmarks.changes)):
        return None
    if forecaster.has_classes:
        grown = f"The share of wrong classes for {forecaster.name!r} has grown from {loss.before:.0%} to {loss.now:.0%}"
    else:
        before, now = (spelled(each, 3) for each in (loss.before, loss.now))
        grown = f"The error (RMSE) for {forecaster.name!r} has grown from {before} to {now}"
    return Alarm(Note("lost_skill", f"{grown}, over the last {loss.results} results.", forecaster.name), since)


def _suspects(state: State, forecaster: Forecaster) -> Alarm | None:
    """Results that are set aside are not scored, so they would raise no other alarm."""
    aside = forecaster.trust.aside
    latest = (~np.isnan(forecaster.series.labels)).nonzero()[0][-_SUSPECT_AMONG:]
    rows = np.intersect1d(aside[aside[:, 2] == SUSPECT, 0], latest)
    if len(rows) <= _MOST_SUSPECT:
        return None
    finding = (
        f"{len(rows)} of the last {len(latest)} results of {forecaster.name!r} look grossly wrong, and are set aside"
    )
    ids = state.records.names(rows).tolist()
    return Alarm(Note("suspect_results", f"{finding}: {listed(ids)}.", forecaster.name), int(rows[0]))


def _overdue(state: State, target: int) -> Alarm | None:
    derived = state.derived
    fields = state.records.fields[: len(derived.clean.values)]
    arrivals = Arrivals(
        fields["added_in"], fields["added_at"], fields["result_in"][:, target], fields["result_at"][:, target]
    )
    options = derived.options
    count = overdue_rows(
        arrivals, options.delay + options.batch - 1, seconds_of(state.parameters["delay"]), time.time()
    )
    if count == 0:
        return None
    name, since = derived.forecasters[target].name, len(fields) - count
    finding = f"No result of {name!r} has come for the last {counted(count, 'row')}, from {_place(state, since)} on."
    return Alarm(Note("overdue_results", finding, name), since)


def _place(state: State, position: int) -> Any:
    return views.places(state, np.array([position]))[0]
