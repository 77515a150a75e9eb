"""Options that several commands share. Those for columns and settings are named as TableModel's parameters."""

from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from livesvm.cli.inputs import Inputs
from livesvm.kernels.kinds import KINDS
from livesvm.table.methods import METHODS, RETEST_RULES

FILE = click.Path(dir_okay=False, path_type=Path)
_COLUMN: dict[str, Any] = {"metavar": "COL"}
_POSITIVE = click.FloatRange(0, min_open=True)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda decorated, decorator: decorator(decorated), reversed(decorators), command)


def _missing_codes(_: click.Context, __: click.Parameter, codes: tuple[str, ...]) -> list[str] | None:
    return [code.strip() for code in codes] or None


def _delay(_: click.Context, __: click.Parameter, given: str | None) -> int | str | None:
    return int(given) if given is not None and given.strip().isdecimal() else given


def _listed(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    return list(texts) or None


def _key(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> str | list[str] | None:
    return list(names) if len(names) > 1 else next(iter(names), None)


model = click.option("--model", "model_path", type=FILE, required=True, help="The model file.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
output = click.option("--output", type=FILE, help="Write here rather than to stdout: .csv, .xlsx or .parquet.")
report = click.option("--report", type=FILE, help="Also write an offline HTML report.")
dry_run = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
ids = click.argument("ids", nargs=-1, metavar="[ID...]")
time_range = _together(
    click.option("--from", "start", metavar="TIME", help="The rows from this time on."),
    click.option("--to", "end", metavar="TIME", help="The rows up to this time. A date alone counts its whole day."),
)
day_first = click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2027.")
retest = click.option("--retest", type=click.Choice(RETEST_RULES), help="Which of a row's several results counts.")
lab = click.option("--lab", type=FILE, help="Results in a second file, joined by --id, or else by time.")
spec = click.option(
    "--spec",
    multiple=True,
    metavar="COL=LOW:HIGH",
    callback=_listed,
    help="A target's limits; either may be empty. COL@GROUP=LOW:HIGH is for one group.",
)
_READING = ("encoding", "decimal", "sheet", "header_row", "time_format")


def _as_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Hands a command those options as one argument."""

    @wraps(command)
    def bundled(**given: Any) -> Any:
        options = {name: given.pop(name) for name in _READING}
        return command(inputs=Inputs(**options), **given)

    return bundled


reading = _together(
    click.option("--encoding", default="utf-8", show_default=True, help="Of a text file, such as cp1252 or gb18030."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the file leaves it unclear."
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook. By default, the visible one that has the target."),
    click.option(
        "--header-row",
        type=click.IntRange(0, 10_000),
        metavar="N",
        help="The row that has the names, from 1, or 0 for none.",
    ),
    click.option(
        "--time-format", metavar="F", help="Such as '%y/%m/%d %H:%M'; or year-first, excel, epoch, epoch-ms or number."
    ),
    _as_inputs,
)
data = _together(click.argument("data", type=FILE), reading)
missing = click.option(
    "--na", multiple=True, metavar="TEXT", callback=_missing_codes, help="A cell that means missing, such as -200."
)
columns = _together(
    click.option(
        "--id",
        multiple=True,
        **_COLUMN,
        callback=_key,
        help="Names each row, for late results. Repeat for a wider key.",
    ),
    click.option("--ignore", multiple=True, **_COLUMN, help="Not an input. Ignore other lab results that come late."),
    click.option("--use", multiple=True, **_COLUMN, help="An input, though it looks like an id."),
    click.option("--categorical", multiple=True, **_COLUMN, help="Holds categories, though they look like numbers."),
    missing,
    day_first,
)


def settings(**defaults: Any) -> Callable[[Any], Any]:
    """Those that may change after a fit. One that is not given, and has no default here, is None."""

    def option(name: str, *spellings: str, **details: Any) -> Callable[[Any], Any]:
        return click.option(*spellings, name, default=defaults.get(name), show_default=True, **details)

    return _together(
        retest,
        spec,
        option("group", "--group", **_COLUMN, help="The grade, line or product. It is read as categories."),
        option("ordered", "--ordered/--unordered", help="The rows are a series, oldest first."),
        option(
            "delay",
            "--delay",
            type=str,
            callback=_delay,
            metavar="10|90min|4h",
            help="A result is known this many rows late, or this long.",
        ),
        option("batch", "--batch", type=click.IntRange(1), metavar="N", help="Rows predicted between updates."),
        option("method", "--method", type=click.Choice(["auto", *METHODS])),
        option(
            "size",
            "--size",
            type=click.IntRange(1),
            metavar="N",
            help="Rows in the window or budget, or the half-life.",
        ),
        option(
            "lags", "--lags", type=click.IntRange(0, 100), metavar="N", help="Use earlier rows, and predict the change."
        ),
        option("kernel", "--kernel", type=click.Choice(list(KINDS))),
        option("C", "--C", "-C", type=_POSITIVE, help="Higher fits the rows more closely."),
        option("gamma", "--gamma", type=_POSITIVE, help="Higher is more local. For standardised inputs."),
        option(
            "epsilon",
            "--epsilon",
            type=click.FloatRange(0),
            help="Errors to ignore, in the target's standard deviations.",
        ),
        option("level", "--level", type=float, help="The share of labels that intervals should cover."),
        option(
            "search_seconds",
            "--search-seconds",
            type=click.FloatRange(0),
            help="The most work to spend on settings, in seconds of a typical core.",
        ),
    )


def keeping(exportable: bool | None = None, most_waiting: int | None = None) -> Callable[[Any], Any]:
    """Settings of a model that is kept in a file. The arguments are their defaults."""
    return _together(
        click.option(
            "--exportable/--not-exportable",
            default=exportable,
            help="One SVM that `livesvm export` can write in both formats.",
        ),
        click.option(
            "--most-waiting",
            type=click.IntRange(1),
            default=most_waiting,
            show_default=True,
            metavar="N",
            help="Rows that may wait for results. Beyond it the oldest are dropped.",
        ),
    )


learning = _together(
    click.option("--target", multiple=True, required=True, **_COLUMN, help="What to predict. May be repeated."),
    columns,
    click.option(
        "--task", type=click.Choice(["classification", "regression"]), help="By default, told from the target."
    ),
    click.option(
        "--time",
        multiple=True,
        **_COLUMN,
        callback=_key,
        help="The rows are a series, in the order of this column. Repeat for a date and a clock.",
    ),
    settings(ordered=False, delay=0, batch=1, method="auto", level=0.9, search_seconds=30),
)
