"""The command that shows it all on simulated data."""

import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any

import click

from livesvm.cli import options
from livesvm.cli.console import progress_bar, say
from livesvm.cli.exploring import replay_and_show

_TARGET = "tensile_strength"
_SPEC = [f"{_TARGET}@Q235B=430:", f"{_TARGET}@Q355B=505:", f"{_TARGET}@SPHC=:420"]
_PAST, _TODAY, _ROLLED_SINCE = 900, 60, 60  # coils
_LATE = 10  # coils
_OPEN_AFTER = 2.0  # seconds, in which the service starts
_ROLL_CHANGE = 30.0  # MPa


@click.command()
@options.report
@click.option(
    "--files",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Instead, write the plant guide's files here.",
)
@click.option("--serve", is_flag=True, help="Instead, serve the shift's page on a model that is not kept.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True, help="For --serve.")
def demo(report: Path | None, files: Path | None, serve: bool, port: int) -> None:
    """Tell the whole story on a simulated, drifting strip mill.

    \b
    Examples:
      livesvm demo --report demo.html
      livesvm demo --files .
      livesvm demo --serve
    """
    if report is not None and (files is not None or serve):
        raise click.UsageError("--report goes with neither --files nor --serve.")
    if files is not None:
        _write_files(files)
    if serve:
        _serve(port)
    if files is None and not serve:
        _tell_story(report)


def _tell_story(report: Path | None) -> None:
    from livesvm import TableModel
    from livesvm.simulate import strip_mill

    coils = strip_mill(1501)
    click.echo("A simulated strip mill (no real plant data). Its cooling fouls slowly, then is overhauled.")
    click.echo(f"Each coil is predicted first; its lab result comes {_LATE} coils later.\n")
    model = TableModel(_TARGET, "coil", ordered=True, group="grade", spec=_SPEC, delay=_LATE, batch=5)
    model = replay_and_show(model, coils[:-1], "a simulated strip mill", report, start=600).model

    def show(event: str) -> None:
        predicted, low, high = model.predict(coils[-1:]).iloc[0, :3]
        click.echo(f"  {event}: {predicted:.1f} MPa ({low:.0f} to {high:.0f})")

    result = coils[-2:-1][["coil", _TARGET]]
    click.echo(f"\nThe next coil will test at {coils[_TARGET].iloc[-1]:.0f} MPa. The prediction for it:")
    show("now")
    model.partial_fit(result.assign(**{_TARGET: result[_TARGET] * 10}))
    show("after the lab types a result with an extra zero")
    model.partial_fit(result)
    show("after the lab corrects it")
    model.forget(result["coil"])
    show("after that coil is forgotten")


def _tables() -> dict[str, Any]:
    from livesvm.simulate import distillation_column, strip_mill_export

    # The mill is overhauled two thirds through, which is after all of these.
    coils = strip_mill_export(2 * (_PAST + _TODAY + _ROLLED_SINCE))
    today, later = coils[_PAST:][:_TODAY], coils[_PAST + _TODAY :][:_ROLLED_SINCE]
    process, samples = distillation_column()
    return {
        "coils.csv": coils[:_PAST],
        "today.csv": today.drop(columns=_TARGET),
        "lab_results.csv": today[["coil", _TARGET]],
        "after_roll_change.csv": later.assign(**{_TARGET: later[_TARGET] + _ROLL_CHANGE}),
        "process.csv": process,
        "samples.csv": samples,
    }


def _write_files(folder: Path) -> None:
    from livesvm.table.writing import csv_parts, write_table

    tables = _tables()
    for name, table in tables.items():
        if (path := folder / name).exists() and path.read_bytes() != b"".join(csv_parts([(table, table[[]])])):
            raise ValueError(f"{path} exists, and is not the demo's. Give --files another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_table([(table, table[[]])], folder / name)
    say(f"Wrote simulated data (no real plant's) to {folder}: {', '.join(tables)}.")


def _serve(port: int) -> None:
    from livesvm import TableModel
    from livesvm.serve import serve
    from livesvm.table.replay import replay_table

    tables = _tables()
    model = TableModel(_TARGET, "coil", time="rolled_at", group="grade", ignore="formula", spec=_SPEC)
    with progress_bar("Replaying") as progress:
        model = replay_table(
            model, tables["coils.csv"], start=_PAST * 2 // 3, batch=5, delay=_LATE, progress=progress
        ).model
        model.update(tables["today.csv"][: 2 * _LATE], source="today.csv")
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "demo.lsvm")
        say(f"A simulated strip mill (no real plant data) is at http://127.0.0.1:{port}/. Ctrl-C ends it.")
        say("To try an upload, use lab_results.csv from `livesvm demo --files FOLDER`.")
        opener = Timer(_OPEN_AFTER, webbrowser.open, [f"http://127.0.0.1:{port}/"])
        opener.daemon = True
        opener.start()
        serve(path, port=port)


COMMANDS = [demo]
