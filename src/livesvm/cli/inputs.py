"""The files that a command reads, under the options that say how."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from livesvm.cli.console import say_notes
from livesvm.notes import Note

if TYPE_CHECKING:
    from pandas import DataFrame

    from livesvm.table.model import TableModel


class Inputs:
    """A `model`, fitted or not, tells the reader which columns to look for."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    def table(self, path: Path, model: "TableModel | None", **overrides: Any) -> "DataFrame":
        from livesvm.reading.files import read_table

        notes: list[Note] = []
        table = read_table(path, notes=notes, **self._with_hints(model) | overrides)
        say_notes(notes)
        return _with_ids(table, model)

    def with_lab(self, data: Path | None, lab: Path | None, model: "TableModel") -> tuple[Any, Any]:
        """--sheet and --header-row are for the first file. The lab's are found by its target."""
        own_place = {} if data is None else {"sheet": None, "header_row": None}
        return data and self.table(data, model), lab and self.table(
            lab, model, **own_place, usual_sheet=None, columns=_joining(model)
        )

    def chunks(self, path: Path, model: "TableModel") -> Iterator["DataFrame"]:
        from livesvm.reading.files import read_chunks

        notes: list[Note] = []
        yield from (_with_ids(chunk, model) for chunk in read_chunks(path, notes=notes, **self._with_hints(model)))
        say_notes(notes)

    def _with_hints(self, model: "TableModel | None") -> dict[str, Any]:
        return self._options | ({} if model is None else model.reading_hints())


def _joining(model: "TableModel") -> list[str]:
    from livesvm.table.parameters import names

    return [*names(model.id), *names(model.time)]


def _with_ids(table: "DataFrame", model: "TableModel | None") -> "DataFrame":
    """So that they are written as text."""
    from livesvm.table.parameters import names

    ids = {name.casefold() for name in names(model and model.id)}
    table.attrs["ids"] = [name for name in table.columns if str(name).casefold() in ids]
    return table
