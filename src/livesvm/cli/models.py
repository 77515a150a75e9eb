"""The commands that make, change and use a model file."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from livesvm.cli import options
from livesvm.cli.console import progress_bar, refuse_overwriting, say, say_choices


@click.command()
@options.data
@options.model
@options.learning
@click.option("--exportable", is_flag=True, help="Choose only among models that `livesvm export` can write.")
@click.option("--force", is_flag=True, help="Replace the model file if it exists.")
def fit(data: Path, encoding: str, decimal: str | None, model_path: Path, force: bool, **parameters: Any) -> None:
    """Train a model on a table, choosing any settings that are not given.

    \b
    Example:
      livesvm fit coils.csv --target tensile --target yield --id coil --model mill.lsvm
    """
    from livesvm import TableModel
    from livesvm.reading.files import read_table
    from livesvm.table.storage import check_new_model, write_new_model

    refuse_overwriting(model_path, data)
    check_new_model(model_path, force)
    with progress_bar("Fitting"):
        model = TableModel(**parameters).fit(read_table(data, encoding=encoding, decimal=decimal))
    write_new_model(model, model_path, force)
    say_choices(model)
    say(f"Saved {model_path}, from {model.last_update_.added} rows.")


@click.command()
@options.data
@options.model
@options.missing
def update(data: Path, encoding: str, decimal: str | None, model_path: Path, na: list[str] | None) -> None:
    """Learn new rows, and with ids, late or corrected labels.

    \b
    Example:
      livesvm update lab_results.csv --model mill.lsvm
    """
    from livesvm.reading.files import read_table
    from livesvm.table.storage import changing_model

    table = read_table(data, encoding=encoding, decimal=decimal)
    with progress_bar("Updating"), changing_model(model_path) as model:
        _add_missing_codes(model, na)
        counts = model.partial_fit(table).last_update_
    skipped = f", {counts.aged_out} aged out and skipped" * (counts.aged_out > 0)
    say(", ".join(f"{count} {name}" for name, count in counts._asdict().items() if name != "aged_out") + f"{skipped}.")


@click.command()
@options.data
@options.model
@options.missing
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
    output: Path | None,
    similar: int,
) -> None:
    """Print the rows as CSV, with predictions, intervals or probabilities, and a flag for unusual inputs.

    \b
    Example:
      livesvm predict today.csv --model mill.lsvm --output predicted.csv
    """
    from livesvm.cli.output import write_csv
    from livesvm.reading.files import read_chunks
    from livesvm.table.storage import load_table_model

    def predicted(rows: Any) -> tuple[Any, Any]:
        added = model.predict(rows, similar=similar)
        if similar:
            added["similar_ids"] = ["; ".join(map(str, ids)) for ids in added["similar_ids"]]
        return rows, added

    refuse_overwriting(output, model_path, data)
    _add_missing_codes(model := load_table_model(model_path), na)
    pieces = map(predicted, read_chunks(data, encoding=encoding, decimal=decimal))
    if output is None:  # a bar would run into the rows
        return write_csv(pieces, output)
    with progress_bar("Predicting"):
        write_csv(pieces, output)


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@options.model
def forget(ids: tuple[str, ...], model_path: Path) -> None:
    """Remove rows, as if they had never been seen.

    \b
    Example:
      livesvm forget C0017 C0042 --model mill.lsvm
    """
    from livesvm.table.storage import changing_model

    with changing_model(model_path) as model:
        model.forget(ids)
    say(f"Forgot {len(ids)} row{'s' * (len(ids) != 1)}.")


@click.command()
@options.model
@options.as_json
def info(model_path: Path, as_json: bool) -> None:
    """Say what a model is and what it holds.

    \b
    Example:
      livesvm info --model mill.lsvm
    """
    from livesvm.table.storage import load_table_model

    facts = load_table_model(model_path).info()
    click.echo(json.dumps(facts, indent=2) if as_json else _outline(facts))


def _add_missing_codes(model: Any, codes: list[str] | None) -> None:
    if codes is not None:
        model.schema_ = replace(model.schema_, na=tuple(dict.fromkeys([*(model.schema_.na or ()), *codes])))


def _outline(facts: dict[str, Any], indent: str = "") -> str:
    lines = []
    for name, value in facts.items():
        if isinstance(value, dict) and value:
            lines += [f"{indent}{name}:", _outline(value, indent + "  ")]
        elif value not in (None, [], {}):
            text = f"{value:.4g}" if isinstance(value, float) else value
            lines.append(f"{indent}{name}: {', '.join(map(str, value)) if isinstance(value, list) else text}")
    return "\n".join(lines)


COMMANDS = [fit, update, predict, forget, info]
