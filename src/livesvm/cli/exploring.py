"""The commands that look at a table and keep no model."""

import json
from pathlib import Path
from typing import Any

import click

from livesvm._files import require_folder_of
from livesvm.cli import options
from livesvm.cli.console import aligned, progress_bar, refuse_overwriting, say, say_choices, say_columns


@click.command()
@options.data
@options.learning
@click.option(
    "--start", type=click.IntRange(1), metavar="N", help="Rows to train on first. By default a third, up to 2,000."
)
@options.report
@options.as_json
def replay(
    data: Path,
    encoding: str,
    decimal: str | None,
    start: int | None,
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
    from livesvm.reading.files import read_table

    refuse_overwriting([report], [data])
    table = read_table(data, encoding=encoding, decimal=decimal)
    _replay(TableModel(**parameters), table, data.name, start, report, as_json)


@click.command()
@options.report
def demo(report: Path | None) -> None:
    """Tell the whole story on a simulated, drifting strip mill.

    \b
    Example:
      livesvm demo --report demo.html
    """
    from livesvm import TableModel
    from livesvm.simulate import strip_mill

    coils, target = strip_mill(1501), "tensile_strength"
    click.echo("A simulated strip mill (no real plant data). Its cooling fouls slowly, then is overhauled.")
    click.echo("Each coil is predicted first; its lab result comes 10 coils later.\n")
    model = TableModel(target, "coil", ordered=True, delay=10, batch=5)
    model = _replay(model, coils[:-1], "a simulated strip mill", 600, report, as_json=False)

    def show(event: str) -> None:
        predicted, low, high, _ = model.predict(coils[-1:]).iloc[0]
        click.echo(f"  {event}: {predicted:.1f} MPa ({low:.0f} to {high:.0f})")

    result = coils[-2:-1][["coil", target]]
    click.echo(f"\nThe next coil will test at {coils[target].iloc[-1]:.0f} MPa. The prediction for it:")
    show("now")
    model.partial_fit(result.assign(**{target: result[target] * 10}))
    show("after the lab types a result with an extra zero")
    model.partial_fit(result)
    show("after the lab corrects it")
    model.forget(result["coil"])
    show("after that coil is forgotten")


@click.command()
@options.data
@options.columns
@click.option(
    "--method", type=click.Choice(["som-kmeans", "som", "fuzzy", "graph"]), default="som-kmeans", show_default=True
)
@click.option("--clusters", type=click.IntRange(1), metavar="N", help="By default the method finds how many.")
@options.output
def cluster(data: Path, encoding: str, decimal: str | None, output: Path | None, **parameters: Any) -> None:
    """Print the rows as CSV, with each one's cluster.

    \b
    Example:
      livesvm cluster coils.csv --id coil --ignore tensile --output clusters.csv
    """
    from livesvm.reading.files import read_table
    from livesvm.table.clustering import cluster_table
    from livesvm.table.writing import write_csv

    refuse_overwriting([output], [data])
    with progress_bar("Clustering"):
        table = read_table(data, encoding=encoding, decimal=decimal)
        added, kinds, ignored = cluster_table(table, **parameters)
    say_columns(kinds, ignored)
    say(f"{added['cluster'].nunique()} clusters, the largest of {added['cluster'].value_counts().max()} rows.")
    write_csv([(table, added)], output)


def _replay(model: Any, table: Any, source: str, start: int | None, report: Path | None, as_json: bool) -> Any:
    from livesvm.report.words import score_rows, verdict
    from livesvm.table.replay import replay_table

    if report is not None:
        require_folder_of(report)
    with progress_bar("Replaying") as progress:
        result = replay_table(
            model, table, start=start, batch=model.batch, delay=model.delay, on_start=say_choices, progress=progress
        )
    if as_json:
        click.echo(json.dumps(result.summary(), indent=2))
    for name, target in {} if as_json else result.targets.items():
        click.echo(f"\n{name}, {len(target.rows)} rows predicted before they were learned:")
        click.echo(aligned([["", *row] for row in score_rows(target.scores)]))
        click.echo(verdict(target, model.level))
    if report is not None:
        from livesvm.report.page import write_report

        write_report(result, source, report)
        say(f"Wrote {report}.")
    return result.model


COMMANDS = [demo, replay, cluster]
