"""The command line."""

import json
import sys
from pathlib import Path
from typing import Any

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True)


def _replay(table: Any, target: str, start: int | None, batch: int, delay: int, as_json: bool) -> None:
    from livesvm import IncrementalSVC, IncrementalSVR, evaluate
    from livesvm.cli.standardised import Standardised

    if target not in table:
        raise ValueError(f"There is no column named {target!r}.")
    y = table[target].to_numpy()
    is_classification = y.dtype.kind != "f" and len(set(y)) <= 10
    model = Standardised((IncrementalSVC if is_classification else IncrementalSVR)(gamma="auto"))
    X = table.drop(columns=target).to_numpy(float)
    result = evaluate.replay(model, X, y, start=start or len(y) // 5, batch=batch, delay=delay)
    if as_json:
        print(json.dumps({"rows_scored": result.rows_scored, "scores": {target: result.scores}}))
        return
    for name, scores in result.scores.items():
        print(f"{name:12}", *(f"{measure} {value:.4g}" for measure, value in scores.items()))


@app.command()
def replay(
    data: Path,
    target: str = typer.Option(),
    start: int | None = None,
    batch: int = 1,
    delay: int = 0,
    as_json: bool = typer.Option(False, "--json"),
) -> None:
    """Predict each row of a numeric CSV before learning it, and score beside the baselines."""
    import pandas as pd

    _replay(pd.read_csv(data), target, start, batch, delay, as_json)


@app.command()
def demo() -> None:
    """Replay a simulated, drifting strip mill."""
    from livesvm.simulate import strip_mill

    print("Tensile strength in a simulated strip mill")
    _replay(strip_mill().drop(columns=["coil", "grade"]), "tensile_strength", None, 1, 0, False)


def main() -> None:
    try:
        app()
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
