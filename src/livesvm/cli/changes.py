"""The commands that change a model's records, and those that show them."""

import json
from pathlib import Path
from typing import Any

import click

from livesvm.cli import options
from livesvm.cli.console import (
    aligned,
    named,
    progress_bar,
    refuse_overwriting,
    say,
    say_choices,
    say_routine_notes,
    say_scores,
)
from livesvm.cli.inputs import Inputs
from livesvm.notes import counted, listed

_DRY_RUN = "Dry run, so nothing was changed."
_SEARCHED = ("method", "size", "kernel", "C", "gamma", "epsilon", "lags")


@click.command()
@click.argument("data", type=options.FILE, required=False)
@options.reading
@options.lab
@options.model
@options.missing
@options.day_first
@options.retest
@options.dry_run
def update(
    data: Path | None,
    lab: Path | None,
    inputs: Inputs,
    model_path: Path,
    na: list[str] | None,
    dry_run: bool,
    **reading: Any,
) -> None:
    """Learn new rows, and with ids, late results and corrections.

    --na is added to the model's, and --na '' clears them and ends the guessing. Other options are for this file.

    \b
    Examples:
      livesvm update lab_results.csv --model mill.lsvm
      livesvm update process.csv --lab samples.csv --model column.lsvm
    """
    from livesvm.table.shared import SharedModel

    if data is None and lab is None:
        raise click.UsageError("Give a file of rows, --lab with a file of results, or both.")
    with progress_bar("Updating"), SharedModel(model_path).changing(dry_run) as model:
        table, results = inputs.with_lab(data, lab, model)
        counts, notes = model.update(table, lab=results, na=na, source=named(data, lab), **reading)
    say_routine_notes(notes)
    skipped = f", {counts.aged_out} aged out and skipped" * (counts.aged_out > 0)
    say(", ".join(f"{count} {name}" for name, count in counts._asdict().items() if name != "aged_out") + f"{skipped}.")
    if dry_run:
        say(_DRY_RUN)


@click.command()
@options.ids
@options.model
@options.time_range
@click.option("--file", type=options.FILE, help="Forget the rows that this table lists.")
@options.reading
@options.dry_run
def forget(
    ids: tuple[str, ...], model_path: Path, file: Path | None, inputs: Inputs, dry_run: bool, **times: str | None
) -> None:
    """Remove rows, as if they had never been seen. This cannot be undone, and nor then can the changes before it.

    \b
    Examples:
      livesvm forget C0017 C0042 --model mill.lsvm
      livesvm forget --from 2027-03-01 --to 2027-03-02 --model mill.lsvm --dry-run
      livesvm forget --file wrong_mill.csv --model mill.lsvm
    """
    from livesvm.table.shared import SharedModel

    with progress_bar("Forgetting"), SharedModel(model_path).changing(dry_run) as model:
        table = file and inputs.table(file, model)
        gone, notes = model.erase(list(ids) or None, file=table, dry_run=dry_run, **times)
    say_routine_notes(notes)
    if dry_run:
        say(f"Would forget {counted(len(gone), 'row')}{': ' * bool(gone)}{listed(gone)}. {_DRY_RUN}")
    else:
        say(f"Forgot {counted(len(gone), 'row')}.")


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@options.model
def confirm(ids: tuple[str, ...], model_path: Path) -> None:
    """Vouch for rows whose result or time was set aside, so that they are learned.

    \b
    Example:
      livesvm confirm C0017 --model mill.lsvm
    """
    from livesvm.table.shared import SharedModel

    with progress_bar("Updating"), SharedModel(model_path).changing() as model:
        model.confirm(list(ids))
    say_routine_notes(model.notes_)
    say(f"Confirmed {counted(model.history()[-1]['counts']['confirmed'], 'row')}.")


