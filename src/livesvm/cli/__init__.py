"""The command line. Commands import the library when they run, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings

import click

from livesvm import __version__
from livesvm.cli import changes, demo, deploying, exploring, insight, models
from livesvm.notes import TableWarning

_ALLOCATIONS_A_SWEEP = 100_000


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def app() -> None:
    """Kernel SVMs that keep learning from a table of plant data.

    \b
    Examples:
      livesvm demo
      livesvm replay coils.csv --target strength --ordered --report report.html
      livesvm fit coils.csv --target strength --id coil --model mill.lsvm
      livesvm predict today.csv --model mill.lsvm
      livesvm update lab_results.csv --model mill.lsvm
      livesvm status --model mill.lsvm
    """


for _command in (
    *demo.COMMANDS,
    *exploring.COMMANDS,
    *models.COMMANDS,
    *insight.COMMANDS,
    *changes.COMMANDS,
    *deploying.COMMANDS,
):
    app.add_command(_command)


def main(arguments: list[str] | None = None) -> None:
    """Results go to stdout. Progress, notes and errors go to stderr, an error as one line."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.simplefilter("always", TableWarning)
        try:
            app(arguments, prog_name="livesvm", standalone_mode=False)
        except click.exceptions.NoArgsIsHelpError as usage:
            click.echo(usage.format_message())
        except click.ClickException as error:
            _fail(error.format_message(), error.exit_code)
        except click.Abort:
            _fail("interrupted", 130)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except (ValueError, LookupError, ImportError) as error:
            _fail(str(error.args[0] if isinstance(error, KeyError) else error))
        except Exception as error:
            _fail(f"{type(error).__name__}: {error}")


def run() -> None:
    """`main` for a process of its own. Importing makes a million objects that last, and sweeping them is wasted."""
    gc.set_threshold(_ALLOCATIONS_A_SWEEP)
    atexit.register(gc.freeze)
    main()


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"note: {message.note.text('command') if isinstance(message, TableWarning) else message}", err=True)


def _fail(message: str, status: int = 1) -> None:
    click.echo(f"error: {' '.join(message.split())}", err=True)
    sys.exit(status)
