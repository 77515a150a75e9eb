"""What the routes do, in plain types. A change returns only once it would survive a crash."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from livesvm.notes import Note
from livesvm.reading.schema import joined_id
from livesvm.reading.sheet import Table
from livesvm.table.model import TableModel
from livesvm.table.parameters import names
from livesvm.table.shared import SharedModel

Records = list[dict[str, Any]]
Answer = dict[str, Any]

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
        with self._shared.reading() as model:
            model.warm_up()

    def predict(self, table: Table, noted: Sequence[Note] = (), log: bool = False, **options: Any) -> Answer:
        def work(model: TableModel) -> Answer:
            notes = list(noted)
            rows = model.predict_records(table, notes, log=log, **options)
            return {"rows": rows, "version": model.version_} | _noted(notes)

        return self._shared.change(work) if log else self._shared.ask(work)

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

        return self._shared.change(work, dry_run)

    def forget(self, ids: list[int | str] | None, dry_run: bool = False, **picking: Any) -> Answer:
        gone, notes = self._shared.change(lambda model: model.erase(ids, dry_run=dry_run, **picking), dry_run)
        return {"forgotten": len(gone)} | ({"ids": gone} if dry_run else {}) | (_noted(notes) if notes else {})

    def confirm(self, ids: list[int | str]) -> Answer:
        return self._shared.change(lambda model: model.confirm(ids).history()[-1]["counts"] | _noted(model.notes_))

    def retune(self, dry_run: bool = False, **request: Any) -> Answer:
        return self._shared.change(
            lambda model: model.retune(source=_SOURCE, **request).info() | _noted(model.notes_), dry_run
        )

    def undo(self, count: int, dry_run: bool = False, expect: Records | None = None) -> Answer:
        def work(model: TableModel) -> Answer:
            undone = model.take_back(count)
            if expect is not None and _stamps(undone) != _stamps(expect):
                raise Overtaken("Nothing was undone: the model has been changed since you looked.")  # which rolls back
            return {"undone": undone} | _noted(model.notes_)

        return self._shared.change(work, dry_run)

    def history(self, logs: bool = True, last: int | None = None) -> Answer:
        with self._shared.reading() as model:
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
        with self._shared.reading() as model:
            table = model.rows(ids or None, **picking)
            table.attrs["key"] = names(model.id)
        return table[offset : offset + limit], len(table)

    def info(self) -> Answer:
        with self._shared.reading() as model:
            return model.info()

    def status(self) -> Answer:
        with self._shared.reading() as model:
            return model.status(interface="http")

    def trend(self, count: int) -> Answer:
        with self._shared.reading() as model:
            return {"targets": model.trend(count), "version": model.version_}

    def columns(self) -> Answer:
        with self._shared.reading() as model:
            return {"columns": model.columns(), "version": model.version_}


def _records_of(table: pd.DataFrame) -> Records:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _stamps(changes: Records) -> list[tuple[int, str]]:
    """A number alone could be that of a change to another model, which has since been put in this one's place."""
    return [(change["number"], change["time"]) for change in changes]


def _noted(notes: list[Note]) -> Answer:
    return {"notes": [note.plain("http") for note in notes]}
