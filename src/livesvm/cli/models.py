"""The commands that make and use a model file."""

import json
from pathlib import Path
from typing import Any

import click

from livesvm.cli import options
from livesvm.cli.console import progress_bar, refuse_overwriting, say, say_choices, say_scores
from livesvm.limits import MOST_WAITING


@click.command()
@options.data
@options.model
@options.learning
@options.keeping(exportable=False, most_waiting=MOST_WAITING)
@click.option("--force", is_flag=True, help="Replace the model file if it exists.")
def fit(data: Path, encoding: str, decimal: str | None, model_path: Path, force: bool, **parameters: Any) -> None:
    """Train a model on a table, choosing any settings that are not given.

    \b
    Example:
      livesvm fit coils.csv --target tensile --target yield --id coil --model mill.lsvm
    """
    from livesvm import TableModel
    from livesvm.reading.files import read_table
    from livesvm.table.shared import check_new_model

    refuse_overwriting([model_path], [data], may_be_model=True)
    check_new_model(model_path, force)
    with progress_bar("Fitting"):
        model = TableModel(**parameters).fit(read_table(data, encoding=encoding, decimal=decimal), source=data.name)
        check_new_model(model_path, force)  # the fit took a while
        model.save(model_path)
    say_choices(model)
    say(f"Saved {model_path}, from {model.last_update_.added} rows.")
    say_scores(model)


@click.command()
@options.data
@options.model
@options.missing
@options.day_first
@options.output
@click.option(
    "--similar",
    type=click.IntRange(0, 100),
    default=0,
    metavar="N",
    help="Add the ids of the N most similar past rows.",
)
def predict(
    data: Path,
    encoding: str,
    decimal: str | None,
    model_path: Path,
    na: list[str] | None,
    day_first: bool | None,
    output: Path | None,
    similar: int,
) -> None:
    """Print the rows as CSV, with predictions, intervals or probabilities, and a flag for unusual inputs.

    \b
    Example:
      livesvm predict today.csv --model mill.lsvm --output predicted.csv
    """
    from livesvm.reading.files import read_chunks
    from livesvm.table.shared import load_table_model
    from livesvm.table.writing import write_csv

    def predicted(rows: Any) -> tuple[Any, Any]:
        added = model.predict(rows, similar=similar, na=na, day_first=day_first)
        if similar:
            added["similar_ids"] = ["; ".join(map(str, ids)) for ids in added["similar_ids"]]
        return rows, added

    refuse_overwriting([output], [data], model_path)
    model = load_table_model(model_path)
    pieces = map(predicted, read_chunks(data, encoding=encoding, decimal=decimal))
    if output is None:  # a bar would run into the rows
        return write_csv(pieces, output)
    with progress_bar("Predicting"):
        write_csv(pieces, output)


@click.command()
@options.model
@options.as_json
def info(model_path: Path, as_json: bool) -> None:
    """Say what a model is and what it holds.

    \b
    Example:
      livesvm info --model mill.lsvm
    """
    from livesvm.table.shared import load_table_model

    facts = load_table_model(model_path).info()
    click.echo(json.dumps(facts, indent=2) if as_json else _outline(facts))


def _outline(facts: dict[str, Any], indent: str = "") -> str:
    lines = []
    for name, value in facts.items():
        if isinstance(value, dict) and value:
            lines += [f"{indent}{name}:", _outline(value, indent + "  ")]
        elif value not in (None, [], {}):
            text = f"{value:.4g}" if isinstance(value, float) else value
            lines.append(f"{indent}{name}: {', '.join(map(str, value)) if isinstance(value, list) else text}")
    return "\n".join(lines)


COMMANDS = [fit, predict, info]
