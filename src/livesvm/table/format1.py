"""A table model of format 1 becomes records.

It keeps its scales, estimators and intervals, and so predicts as it did, until its first change. From then on all
follows from the records, except in an estimator that holds merged rows whose records format 1 let go.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livesvm._growing import Growing
from livesvm._undo import Undo
from livesvm.forecast.backtest import Backtest
from livesvm.forecast.forecaster import Forecaster, Tuning, rows_to_tune_on
from livesvm.forecast.member import Member
from livesvm.forecast.settings import Settings
from livesvm.forecast.step import FIT
from livesvm.limits import MOST_WAITING
from livesvm.modelfile import from_tree
from livesvm.persist.container import SavedModel
from livesvm.persist.shapes import check
from livesvm.persist.table_schemas import FROZEN_ENCODING
from livesvm.reading.cells import spelled, unguarded
from livesvm.reading.names import tidy
from livesvm.reading.schema import Column, Schema
from livesvm.records.history import Change, History
from livesvm.records.merging import TableUpdate, stamp_results
from livesvm.records.records import NO_KEYS, Records, Rows, order_of
from livesvm.records.spellings import pointed_to
from livesvm.table import caches, parameters
from livesvm.table.derived import Derived
from livesvm.table.format1_files import Entry, token
from livesvm.table.state import State

_ERRORS_KEPT = 200


def to_state(saved: SavedModel, entries: list[Entry], saved_at: int) -> State:
    old, stream = saved.state["schema"], saved.state["stream"]
    checkpoint = saved.state["checkpoint"]
    change = Change(FIT, "fit", source="a file of livesvm 0.1", at=saved_at, token=token(checkpoint, entries))
    records = Records(_schema(old))
    records.replace(NO_KEYS, _rows(old, stream["rows"]["arrays"], records, change), Undo())
    records.next_key = stream["rows"]["seen"]
    records.aged_out = frozenset(stream["rows"]["gone"])

    state = State(records, _parameters(saved.parameters, old, records), History([change]), str(checkpoint))
    state.last_update = TableUpdate(*saved.state["update"])
    state.derived.judge_afresh()
    if unfit := [each["name"] for each in old["features"] if each["name"] in state.derived.review.ignored]:
        state.parameters["use"] = [*parameters.names(state.parameters["use"]), *unfit]
        state.derived = Derived(records, state.parameters)
        state.derived.judge_afresh()
    for target in range(len(old["targets"])):
        _inherit(state, target, old, stream)
    _replay(state, [rows for follows, rows in entries if follows == checkpoint], stream)
    state.history = History([Change(FIT, "fit", {"added": records.matched}, change.source, change.at, change.token)])
    return state


def _schema(old: dict[str, Any]) -> Schema:
    inputs = [_column(each, is_target=False) for each in old["features"]]
    ignored = dict(old["ignored"])
    time = old["time"] and old["time"]["name"]
    if time and time not in [each.name for each in inputs]:
        inputs.append(Column(time, old["time"]["kind"], day_first=old["time"]["day_first"], is_required=False))
        ignored.pop(time, None)
    inputs += [Column(name, "empty", is_required=False) for name, reason in ignored.items() if reason == "empty"]
    targets = [_column(each, is_target=True) for each in old["targets"]]
    key = () if old["id"] is None else (old["id"],)
    roles = {*key, *(each.name for each in (*inputs, *targets))}
    left_out = {name: reason for name, reason in ignored.items() if name not in roles}
    time_at = [each.name for each in inputs].index(time) if time else None
    return Schema((*inputs, *targets), len(targets), key, time_at, left_out)


def _column(old: dict[str, Any], is_target: bool) -> Column:
    kind = old["kind"]
    if kind == "category":
        types = {type(each) for each in old["categories"] if each is not None}
        kind = "flag" if types == {bool} and is_target else "code" if types and types <= {int, float} else "text"
    truth = ("False", "True") if kind == "flag" else None
    return Column(
        old["name"],
        kind,
        day_first=old["day_first"],
        truth=truth,
        is_required=not is_target,
        missing_code=old["missing_code"],
    )


def _names(old: dict[str, Any]) -> list[str | None]:
    return [None if each is None else unguarded(spelled(each)) for each in old["categories"]]


def _rows(old: dict[str, Any], arrays: dict[str, np.ndarray], records: Records, change: Change) -> Rows:
    schema = records.schema
    fields = records.blank(len(arrays["keys"]))
    fields["key"] = arrays["keys"]
    places = [*range(len(old["features"])), *range(schema.input_count, len(schema.columns))]
    columns = np.hstack((arrays["values"], arrays["labels"])).T
    for at, column, cells in zip(places, [*old["features"], *old["targets"]], columns, strict=True):
        is_category = column["kind"] == "category"
        fields["cells"][:, at] = (
            pointed_to(records.spellings[at].numbers(_names(column)), cells) if is_category else cells
        )
    fields["predicted"] = arrays["issued"]
    fields["margin"] = arrays["leeway"]
    for target, column in enumerate(old["targets"]):
        if column["kind"] == "category":
            categories = records.spellings[schema.input_count + target].known_categories(_names(column))
            fields["predicted"][:, target] = pointed_to(categories, arrays["issued"][:, target])
    fields["order"] = order_of(fields, np.ones(len(fields), bool), schema)
    fields["added_in"] = change.number
    fields["added_at"] = change.at
    stamp_results(fields, schema.input_count, change)
    return Rows(
        fields, [*map(unguarded, arrays["ids"].tolist())] if "ids" in arrays else [] if schema.key else None, {}
    )


def _parameters(given: dict[str, Any], old: dict[str, Any], records: Records) -> parameters.Parameters:
    plain = parameters.plain(given)
    if old["na"] is not None:  # `update --na` added to these, and any of them ended the guessing
        guessed = any(each.missing_code is not None for each in records.schema.columns)
        plain["na"] = [*old["na"], *[""] * (not guessed)]
    if any(each.day_first not in (None, plain["day_first"]) for each in records.schema.columns):
        plain["day_first"] = None
    waiting = np.isnan(records.fields["cells"][:, records.schema.input_count :]).all(axis=1)
    return plain | {
        "group": None,
        "spec": None,
        "retest": None,
        "most_waiting": max(MOST_WAITING, 2 * int(waiting.sum())),
    }


def _inherit(state: State, target: int, old: dict[str, Any], stream: dict[str, Any]) -> None:
    records, derived = state.records, state.derived
    forecaster, learner = derived.forecasters[target], stream["learners"][target]
    settings = Settings.from_plain(learner["settings"])
    known = forecaster.series.known
    forecaster.tuning = Tuning(settings, rows_to_tune_on(len(known)), derived.review.layout.plain(), None)
    member = Member(settings, forecaster.column if forecaster.has_classes else None, derived.options.delay)
    forecaster.member = member
    if learner["estimator"] is None:
        member.follow(forecaster.series, derived.review.layout, derived.review.rows, 0, Undo())
    else:
        member.estimator = from_tree(learner["estimator"], 1)
        check(encoding := _encoding(old, stream, target), FROZEN_ENCODING)
        member.freeze(caches.frozen_encoding(encoding, settings.lags, forecaster, records))
        member.given = Growing(member.describe(forecaster.series, known)[-1])
        merged = learner["estimator"].state["machine"]["store"]["merged_ids"]
        forecaster.has_merged_history = len(records.positions(np.array(merged, np.int64))) < len(merged)
    keys = stream["calibrations"][target][0]
    fields = records.fields[records.positions(np.unique(keys))]
    forecaster.backtest = Backtest(
        fields["key"], np.column_stack((fields["predicted"][:, target], fields["margin"][:, target]))
    )
    forecaster.calibrate(derived.log(target), derived.whole_step)
    if not forecaster.has_classes:
        forecaster.inherited_width = _half_width(stream["calibrations"][target], derived.options.level)


def _encoding(old: dict[str, Any], stream: dict[str, Any], target: int) -> dict[str, Any]:
    """As `caches` saves one."""
    layout, learner = stream["layout"], stream["learners"][target]
    categories = [at for at, each in enumerate(old["features"]) if each["kind"] == "category"]
    names = {at: _names(old["features"][at]) for at in categories}
    shift, factor = learner["scale"]
    return {
        "layout": [layout["numbers"].tolist(), layout["cycles"].tolist(), categories],
        "shift": shift,
        "factor": factor,
        "label_shift": float(learner["label_shift"]),
        "label_unit": float(learner["label_unit"]),
        "indicator_columns": layout["indicators"][:, 0].tolist(),
        "indicators": [names[at][number] for at, number in layout["indicators"].tolist()],
        "classes": _names(old["targets"][target]),
        "quoted_classes": learner["classes"],
    }


def _replay(state: State, journal: list[list[dict[str, Any]]], stream: dict[str, Any]) -> None:
    """Learn what a server had acknowledged, under the inherited scales, and move the intervals as format 1 did."""
    forecasters = state.derived.forecasters
    had_merged_history = [each.has_merged_history for each in forecasters]
    intervals = [tuple(each) for each in stream["calibrations"]]
    for forecaster in forecasters:
        forecaster.has_merged_history = forecaster.member.is_frozen
    names = {name.casefold() for name in (*state.records.schema.names, *state.records.schema.key)}
    for sent in journal:
        # Format 1 passed over other columns, of which some would now be refused.
        rows = [{name: cell for name, cell in row.items() if tidy(name).casefold() in names} for row in sent]
        before = [_trusted_results(each) for each in forecasters]
        batch = state.reader(state.parameters).for_learning(rows)
        state.update([batch], state.parameters, None, state.next_change("update"), Undo())
        for target, forecaster in enumerate(forecasters):
            if not forecaster.has_classes:
                intervals[target] = _told(state, target, before[target], *intervals[target])
                forecaster.inherited_width = _half_width(intervals[target], state.derived.options.level)
    for forecaster, had in zip(forecasters, had_merged_history, strict=True):
        forecaster.has_merged_history = had
    for name in ("added_in", "result_in"):
        np.minimum(state.records.fields[name], FIT, out=state.records.fields[name])


def _trusted_results(forecaster: Forecaster) -> dict[int, float]:
    series = forecaster.series
    return dict(zip(series.keys[series.known].tolist(), series.labels[series.known].tolist(), strict=True))


def _told(
    state: State, target: int, before: dict[int, float], keys: np.ndarray, errors: np.ndarray, caution: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Format 1's step of adaptive conformal inference, with its constants."""
    results = _trusted_results(state.derived.forecasters[target])
    changed = np.array([key for key, result in results.items() if before.get(key) != result], np.int64)
    is_kept = ~np.isin(keys, changed)
    fields = state.records.fields[state.records.positions(changed)]
    fields = fields[~np.isnan(fields["predicted"][:, target])]
    new_errors = np.abs([results[key] for key in fields["key"].tolist()] - fields["predicted"][:, target])
    misses = (new_errors > fields["margin"][:, target])[np.isfinite(fields["margin"][:, target])]
    if len(misses):
        caution += 0.03 * min(len(misses), 5) * (misses.mean() - (1 - state.derived.options.level))
    keys = np.append(keys[is_kept], fields["key"])
    return keys[-_ERRORS_KEPT:], np.append(errors[is_kept], new_errors)[-_ERRORS_KEPT:], caution


def _half_width(intervals: Sequence[Any], level: float) -> float:
    _, errors, caution = intervals
    if len(errors) == 0:
        return np.inf
    aim = level + caution
    rank = min(max(int(np.ceil(aim * (len(errors) + 1))) - 1, 0), len(errors) - 1)
    return float(np.partition(errors, rank)[rank] * (1 + 10 * max(aim - 1, 0)))
