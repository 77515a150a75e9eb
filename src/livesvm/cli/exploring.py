"""The commands that look at a table and keep no model."""

import json
from pathlib import Path
from typing import Any

import click

from livesvm._files import require_folder_of
from livesvm.cli import options
from livesvm.cli.console import (
    progress_bar,
    refuse_overwriting,
    say,
    say_choices,
    say_columns,
    say_routine_notes,
    show_review,
)
from livesvm.cli.inputs import Inputs


@click.command()
@options.data
@options.lab
@options.learning
@click.option(
    "--start",
    type=click.IntRange(1),
    metavar="N",
    help="Rows to train on first. By default a third, up to 2,000 results.",
)
@click.option(
    "--baseline", multiple=True, metavar="COL", help="The plant's own prediction. With several targets, TARGET=COL."
)
@click.option("--output", type=options.FILE, help="Write each row with its prediction.")
@options.report
@options.as_json
def replay(
    data: Path,
    inputs: Inputs,
    lab: Path | None,
    start: int | None,
    baseline: tuple[str, ...],
    output: Path | None,
    report: Path | None,
    as_json: bool,
    **parameters: Any,
) -> None:
    """Predict each row before learning it, and score the model beside simple baselines.

    \b
    Example:
      livesvm replay coils.csv --target tensile --ordered --delay 20 --report report.html
    """
    from livesvm import TableModel
    from livesvm.table.writing import check_output, write_table

    refuse_overwriting([report, output], [data, lab])
    check_output(output)
    if output is not None and report is not None and output.resolve() == report.resolve():
        raise click.UsageError("--output and --report name the same file.")
    model = TableModel(**parameters)
    table, results = inputs.with_lab(data, lab, model)
    result = replay_and_show(model, table, data.name, report, as_json, start=start, lab=results, baseline=baseline)
    if output is not None:
        result.given.attrs = table.attrs
        write_table([(result.given, result.predicted)], output)
        say(f"Wrote {output}.")


@click.command()
@options.data
@options.columns
@click.option(
    "--method", type=click.Choice(["som-kmeans", "som", "fuzzy", "graph"]), default="som-kmeans", show_default=True
)
@click.option("--clusters", type=click.IntRange(1), metavar="N", help="By default the method finds how many.")
@options.output
def cluster(data: Path, inputs: Inputs, output: Path | None, **parameters: Any) -> None:
    """Print the rows as CSV, with each one's cluster.

    \b
    Example:
      livesvm cluster coils.csv --id coil --ignore tensile --output clusters.csv
    """
    from livesvm.table.clustering import cluster_table
    from livesvm.table.writing import write_table

    refuse_overwriting([output], [data])
    with progress_bar("Clustering"):
        table = inputs.table(data, None)
        added, kinds, ignored = cluster_table(table, **parameters)
    say_columns(kinds, ignored)
    say(f"{added['cluster'].nunique()} clusters, the largest of {added['cluster'].value_counts().max()} rows.")
    write_table([(table, added)], output)


def replay_and_show(
    model: Any, table: Any, source: str, report: Path | None, as_json: bool = False, **asked: Any
) -> Any:
    from livesvm.report import words
    from livesvm.table.replay import replay_table

    if report is not None:
        require_folder_of(report)
    with progress_bar("Replaying") as progress:
        result = replay_table(
            model, table, batch=model.batch, delay=model.delay, on_start=say_choices, progress=progress, **asked
        )
    say_routine_notes(result.model.notes_)
    if as_json:
        click.echo(json.dumps(result.summary("command"), indent=2))
    for name, target in {} if as_json else result.targets.items():
        click.echo(f"\n{name}, {len(target.rows)} rows predicted before they were learned:")
        case = target.business_case
        show_review(target.review(model.level, "command"), words.business_rows(case) if case else None)
    if report is not None:
        from livesvm.report.page import write_report

        write_report(result, source, report)
        say(f"Wrote {report}.")
    return result


COMMANDS = [replay, cluster]
