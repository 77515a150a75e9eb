"""A model on a DataFrame with named columns."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from operator import is_
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from livesvm._rules import check_parameters, is_whole
from livesvm._undo import Undo
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.settings import Settings
from livesvm.forecast.step import FIT
from livesvm.limits import MOST_WAITING
from livesvm.notes import Interface, Note, warn_of
from livesvm.reading.batch import Reader
from livesvm.reading.files import read_table
from livesvm.reading.sheet import Table
from livesvm.records import selection
from livesvm.records.history import LOG, Change
from livesvm.records.merging import TableUpdate
from livesvm.records.selection import Selection
from livesvm.table import (
    columns,
    contents,
    fitted,
    incoming,
    outputs,
    parameters,
    retuning,
    saving,
    status,
    suggestions,
    views,
)
from livesvm.table.first_rows import first_rows, widened_first, with_time
from livesvm.table.parameters import Parameters
from livesvm.table.state import State


class Outcome(NamedTuple):
    """What `update` did, or would do."""

    counts: TableUpdate
    notes: list[Note]


class TableModel(BaseEstimator):
    """Predicts the `target` columns from the others, and keeps learning. docs/reference.md explains each parameter.

    It keeps the rows as they were given, and is at all times the model that a fit on those rows would make.
    With no settings it is a committee of kernel machines on learned kernels. Fixed settings give one SVM, whose other
    settings are chosen by replaying the rows. A changed parameter takes effect at the next call.

    >>> from livesvm.simulate import strip_mill
    >>> coils = strip_mill(300)
    >>> model = TableModel(target="tensile_strength", id="coil").fit(coils[:250])
    >>> model.predict(coils[250:]).columns.tolist()
    ['tensile_strength_predicted', 'tensile_strength_low', 'tensile_strength_high', 'unusual_input', 'unusual_reason']
    >>> model.partial_fit(coils[240:]).last_update_
    TableUpdate(added=50, labelled=0, corrected=0, unchanged=10, aged_out=0)
    >>> len(model.undo().rows())
    250
    """

    notes_: list[Note]  # of the latest change

    def __init__(
        self,
        target: str | Sequence[str],
        id: str | Sequence[str] | None = None,
        *,
        ignore: str | Sequence[str] = (),
        use: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        na: Any = None,
        day_first: bool | None = None,
        task: str | None = None,
        time: str | Sequence[str] | None = None,
        group: str | None = None,
        ordered: bool = False,
        delay: int | str = 0,
        batch: int = 1,
        method: str = "auto",
        size: int | None = None,
        kernel: str | None = None,
        C: float | None = None,
        gamma: float | None = None,
        epsilon: float | None = None,
        lags: int | None = None,
        level: float = 0.9,
        spec: Any = None,
        search_seconds: float = 30.0,
        exportable: bool = False,
        retest: str | None = None,
        most_waiting: int = MOST_WAITING,
    ) -> None:
        self.target = target
        self.id = id
        self.ignore = ignore
        self.use = use
        self.categorical = categorical
        self.na = na
        self.day_first = day_first
        self.task = task
        self.time = time
        self.group = group
        self.ordered = ordered
        self.delay = delay
        self.batch = batch
        self.method = method
        self.size = size
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.lags = lags
        self.level = level
        self.spec = spec
        self.search_seconds = search_seconds
        self.exportable = exportable
        self.retest = retest
        self.most_waiting = most_waiting

    def fit(self, table: pd.DataFrame, *, lab: Table | None = None, source: str | None = None) -> Self:
        """Start again from this table, and any `lab` table of its results. `source` names them in the history."""
        given = self.checked_parameters()
        table, said = widened_first(table, given)
        given = with_time(given, table, lab)
        change = Change(FIT, "fit", source=source)
        state, notes = State.fitted(*first_rows(table, given, change, lab), given, change)
        warn_of(notes := said + notes)
        self.time = self.time or given["time"]
        self._adopt(state)
        self._files: saving.Files = getattr(self, "_files", {})  # a refit must not write over newer changes either
        self.notes_ = notes
        return self

    def partial_fit(self, table: pd.DataFrame) -> Self:
        """`update`, or `fit` if there has been none."""
        if not self.__sklearn_is_fitted__():
            return self.fit(table)
        self.update(table)
        return self

    def update(
        self,
        table: Table | None = None,
        *,
        lab: Table | None = None,
        na: Any = None,
        retest: str | None = None,
        day_first: bool | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> Outcome:
        """Learn new rows, and with ids, complete or correct old ones. Only new rows need every column.

        `lab` has results alone, which are joined by id, or else by time. Either table may be a list of dicts. `retest`
        and `day_first` take the parameters' place for these tables.
        `na` is added to the parameter for good. If it is empty or has an empty word, it replaces it instead.
        """
        state = self._fitted()
        if table is None and lab is None:
            raise ValueError("Give a table of rows, a lab table, or both.")
        if not parameters.RETEST[0](retest):
            raise ValueError(f"retest must be {parameters.RETEST[1]}. Got {retest!r}.")
        with self._changing(dry_run) as undo:
            if na is not None:
                self.na = parameters.with_missing_words(self.na, na)
            given = self._pending_parameters() or state.parameters
            batches, said = incoming.to_learn(state, state.reader(given, day_first), table, lab)
            self.notes_ = said + state.update(batches, given, retest, state.next_change("update", source), undo)
            return Outcome(state.last_update, self.notes_)

    def forget(
        self, ids: Any = None, *, start: Any = None, end: Any = None, file: Any = None, dry_run: bool = False
    ) -> Any:
        """Remove rows, as if never seen. This cannot be undone, and nor then can the changes before it.

        Pick them by `ids`, by the times `start` and `end`, or by a `file` or table that lists them. With no id
        column, a row's id is its number in order of arrival, from 0. It returns the model, or with `dry_run` the ids.
        """
        gone, _ = self.erase(ids, start=start, end=end, file=file, dry_run=dry_run)
        return gone if dry_run else self

    def erase(
        self, ids: Any = None, *, start: Any = None, end: Any = None, file: Any = None, dry_run: bool = False
    ) -> tuple[list[Any], list[Note]]:
        """`forget`, giving the ids that it removes and its notes."""
        state = self._current()
        if ids is None and start is None and end is None and file is None:
            raise ValueError("Say which rows to forget: by ids, by a range of time, or by a file.")
        picked = self._select(ids, start, end, file)
        gone = [*state.records.names(picked.positions).tolist(), *picked.aged_out]
        with self._changing(dry_run) as undo:
            self.notes_ = picked.notes + (state.forget(picked, undo) if gone and not dry_run else [])
            return gone, self.notes_

    def confirm(self, ids: Any) -> Self:
        """Vouch for rows whose result or time was set aside. Results like theirs are then believed too."""
        state = self._current()
        with self._changing() as undo:
            self.notes_ = state.confirm(selection.by_ids(state.records, ids), undo)
        return self

    def retune(
        self,
        *,
        use: str | Sequence[str] | None = None,
        add: str | Sequence[str] | None = None,
        ignore: str | Sequence[str] | None = None,
        changed_at: Any = None,
        source: str | None = None,
        dry_run: bool = False,
        **settings: Any,
    ) -> Any:
        """Choose the settings again, on all the rows held, as one change that can be undone.

        `ignore` retires columns. `use` brings them back, or adds ones that were never recorded; `add` does so even
        if the name looks like a slip for another. `changed_at` has the ids or times from which the process is
        different. They join the earlier ones, unless one is empty or there are none. `settings` are parameters of
        the constructor, and None hands one back to automatic choice.

        It returns the model, or with `dry_run` what `info` would give, and the "notes".
        """
        state = self._fitted()
        with self._changing(dry_run) as undo:
            given = retuning.with_settings(self.get_params(), settings)
            given, schema = retuning.with_columns(given, state.records, *map(parameters.names, (use, add, ignore)))
            given = self.set_params(**given).checked_parameters()
            self.notes_ = state.retune(given, schema, changed_at, source, undo)
            return views.info(state) | {"notes": self.notes_} if dry_run else self

    def undo(self, count: int = 1) -> Self:
        """Take back the last `count` changes that still stand."""
        self.take_back(count)
        return self

    def take_back(self, count: int) -> list[dict[str, Any]]:
        """`undo`, giving the changes as `history` lists them."""
        state = self._current()
        if not (is_whole(count) and count >= 1):
            raise ValueError(f"The number of changes to undo must be a whole number, 1 or more. Got {count!r}.")
        changes = state.history.to_undo(count)
        with self._changing() as undo:
            before = state.parameters
            self.notes_ = state.undo(changes, undo)
            self.set_params(**{name: value for name, value in state.parameters.items() if value != before[name]})
        return [change.plain() for change in changes]

    def predict(
        self,
        table: pd.DataFrame,
        *,
        similar: int = 0,
        level: float | None = None,
        spec: Any = None,
        explain: bool = False,
        settled: bool = False,
        log: bool = False,
        na: Any = None,
        day_first: bool | None = None,
    ) -> pd.DataFrame:
        """A row for each of the table's, with its index. With lags, they continue the series.

        Each target gives COL_predicted, with COL_low and COL_high or a COL_probability_CLASS for each class.
        `level` and `spec` take the parameters' place, and a spec adds COL_in_spec. `explain` adds COL_typical and
        each COL_from_INPUT. `similar` adds that many past rows. `na` has more cells that mean missing.
        `settled` takes each row's inputs to have held for as long as lags reach.
        Nothing is stored, unless `log` adds the rows to wait for their results.
        """
        extras = outputs.Extras(similar, level, spec, explain, settled)
        table, said = incoming.widened_for(self._current(), table)
        found, notes = self._predicted(table, extras, log, parameters.names(na), day_first)
        warn_of(said + notes)
        return pd.DataFrame(found, index=table.index, copy=False)

    def predict_chunks(
        self, chunks: Iterable[pd.DataFrame], **asked: Any
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """`predict` for a long table in pieces. It gives each piece, perhaps split further, with its predictions."""
        lags = max(each.lags for each in self.settings_.values())
        step = outputs.rows_at_once(self._current(), asked.get("similar", 0))
        before = None
        for piece in (chunk[at : at + step] for chunk in chunks for at in range(0, len(chunk), step)):
            joined = piece if before is None else pd.concat((before, piece))
            yield piece, self.predict(joined, **asked)[len(joined) - len(piece) :]
            before = joined[-lags:] if lags else None

    def predict_records(
        self,
        records: Table,
        notes: list[Note] | None = None,
        *,
        log: bool = False,
        with_ids: bool = False,
        **extras: Any,
    ) -> list[dict[str, Any]]:
        """`predict` for a few rows as dicts, several times quicker. Notes are added to `notes`, or else warned of.

        `with_ids` copies in the id columns, or with none the time, where the rows have them.
        """
        found, noted = self._predicted(records, outputs.Extras(**extras), log)
        warn_of(noted) if notes is None else notes.extend(noted)
        found = (incoming.identifying(self._state, records) if with_ids else {}) | found
        rows = zip(*(each if isinstance(each, list) else each.tolist() for each in found.values()), strict=True)
        return [dict(zip(found, row, strict=True)) for row in rows]

    def log(self, table: Table, predictions: Sequence[dict[str, Any]]) -> list[Note]:
        """What `predict_records` does for `log`, a moment later, with what it gave at the model's level."""
        state = self._current()
        self._log(
            table, state.reader(state.parameters), {name: [row[name] for row in predictions] for name in predictions[0]}
        )
        return self.notes_

    def holds(self, table: Table) -> bool:
        """Whether every row of the table has an id that is held."""
        return incoming.are_held(self._current(), table)

    def new_row_name(self, row: dict[str, Any]) -> Any:
        """Its id, or with none its time, if it is a whole new row with no result. Else None."""
        return incoming.new_row_name(self._current(), row)

    def suggest(
        self,
        table: Table,
        aim: Any,
        vary: Any,
        notes: list[Note] | None = None,
        *,
        with_ids: bool = False,
        na: Any = None,
        day_first: bool | None = None,
    ) -> pd.DataFrame:
        """For each row, the smallest change in the inputs to `vary` that brings its predictions to the `aim`.

        It keeps to rows like those seen, and rests on association in past data, which need not be cause and effect.
        An aim is "COL=VALUE" or "COL=LOW:HIGH", an input "COL" or "COL=LOW:HIGH". Each takes a list or a dict too.
        """
        state = self._current()
        batch = state.reader(state.parameters, day_first, parameters.names(na)).for_predicting(table)
        found, noted = suggestions.suggestions(state, batch, aim, vary)
        warn_of(noted) if notes is None else notes.extend(noted)
        found = (incoming.identifying(state, table) if with_ids else {}) | found
        return pd.DataFrame(found, index=table.index if isinstance(table, pd.DataFrame) else None)

    def status(self, interface: Interface = "python") -> dict[str, Any]:
        """The errors of the predictions that were logged, beside baselines, and the "alarms" that stand."""
        return status.status(self._current(), interface)

    def trend(self, count: int = 200) -> dict[str, list[dict[str, Any]]]:
        """For each target, the newest rows with their logged predictions, results and limits."""
        return status.trend(self._current(), count)

    def columns(self) -> list[dict[str, Any]]:
        """Each one's role and kind, and what it usually holds."""
        return columns.described(self._current())

    def reading_hints(self) -> dict[str, Any]:
        """Options for `read_table`, by which it finds this model's sheet and header in a file."""
        if not self.__sklearn_is_fitted__():
            return parameters.reading_hints(self.get_params())
        return columns.reading_hints(self._state)

    def warm_up(self) -> None:
        """Load the compiled code that predicting needs, so that the first caller does not wait for it."""
        if all(each.can_predict for each in self._current().derived.forecasters):
            self.predict_records([dict.fromkeys(self.features_)], [])

    def rows(
        self,
        ids: Any = None,
        *,
        start: Any = None,
        end: Any = None,
        waiting: bool = False,
        details: bool = False,
        last: int | None = None,
    ) -> pd.DataFrame:
        """The rows as they were given, oldest first: all, or those picked, or only those `waiting` for a result.

        `details` adds when each came, what was predicted for it then, and whether its result is trusted.
        `last` keeps only the newest so many.
        """
        state = self._current()
        if ids is None and start is None and end is None:
            positions = np.arange(len(state.records.fields) if waiting or details else state.records.matched)
        else:
            positions = self._select(ids, start, end, None).positions
        if waiting:
            positions = np.intersect1d(positions, views.waiting_positions(state))
        return views.rows(state, positions if last is None else positions[max(len(positions) - last, 0) :], details)

    def history(self) -> list[dict[str, Any]]:
        """The changes made, oldest first: each one's number, time, kind, source and counts, and if it was undone."""
        return self._current().history.plain()

    def info(self) -> dict[str, Any]:
        """What the model is and holds, in plain types."""
        return views.info(self._current())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what `path` lacks, all or nothing. It is refused if the file has changes that this model has not."""
        saving.save(self._current(), self._files, Path(path))

    @property
    def ids_(self) -> np.ndarray:
        """The rows held, waiting ones included, oldest first."""
        records = self._fitted().records
        return records.names(slice(records.matched))

    @property
    def version_(self) -> str:
        """The latest change's number, and a token that tells it from any other with that number."""
        return self._fitted().version

    @property
    def last_update_(self) -> TableUpdate:
        return self._fitted().last_update

    @property
    def features_(self) -> list[str]:
        return list(self.kinds_)

    @property
    def kinds_(self) -> dict[str, str]:
        """For each feature: "number", "date" or "category"."""
        state = self._fitted()
        return state.records.schema.kinds_of(state.derived.review.features)

    @property
    def ignored_(self) -> dict[str, str]:
        """The columns that are not features, each with the reason."""
        return dict(self._fitted().derived.review.ignored)

    @property
    def changed_at_(self) -> list[Any]:
        """The declared changes: times, or with no time column the id of the first row after each, if it has come."""
        return self._fitted().changed_at

    @property
    def settings_(self) -> dict[str, Settings | CommitteeSettings]:
        return {each.name: each.member.settings for each in self._fitted().derived.forecasters}

    @property
    def classes_(self) -> dict[str, list[Any]]:
        """For each classification target, in the order of its probability columns."""
        state = self._fitted()
        return {
            each.name: views.classes_of(state.records, each) for each in state.derived.forecasters if each.has_classes
        }

    def fitted_targets(self) -> dict[str, fitted.FittedTarget | fitted.FittedCommittee]:
        """For each target, its estimator or committee, and how rows reach it. Do not change them."""
        state = self._current()
        return {each.name: fitted.fitted_target(state, each) for each in state.derived.forecasters}

    def checked_parameters(self) -> Parameters:
        """`get_params`, in plain types."""
        check_parameters(self, parameters.RULES)
        return parameters.plain(self.get_params())

    @classmethod
    def of_state(cls, state: State, files: saving.Files) -> "TableModel":
        """For loading."""
        model = cls(**state.parameters)
        model.checked_parameters()
        model._adopt(state)
        model._files = files
        model.notes_ = []
        return model

    def catch_up_file(
        self, path: Path, connection: sqlite3.Connection | None, committing: AbstractContextManager[None] | None = None
    ) -> str:
        """`save`, for a caller that holds `saving.sole_access` to the file. Returns the latest change's token."""
        saving.write(self._current(), self._files, path, connection, committing)
        return self._state.history.latest.token

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """As a file has it, since the arrays in memory keep scraps of forgotten rows in their spare room."""
        entries = {name: value for name, value in vars(self).items() if name not in ("_files", "_applied", "notes_")}
        return entries | ({"_state": contents.of_state(self._state)} if "_state" in entries else {})

    def __setstate__(self, entries: dict[str, Any]) -> None:
        self.__dict__ = dict(entries)
        if "_state" in entries:
            self._state = contents.to_state(entries["_state"], "The pickle")[0]
            self._applied: list[Any] | None = None
            self._files = {}
            self.notes_ = []

    def _predicted(
        self, table: Table, extras: outputs.Extras, log: bool, na: Sequence[str] = (), day_first: bool | None = None
    ) -> tuple[outputs.Columns, list[Note]]:
        state = self._current()
        if log and extras.settled:
            raise ValueError("A settled prediction is a what-if, so it cannot be logged.")
        reader = state.reader(state.parameters, day_first, na)
        names = table.index if isinstance(table, pd.DataFrame) else range(len(table))
        found, notes = outputs.predictions(state, reader.for_predicting(table), names, extras)
        if not log:
            return found, notes
        self._log(table, reader, found if extras.level is None else None)
        said = {(note.kind, note.column) for note in notes}
        return found, notes + [note for note in self.notes_ if (note.kind, note.column) not in said]

    def _log(self, table: Table, reader: Reader, predictions: outputs.Columns | None) -> None:
        state = self._state
        batch = incoming.to_log(state, reader, table, predictions)
        with Undo() as undo:
            undo.attributes(self)
            self.notes_ = state.update([batch], state.parameters, None, state.next_change(LOG), undo)

    def _adopt(self, state: State) -> None:
        self._state = state
        self._applied = self._parameter_objects()

    def _fitted(self) -> State:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableModel is not fitted yet. Call fit first.")
        return self._state

    def _current(self) -> State:
        """With any changed parameters in effect."""
        state = self._fitted()
        if (given := self._pending_parameters()) is not None:
            with self._changing() as undo:
                self.notes_ = state.set_parameters(given, undo)
        return state

    def _parameter_objects(self) -> list[Any]:
        return [getattr(self, name) for name in self._state.parameters]

    def _pending_parameters(self) -> Parameters | None:
        objects = self._parameter_objects()
        if self._applied is not None and all(map(is_, objects, self._applied)):
            return None
        if (given := self.checked_parameters()) != self._state.parameters:
            return given
        self._applied = objects
        return None

    @contextmanager
    def _changing(self, dry_run: bool = False) -> Iterator[Undo]:
        """The block must set `notes_`."""
        with Undo() as undo:
            undo.attributes(self)
            yield undo
            warn_of(self.notes_, depth=3)
            if dry_run:
                undo.roll_back()

    def _select(self, ids: Any, start: Any, end: Any, file: Any) -> Selection:
        state = self._state
        has_times = start is not None or end is not None
        if (ids is not None) + has_times + (file is not None) > 1:
            raise ValueError("Pick rows in one way only: by ids, by a range of time, or by a file.")
        if has_times:
            return selection.by_time(state.records, start, end)
        if file is None:
            return selection.by_ids(state.records, ids)
        table = read_table(Path(file), **self.reading_hints()) if isinstance(file, str | os.PathLike) else file
        return selection.by_table(state.records, state.reader(state.parameters).for_learning(table))
