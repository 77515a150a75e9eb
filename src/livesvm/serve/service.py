"""What the routes do, in plain types. A change returns only once it would survive a crash, but see `Backlog`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from livesvm.notes import Note
from livesvm.reading.schema import joined_id
from livesvm.reading.sheet import Table
from livesvm.serve.backlog import Backlog, Record
from livesvm.table.model import TableModel
from livesvm.table.parameters import names
from livesvm.table.shared import SharedModel

Records = list[dict[str, Any]]
Answer = dict[str, Any]
_Outcome = TypeVar("_Outcome")

_PATIENCE = 60.0  # seconds that a request waits for a command that is changing the file
_SOURCE = "HTTP"  # in the history


class Overtaken(Exception):
    """The model has changed since the caller looked, in a way that matters to the request."""


class Service:
    """It answers from the file that is at `path` now, whoever has changed or replaced it.

    Where a method takes `noted`, those are the notes from reading its table.
    """

    def __init__(self, path: Path) -> None:
        self._shared = SharedModel(path, _PATIENCE)
        self._backlog = Backlog(self._store)
        with self._shared.reading() as model:
            model.warm_up()

    def predict(self, table: Table, noted: Sequence[Note] = (), log: bool = False, **options: Any) -> Answer:
        def work(model: TableModel) -> Answer:
            notes = list(noted)
            rows = model.predict_records(table, notes, log=log, **options)
            return {"rows": rows, "version": model.version_} | _noted(notes)

        if not log:
            return self._shared.ask(work)
        is_plain = options.get("level") is None and not options.get("settled")
        row = table[0] if isinstance(table, list) and len(table) == 1 and is_plain else None
        if row is not None and self._backlog.is_open_to(row) and (answer := self._predict_in_burst(row, **options)):
            return answer
        answer = self._change(work)
        self._backlog.note_stored(None if answer["notes"] else row)
        return answer

    def suggest(self, table: Table, noted: Sequence[Note] = (), **request: Any) -> Answer:
        def work(model: TableModel) -> Answer:
            notes = list(noted)
            rows = _records_of(model.suggest(table, notes=notes, **request))
            return {"rows": rows, "version": model.version_} | _noted(notes)

        return self._shared.ask(work)

    def learn(
        self,
        table: Table | None,
        dry_run: bool = False,
        noted: Sequence[Note] = (),
        source: str | None = None,
        **request: Any,
    ) -> Answer:
        def work(model: TableModel) -> Answer:
            standing = model.version_
            counts, notes = model.update(table, source=source or _SOURCE, **request)
            return counts._asdict() | {"version": standing if dry_run else model.version_} | _noted([*noted, *notes])

        if self._backlog:
            with self._shared.reading() as model:
                is_apart = all(model.holds(each) for each in (table, request.get("lab")) if each is not None)
            if is_apart:  # from the backlog, which need not hold it up
                return self._shared.change(work, dry_run)
        return self._change(work, dry_run)

    def forget(self, ids: list[int | str] | None, dry_run: bool = False, **picking: Any) -> Answer:
        gone, notes = self._change(lambda model: model.erase(ids, dry_run=dry_run, **picking), dry_run)
        return {"forgotten": len(gone)} | ({"ids": gone} if dry_run else {}) | (_noted(notes) if notes else {})

    def confirm(self, ids: list[int | str]) -> Answer:
        return self._change(lambda model: model.confirm(ids).history()[-1]["counts"] | _noted(model.notes_))

    def retune(self, dry_run: bool = False, **request: Any) -> Answer:
        return self._change(
            lambda model: model.retune(source=_SOURCE, **request).info() | _noted(model.notes_), dry_run
        )

    def undo(self, count: int, dry_run: bool = False, expect: Records | None = None) -> Answer:
        def work(model: TableModel) -> Answer:
            undone = model.take_back(count)
            if expect is not None and _stamps(undone) != _stamps(expect):
                raise Overtaken("Nothing was undone: the model has been changed since you looked.")  # which rolls back
            return {"undone": undone} | _noted(model.notes_)

        return self._change(work, dry_run)

    def history(self, logs: bool = True, last: int | None = None) -> Answer:
        with self._reading() as model:
            changes = [change for change in model.history() if logs or change["kind"] != "log"]
        return {"changes": changes[-last:] if last else changes}

    def rows(self, **picking: Any) -> Answer:
        """With their "ids" too, unless one column has them."""
        page, total = self.page_of_rows(**picking)
        answer = {"total": total, "rows": _records_of(page)}
        if page.index.name is not None:
            return answer | {"ids": page.index.tolist()}
        key = page.attrs["key"]
        return answer | ({"ids": [*map(joined_id, page[key].to_numpy(str))]} if len(key) > 1 else {})

    def page_of_rows(self, ids: list[str], offset: int, limit: int, **picking: Any) -> tuple[pd.DataFrame, int]:
        """And how many rows all the pages have."""
        with self._reading() as model:
            table = model.rows(ids or None, **picking)
            table.attrs["key"] = names(model.id)
        return table[offset : offset + limit], len(table)

    def info(self) -> Answer:
        with self._reading() as model:
            return model.info()

    def status(self) -> Answer:
        with self._reading() as model:
            return model.status(interface="http")

    def trend(self, count: int) -> Answer:
        with self._reading() as model:
            return {"targets": model.trend(count), "version": model.version_}

    def columns(self) -> Answer:
        with self._reading() as model:
            return {"columns": model.columns(), "version": model.version_}

    def reading_hints(self) -> dict[str, Any]:
        with self._shared.reading() as model:
            return model.reading_hints()

    def close(self) -> None:
        self._backlog.flush()

    def _predict_in_burst(self, row: Record, **options: Any) -> Answer | None:
        """None if the row is not one that can be stored later."""
        with self._shared.reading() as model:
            name = model.new_row_name(row)
            if name is None:
                return None
            before = self._backlog.newest(max(each.lags for each in model.settings_.values()))
            notes: list[Note] = []
            rows = model.predict_records([*before, row], notes, **options)[-1:]
            if notes or not self._backlog.add(name, row, rows[0]):
                return None
            return {"rows": rows, "version": model.version_, "notes": []}

    def _store(self, rows: Records, predictions: Records) -> None:
        self._shared.change(lambda model: model.log(rows, predictions))

    def _change(self, work: Callable[[TableModel], _Outcome], dry_run: bool = False) -> _Outcome:
        self._backlog.flush()
        return self._shared.change(work, dry_run)

    def _reading(self) -> AbstractContextManager[TableModel]:
        with suppress(OSError):  # the file may still be fit to read
            self._backlog.flush()
        return self._shared.reading()


def _records_of(table: pd.DataFrame) -> Records:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _stamps(changes: Records) -> list[tuple[int, str]]:
    """A number alone could be that of a change to another model, which has since been put in this one's place."""
    return [(change["number"], change["time"]) for change in changes]


def _noted(notes: list[Note]) -> Answer:
    return {"notes": [note.plain("http") for note in notes]}