@click.command()
@options.model
@click.option("--use", multiple=True, metavar="COL", help="Make it an input again, or start to record a new one.")
@click.option("--add", multiple=True, metavar="COL", help="As --use, for a new name that is much like another.")
@click.option("--ignore", multiple=True, metavar="COL", help="Retire an input. Later files need not have it.")
@click.option(
    "--changed-at",
    multiple=True,
    metavar="TIME_OR_ID",
    help="The process is different from here on. '' withdraws those given before.",
)
@click.option("--auto", multiple=True, type=click.Choice(_SEARCHED), help="Hand a setting back to automatic choice.")
@options.missing
@options.day_first
@options.settings()
@options.keeping()
@options.dry_run
def retune(model_path: Path, auto: tuple[str, ...], dry_run: bool, **request: Any) -> None:
    """Choose the settings again, on all the rows held. Only the options that are given change anything.

    \b
    Examples:
      livesvm retune --model mill.lsvm
      livesvm retune --model mill.lsvm --ignore TEMP6 --use TEMP7
      livesvm retune --model mill.lsvm --changed-at 2027-03-01
    """
    from livesvm.table.shared import SharedModel

    given = {name: value for name, value in request.items() if value not in (None, ())}
    if both := [name for name in auto if name in given]:
        raise click.UsageError(f"Give either --{both[0]} or --auto {both[0]}.")
    given |= dict.fromkeys(auto)
    shared = SharedModel(model_path)
    # A dry run is not taken back, since its choices are still to be printed. It is just not saved.
    with progress_bar("Retuning"), shared.reading() if dry_run else shared.changing() as model:
        model.retune(**given)
    say_routine_notes(note for note in model.notes_ if note.kind != "new_settings")
    if changes := ["the next row" if each is None else str(each) for each in model.changed_at_]:
        say(f"The process changed at: {', '.join(changes)}")
    say_choices(model)
    say_scores(model)
    if dry_run:
        say(_DRY_RUN)


@click.command()
@click.argument("count", type=click.IntRange(1), default=1, metavar="[N]")
@options.model
@options.dry_run
def undo(count: int, model_path: Path, dry_run: bool) -> None:
    """Take back the last change that still stands, or the last N.

    \b
    Example:
      livesvm undo --model mill.lsvm
    """
    from livesvm.table.shared import SharedModel

    with progress_bar("Undoing"), SharedModel(model_path).changing(dry_run) as model:
        undone = model.take_back(count)
        say_routine_notes(model.notes_)
    say(("Would undo:\n" if dry_run else "Undone:\n") + _table_of([each | {"undone": False} for each in undone]))


@click.command()
@options.model
@options.as_json
def history(model_path: Path, as_json: bool) -> None:
    """List the changes made to a model, oldest first.

    \b
    Example:
      livesvm history --model mill.lsvm
    """
    from livesvm.table.shared import load_table_model

    changes = load_table_model(model_path).history()
    click.echo(json.dumps(changes, indent=2) if as_json else _table_of(changes))


@click.command()
@options.ids
@options.model
@options.time_range
@click.option("--waiting", is_flag=True, help="Only rows that wait for a result, and results that wait for a row.")
@click.option("--details", is_flag=True, help="Add when each came, its prediction then, and if its result is trusted.")
@options.output
def rows(ids: tuple[str, ...], model_path: Path, output: Path | None, **picking: Any) -> None:
    """Print the rows that a model holds as CSV, as they were given.

    \b
    Example:
      livesvm rows --waiting --model mill.lsvm --output waiting.csv
    """
    from livesvm.table.shared import load_table_model
    from livesvm.table.writing import with_row_numbers, write_table

    refuse_overwriting([output], [], model_path)
    table = load_table_model(model_path).rows(list(ids) or None, **picking)
    table = with_row_numbers(table)
    write_table([(table, table[[]])], output)


def _table_of(changes: list[dict[str, Any]]) -> str:
    def cells(change: dict[str, Any]) -> list[str]:
        what = [f"{count} {name.replace('_', ' ')}" for name, count in change["counts"].items()]
        what += [f"back to before change {change['undoes']}"] * bool(change["undoes"])
        what += ["since undone"] * change["undone"]
        time = change["time"][:19].replace("T", " ")
        return [str(change["number"]), time, change["kind"], change["source"] or "", ", ".join(what)]

    return aligned([["change", "time (UTC)", "kind", "source", "rows"], *map(cells, changes)])


COMMANDS = [update, forget, confirm, retune, undo, history, rows]
