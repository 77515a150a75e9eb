"""The commands that ask a model whether to trust it, and what to change."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from livesvm.cli import options
from livesvm.cli.console import progress_bar, refuse_overwriting, say, say_notes, show_review
from livesvm.cli.inputs import Inputs
from livesvm.notes import Note, counted

ALARM_STATUS = 3
_SHOWN_PERIODS = 8


@click.command()
@options.model
@options.as_json
@options.report
def status(model_path: Path, as_json: bool, report: Path | None) -> None:
    """Show how the logged predictions have turned out, and any alarms. It exits with 3 while an alarm stands.

    \b
    Example:
      livesvm status --model mill.lsvm --report status.html
    """
    from livesvm.table.shared import load_table_model

    refuse_overwriting([report], [], model_path)
    model = load_table_model(model_path)
    facts = model.status("command")
    if report is not None:
        from livesvm.report.page import write_status_report

        write_status_report(model, facts, model_path.name, report)
        say(f"Wrote {report}.")
    click.echo(json.dumps(facts, indent=2)) if as_json else _show_status(facts)
    if facts["alarms"]:
        sys.exit(ALARM_STATUS)


def _show_status(facts: dict[str, Any]) -> None:
    from livesvm.report.words import period_rows

    for name, review in facts["targets"].items():
        logged = f"{counted(review['results_scored'], 'logged prediction')} scored"
        click.echo(f"{name}: {logged}, and {counted(review['rows_waiting'], 'row')} waiting.")
        if review["recent"]["rows"]:
            click.echo(f"The last {counted(review['recent']['rows'], 'result')}, each predicted before it was learned:")
        show_review(review, period_rows(review["periods"][-_SHOWN_PERIODS:]) if len(review["periods"]) > 1 else None)
        click.echo()
    click.echo(
        "\n".join(f"ALARM ({each['kind']}): {each['message']}" for each in facts["alarms"]) or "No alarm stands."
    )


@click.command()
@options.data
@options.model
@click.option("--aim", multiple=True, required=True, metavar="COL=VALUE|LOW:HIGH", help="What a target should be.")
@click.option("--vary", multiple=True, required=True, metavar="COL[=LOW:HIGH]", help="An input that may be changed.")
@options.missing
@options.day_first
@options.output
def suggest(data: Path, inputs: Inputs, model_path: Path, output: Path | None, **asked: Any) -> None:
    """Print the rows as CSV, with the smallest change in some inputs that reaches an aim.

    It keeps to rows like those seen, and says when there is no such change. It rests on association in past data.

    \b
    Example:
      livesvm suggest today.csv --model mill.lsvm --aim tensile=480: --vary coiling_temperature=560:680
    """
    from livesvm.table.shared import load_table_model
    from livesvm.table.writing import check_output, write_table

    refuse_overwriting([output], [data], model_path)
    check_output(output)
    table = inputs.table(data, model := load_table_model(model_path))
    notes: list[Note] = []
    with progress_bar("Searching"):
        added = model.suggest(table, notes=notes, **asked)
    write_table([(table, added)], output)
    say(f"The aim can be reached in {added['reaches_aim'].sum():,} of {counted(len(added), 'row')}.")
    say_notes(notes)


COMMANDS = [status, suggest]
