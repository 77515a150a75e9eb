"""The commands that put a model to work elsewhere."""

from pathlib import Path

import click

from livesvm.cli import options
from livesvm.cli.console import refuse_overwriting, say


@click.command()
@options.model
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--token", envvar="LIVESVM_TOKEN", show_envvar=True, help="Callers must send it. Required off loopback.")
@click.option("--log", is_flag=True, help="Keep each row that is predicted, to be scored when its result comes.")
def serve(model_path: Path, host: str, port: int, token: str | None, log: bool) -> None:
    """Answer predictions and learn over HTTP. The shift's page is at /, and the API is described at /docs.

    \b
    Example:
      livesvm serve --model mill.lsvm --port 8000
    """
    from livesvm.serve import serve

    serve(model_path, host, port, token, log)


@click.command()
@options.model
@click.option("--format", "kind", type=click.Choice(["onnx", "libsvm"]), required=True)
@click.option("--output", type=options.FILE, required=True)
@click.option("--target", metavar="COL", help="Export only this target. A LIBSVM file holds just one.")
def export(model_path: Path, kind: str, output: Path, target: str | None) -> None:
    """Write the model for systems without Python. It no longer learns there.

    \b
    Example:
      livesvm export --model mill.lsvm --format onnx --output mill.onnx
    """
    from livesvm.export import export
    from livesvm.table.shared import load

    beside = [Path(f"{output}{suffix}") for suffix in (".range", ".json")] if kind == "libsvm" else []
    refuse_overwriting([output, *beside], [], model_path)
    say(f"Wrote {', '.join(map(str, export(load(model_path), output, kind, target=target)))}.")


COMMANDS = [export, serve]
