"""What commands print: progress, messages and short tables."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from livesvm.table.model import TableModel
    from livesvm.table.schema import Schema


def say(message: str) -> None:
    click.echo(message, err=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Takes the rows done and the rows in all, or 0 if that is unknown. It shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def say_columns(schema: "Schema") -> None:
    named = (each.name + f" ({each.kind})" * (each.kind != "number") for each in schema.features)
    say(f"Features: {', '.join(named)}")
    if schema.ignored:
        say(f"Ignored: {', '.join(f'{name} ({reason})' for name, reason in schema.ignored.items())}")


def say_choices(model: "TableModel") -> None:
    say_columns(model.schema_)
    for name, settings in model.settings_.items():
        task = "classification" if name in model.classes_ else "regression"
        say(f"{name}: {task}, {settings.describe(name in model.classes_)}")


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )


def refuse_overwriting(output: Path | None, *inputs: Path) -> None:
    if output is not None and output.exists() and any(each.exists() and output.samefile(each) for each in inputs):
        raise ValueError(f"{output} is also an input. Write to another file.")
