"""The commands that make and use a model file."""

import json
from pathlib import Path
from typing import Any

import click

from livesvm.cli import options
from livesvm.cli.console import named, progress_bar, refuse_overwriting, say, say_choices, say_routine_notes, say_scores
from livesvm.cli.inputs import Inputs
from livesvm.limits import MOST_WAITING
from livesvm.notes import counted


@click.command()
@options.data
@options.model
@options.lab
@options.learning
@options.keeping(exportable=False, most_waiting=MOST_WAITING)
@click.option("--force", is_flag=True, help="Replace the model file if it exists.")
def fit(data: Path, inputs: Inputs, model_path: Path, lab: Path | None, force: bool, **parameters: Any) -> None:
    """Train a model on a table, choosing any settings that are not given.

    \b
    Example:
      livesvm fit coils.csv --target tensile --target yield --id coil --model mill.lsvm
    """
    from livesvm import TableModel
    from livesvm.table.shared import check_new_model

    refuse_overwriting([model_path], [data, lab], may_be_model=True)
    check_new_model(model_path, force)
    with progress_bar("Fitting"):
        table, results = inputs.with_lab(data, lab, model := TableModel(**parameters))
        model.fit(table, lab=results, source=named(data, lab))
        check_new_model(model_path, force)  # the fit took a while
        model.save(model_path)
    say_routine_notes(model.notes_)
    say_choices(model)
    joined = f" and {counted(model.last_update_.labelled, 'lab result')}" * (lab is not None)
    say(f"Saved {model_path}, from {model.last_update_.added} rows{joined}.")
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
    help="Add the N most similar past rows, with their values and results.",
)
@click.option("--level", type=float, help="The share of results that intervals should cover, if not the model's.")
@options.spec
@click.option(
    "--explain", is_flag=True, help="Add a typical value and each input's share, which sum to the prediction."
)
@click.option("--settled", is_flag=True, help="As if each row's inputs had held for longer than any dead time.")
@click.option("--log", is_flag=True, help="Also add the rows to the model, to be scored when their results come.")
def predict(data: Path, inputs: Inputs, model_path: Path, output: Path | None, **asked: Any) -> None:
    """Print the rows as CSV, with predictions, intervals or probabilities, and a flag for unusual inputs.

    \b
    Example:
      livesvm predict today.csv --model mill.lsvm --spec tensile=470:630 --explain --output predicted.csv
    """
    from livesvm.table.shared import SharedModel, load_table_model
    from livesvm.table.writing import write_table

    refuse_overwriting([output], [data], model_path)
    if asked["log"]:
        with SharedModel(model_path).changing() as model:  # rows are logged only if their predictions are written
            table = inputs.table(data, model)
            write_table([(table, model.predict(table, **asked))], output)
        return say(f"Logged {counted(model.last_update_.added, 'new row')}.")
    model = load_table_model(model_path)
    pieces = model.predict_chunks(inputs.chunks(data, model), **asked)
    if output is None:  # a bar would run into the rows
        return write_table(pieces, output)
    with progress_bar("Predicting"):
        write_table(pieces, output)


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
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value, 1))
        if isinstance(value, dict) and value:
            lines += [f"{indent}{name}:", _outline(value, indent + "  ")]
        elif value not in (None, [], {}):
            text = f"{value:.4g}" if isinstance(value, float) else value
            lines.append(f"{indent}{name}: {', '.join(map(str, value)) if isinstance(value, list) else text}")
    return "\n".join(lines)


COMMANDS = [fit, predict, info]
