"""Notes on what a change has led a model to set aside, read as missing, or choose anew."""

from typing import Any, NamedTuple

import numpy as np

from livesvm.features.clean import CleanRows
from livesvm.features.review import NUMBERED_ID, Review
from livesvm.forecast.backtest import is_sorted_by
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.committee.schedule import FEWEST_TO_LEARN
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.settings import Settings
from livesvm.forecast.trust import REPEAT, SUSPECT
from livesvm.notes import Note, counted, listed
from livesvm.records.records import Records

_QUOTED = 5  # results


def about_cells(cells: np.ndarray, ids: Any, review: Review, names: list[str]) -> list[Note]:
    """For rows that are learned or predicted."""
    is_code, is_wild = cells == review.codes, review.is_wild(cells)
    notes = []
    for at in (is_code | is_wild).any(axis=0).nonzero()[0]:
        name = names[at]
        ids = np.asarray(ids)
        if coded := ids[is_code[:, at]].tolist():
            code = f"{review.codes[at]:.15g}"
            finding = (
                f"{code} in {name!r} is far from the rest, and is taken as missing in {counted(len(coded), 'row')}."
            )
            notes.append(Note("missing_code", finding, name, tuple(coded), code))
        if wild := ids[is_wild[:, at] & ~is_code[:, at]].tolist():
            example = cells[is_wild[:, at].argmax(), at]
            finding = f"{name!r} has values that cannot be readings, such as {example:g}, which are taken as missing"
            notes.append(Note("wild_input", f"{finding}, for {listed(wild)}.", name, tuple(wild)))
    return notes


def about_inputs(
    records: Records, clean: CleanRows, before: Review | None, touched: np.ndarray, rows_before: int
) -> list[Note]:
    review, names = clean.review, records.schema.names
    notes = []
    cells = records.fields["cells"]
    rows = touched[touched < len(clean.values)]
    if before is None:
        notes += _about_numbered_ids(records, review)
    elif before is not review:
        notes += _about_columns(before, review, names)
        # A new verdict concerns the rows that came before it too.
        is_new = (cells == review.codes) & (cells != before.codes) | review.is_wild(cells) & ~before.is_wild(cells)
        rows = np.union1d(rows, is_new[: len(clean.values)].any(axis=1).nonzero()[0])
    notes += about_cells(cells[rows], records.names(rows), review, names)
    ahead = np.arange(len(clean.values), records.matched)
    if len(ahead) and (len(clean.values) < rows_before or np.isin(touched, ahead).any()):
        ids = records.names(ahead).tolist()
        name = names[records.schema.time or 0]
        finding = f"{name!r} is far after all the other rows', so the row is set aside, for {listed(ids)}."
        notes.append(Note("future_time", finding, name, tuple(ids)))
    return notes


def about_results(
    records: Records, forecaster: Forecaster, start: int, was_aside: np.ndarray, touched: np.ndarray
) -> list[Note]:
    """`touched` and `was_aside` are keys."""
    aside = forecaster.trust.aside
    aside = aside[aside[:, 0].searchsorted(start) :]
    if len(aside) == 0:
        return []
    positions, keys, reasons = aside.T
    is_news = np.isin(keys, touched) | ~np.isin(keys, was_aside)
    name = forecaster.name
    notes = []
    if len(rows := positions[is_news & (reasons == SUSPECT)]):
        ids = records.names(rows).tolist()
        quoted = [
            f"{each} ({label:g})" for each, label in zip(ids, forecaster.series.labels[rows[:_QUOTED]], strict=False)
        ]
        finding = f"{name!r} looks grossly wrong, and is set aside, for {listed(quoted, len(ids))}."
        notes.append(Note("suspect_result", finding, name, tuple(ids)))
    if ids := records.names(positions[is_news & (reasons == REPEAT)]).tolist():
        finding = f"{name!r} and the inputs stand still, so the repeats are not learned: {listed(ids)}."
        notes.append(Note("standstill", finding, name, tuple(ids)))
    return notes


def about_order(forecaster: Forecaster) -> list[Note]:
    """For rows that were said to be in order of time, with no time column to show it."""
    labels = forecaster.series.labels[forecaster.series.known]
    if len(labels) < FEWEST_TO_LEARN or np.ptp(labels) == 0 or not is_sorted_by(labels, forecaster.has_classes):
        return []
    if forecaster.has_classes and np.count_nonzero(np.diff(labels)) >= len(np.unique(labels)):
        return []  # a class has come back
    finding = (
        f"The rows seem sorted by {forecaster.name!r}. If that is not their order in time, do not call them ordered."
    )
    return [Note("sorted_results", finding, forecaster.name)]


def about_classes(records: Records, forecaster: Forecaster, rows: np.ndarray) -> list[Note]:
    if len(rows) == 0:
        return []
    classes = records.spellings[forecaster.column].names(np.unique(forecaster.series.labels[rows]))
    finding = f"{forecaster.name!r} has a new class: {listed([*map(repr, classes)])}."
    return [Note("new_class", finding, forecaster.name, tuple(records.names(rows).tolist()))]


class Choice(NamedTuple):
    """What a user is told of a target's settings."""

    settings: Settings | CommitteeSettings
    bounded_plan: str | None

    @classmethod
    def of(cls, forecaster: Forecaster) -> "Choice":
        return cls(forecaster.member.settings, forecaster.bounded_plan)


def about_settings(forecaster: Forecaster, before: Choice | None, was_asked: bool) -> list[Note]:
    (settings, plan), name = Choice.of(forecaster), forecaster.name
    if plan and (before is None or plan != before.bounded_plan):
        finding = f"To learn {name!r} from all {len(forecaster.series.known):,} rows would be slow, so it uses {plan}."
        return [Note("bounded_plan", finding, name)]
    if before is None or was_asked or settings == before.settings:
        return []
    if isinstance(settings, CommitteeSettings) and settings.tuned_rows < FEWEST_TO_LEARN:
        return []  # only its scales have moved
    return [Note("new_settings", f"{name!r} has new settings: {settings.describe(forecaster.has_classes)}.", name)]


def _about_numbered_ids(records: Records, review: Review) -> list[Note]:
    notes = []
    for at in (at for at in records.schema.numbers if review.ignored.get(records.schema.names[at]) == NUMBERED_ID):
        name, cell = records.schema.names[at], np.nanmax(records.fields["cells"][:, at])
        notes.append(
            Note("id_column", f"{name!r} looks like {NUMBERED_ID}, such as {cell:.0f}, and is no input.", name)
        )
    return notes


def _about_columns(before: Review, review: Review, names: list[str]) -> list[Note]:
    notes = []
    for at in sorted(set(review.features) - set(before.features)):
        notes.append(Note("column_used", f"{names[at]!r} is now an input.", names[at]))
    for at in sorted(set(before.features) - set(review.features)):
        if (reason := review.ignored[names[at]]) not in ("as asked", "empty"):
            notes.append(Note("column_ignored", f"{names[at]!r} is no longer an input: it is {reason}.", names[at]))
    for at in (~np.isnan(before.codes) & (before.codes != review.codes)).nonzero()[0]:
        finding = f"{before.codes[at]:g} in {names[at]!r} is no longer guessed to mean missing."
        notes.append(Note("code_withdrawn", finding, names[at]))
    return notes
