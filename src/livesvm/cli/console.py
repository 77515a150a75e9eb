"""What commands print: progress, notes, messages and short tables."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from livesvm.notes import ROUTINE, Note, counted
from livesvm.persist.database import is_model_file

if TYPE_CHECKING:
    from livesvm.table.model import TableModel

_FIRST_LINE_SECONDS, _LINE_SECONDS = 3.0, 10.0  # of progress, where there is no terminal
_MODEL_COMPANIONS = ("-journal", ".journal", ".lock", ".serving")  # SQLite's, and those of livesvm 0.1


def say(message: str) -> None:
    click.echo(message, err=True)


def say_notes(notes: Iterable[Note]) -> None:
    for note in notes:
        say(f"note: {note.text('command')}")


def say_routine_notes(notes: Iterable[Note]) -> None:
    """The others have come as warnings."""
    say_notes(note for note in notes if note.kind in ROUTINE)


class _Status(logging.Handler):
    """The stage of the work, which the library logs, and the rows done."""

    def __init__(self, description: str) -> None:
        super().__init__(logging.INFO)
        self.text = self._description = description
        self.rows = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            say(record.getMessage())
        else:
            self.text = f"{self._description}: {record.getMessage()}"

    def count(self, done: int, total: int) -> None:
        self.text = self._description
        self.rows = f", {done:,} of {total:,} rows"


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Takes the rows done and the rows in all. A terminal gets a bar, and a pipe a line now and then."""
    status = _Status(description)
    logger = logging.getLogger("livesvm")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(status)
    try:
        with _bar(status) if sys.stderr.isatty() else _lines(status) as progress:
            yield progress
    finally:
        logger.removeHandler(status)
        logger.setLevel(level)


@contextmanager
def _bar(status: _Status) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.fields[status].text}", markup=False)
    columns = text, *Progress.get_default_columns()[1:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, status=status)

        def progress(done: int, total: int) -> None:
            status.count(done, total)
            bar.update(task, completed=done, total=total)

        yield progress


@contextmanager
def _lines(status: _Status) -> Iterator[Callable[[int, int], None]]:
    started = monotonic()
    is_done = Event()

    def report() -> None:
        pause = _FIRST_LINE_SECONDS
        while not is_done.wait(pause):
            say(f"{status.text}{status.rows} ({monotonic() - started:.0f} s)")
            pause = _LINE_SECONDS

    reporter = Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield status.count
    finally:
        is_done.set()
        reporter.join()


def say_columns(kinds: dict[str, str], ignored: dict[str, str]) -> None:
    say(f"Features: {', '.join(name + f' ({kind})' * (kind != 'number') for name, kind in kinds.items())}")
    if ignored:
        say(f"Ignored: {', '.join(f'{name} ({reason})' for name, reason in ignored.items())}")


def say_choices(model: "TableModel") -> None:
    say_columns(model.kinds_, model.ignored_)
    for name, settings in model.settings_.items():
        task = "classification" if name in model.classes_ else "regression"
        say(f"{name}: {task}, {settings.describe(name in model.classes_)}")


def say_scores(model: "TableModel") -> None:
    from livesvm.report.words import dead_time_words, score_rows

    for name, facts in model.info()["targets"].items():
        if "dead_times" in facts:
            say(f"{name}: {'; '.join(map(dead_time_words, facts['dead_times']))}.")
        rows, scores = facts["predicted_first"]["rows"], facts["predicted_first"]["scores"]
        if rows == 0:
            say(f"{name}: no row has yet been predicted before it was learned, so there is no error to report.")
            continue
        caveat = (
            " (they also chose the settings, which flatters the model)" * facts["predicted_first"]["chose_settings"]
        )
        say(f"{name}, {counted(rows, 'row')} predicted before they were learned{caveat}:")
        say(indented(score_rows(scores)))


def show_review(review: dict[str, Any], *more: list[list[str]] | None) -> None:
    """A target's figures, any `more` tables, and then the verdict."""
    from livesvm.report.words import baseline_rows, figure_rows

    tables = baseline_rows(review, False), figure_rows("group", review["groups"]), *more
    for rows in tables if review["recent"]["rows"] else ():
        if rows and len(rows) > 1:
            click.echo(indented(rows) + "\n")
    click.echo(f"{review['verdict']['words']}\nNext step: {review['verdict']['next_step']}")


def indented(rows: list[list[str]]) -> str:
    return aligned([["", *row] for row in rows])


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )


def refuse_overwriting(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], model: Path | None = None, may_be_model: bool = False
) -> None:
    read = [each for each in (*inputs, model) if each is not None]
    companions = [Path(f"{model.resolve()}{suffix}") for suffix in _MODEL_COMPANIONS] if model else []
    for output in filter(None, outputs):
        if output.exists() and any(each.exists() and output.samefile(each) for each in read):
            raise ValueError(f"{output} is also an input. Write to another file.")
        if not may_be_model and is_model_file(output):
            raise ValueError(f"{output} is a livesvm model. Write to another file.")
        if output.resolve() in companions:
            raise ValueError(f"{output} is a name that the model's file needs. Write to another file.")


def named(*paths: Path | None) -> str:
    """For the history."""
    return " and ".join(path.name for path in paths if path is not None)
