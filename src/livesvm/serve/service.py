"""What the routes do, in plain types. A change returns only once it would survive a crash."""

from pathlib import Path
from typing import Any

from livesvm.notes import Note
from livesvm.table.shared import SharedModel

Records = list[dict[str, Any]]
Answer = dict[str, Any]

_PATIENCE = 60.0  # seconds that a request waits for a command that is changing the file
_SOURCE = "HTTP"  # in the history


class Service:
    """It answers from the file that is at `path` now, whoever has changed or replaced it."""

    def __init__(self, path: Path) -> None:
        self._shared = SharedModel(path, _PATIENCE)
        with self._shared.reading() as model:
            model.warm_up()

    def predict(self, records: Records) -> Answer:
        notes: list[Note] = []
        with self._shared.reading() as model:
            return {"rows": model.predict_records(records, notes)} | _noted(notes)

    def learn(self, records: Records, dry_run: bool = False, **reading: Any) -> Answer:
        counts, notes = self._shared.change(lambda model: model.update(records, source=_SOURCE, **reading), dry_run)
        return counts._asdict() | _noted(notes)

    def forget(self, ids: list[int | str] | None, dry_run: bool = False, **picking: Any) -> Answer:
        gone, notes = self._shared.change(lambda model: model.erase(ids, dry_run=dry_run, **picking), dry_run)
        return {"forgotten": len(gone)} | ({"ids": gone} if dry_run else {}) | (_noted(notes) if notes else {})

    def confirm(self, ids: list[int | str]) -> Answer:
        return self._shared.change(lambda model: model.confirm(ids).history()[-1]["counts"] | _noted(model.notes_))

    def retune(self, dry_run: bool = False, **request: Any) -> Answer:
        return self._shared.change(
            lambda model: model.retune(source=_SOURCE, **request).info() | _noted(model.notes_), dry_run
        )

    def undo(self, count: int, dry_run: bool = False) -> Answer:
        return self._shared.change(lambda model: {"undone": model.take_back(count)} | _noted(model.notes_), dry_run)

    def history(self) -> Answer:
        with self._shared.reading() as model:
            return {"changes": model.history()}

    def rows(self, ids: list[str], offset: int, limit: int, **picking: Any) -> Answer:
        with self._shared.reading() as model:
            table = model.rows(ids or None, **picking)
        page = table[offset : offset + limit]
        answer = {"total": len(table), "rows": page.astype(object).where(page.notna(), None).to_dict("records")}
        return answer | ({} if page.index.name is None else {"ids": page.index.tolist()})

    def info(self) -> Answer:
        with self._shared.reading() as model:
            return model.info()


def _noted(notes: list[Note]) -> Answer:
    return {"notes": [note.plain("http") for note in notes]}
