"""What was dropped, set aside or reinterpreted, as data. Each interface words the way out in its own terms."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Interface = Literal["python", "command", "http"]

# Nothing is amiss, so Python does not warn. The first are about how a table was read.
READING = ("lab_time", "lab_columns", "clock_column", "id_column")
ROUTINE = (*READING, "new_settings", "new_class", "column_used", "retest", "association")
_MOST_LISTED = 5

_TERMS: dict[Interface, dict[str, str]] = {
    "python": {
        "na": "set_params(na=[{value}])",
        "no_na": "set_params(na=[])",
        "confirm": "confirm(ids)",
        "undo": "undo()",
        "use": 'retune(use="{column}")',
        "exact": 'retune(method="exact")',
        "replace": 'update(table, retest="last")',
        "ignore": 'retune(ignore="{column}")',
        "changed": 'retune(changed_at="{value}")',
        "retune": "retune()",
        "categorical": "categorical={column!r}",
        "use_at_fit": "use={column!r}",
        "status": "status()",
        "waiting": "rows(waiting=True)",
        "ordered": "ordered=True or time",
    },
    "command": {
        "na": "--na {value}",
        "no_na": "--na ''",
        "confirm": "`livesvm confirm ID ...`",
        "undo": "`livesvm undo`",
        "use": "`livesvm retune --use {column!r}`",
        "exact": "`livesvm retune --method exact`",
        "replace": "--retest last",
        "ignore": "`livesvm retune --ignore {column!r}`",
        "changed": "`livesvm retune --changed-at {value!r}`",
        "retune": "`livesvm retune`",
        "categorical": "--categorical {column!r}",
        "use_at_fit": "--use {column!r}",
        "status": "`livesvm status`",
        "waiting": "`livesvm rows --waiting`",
        "ordered": "--ordered or --time",
    },
    "http": {
        "na": '"na": ["{value}"] in POST /learn',
        "no_na": '"na": [] in POST /learn',
        "confirm": "POST /confirm",
        "undo": "POST /undo",
        "use": '"use": ["{column}"] in POST /retune',
        "exact": '"method": "exact" in POST /retune',
        "replace": '"retest": "last"',
        "ignore": '"ignore": ["{column}"] in POST /retune',
        "changed": '"changed_at": "{value}" in POST /retune',
        "retune": "POST /retune",
        "categorical": "a fit with --categorical",
        "use_at_fit": '"use" in POST /retune',
        "status": "the alarms",
        "waiting": "GET /rows?waiting=true",
        "ordered": '"ordered": true in POST /retune',
    },
}

_ADVICE = {
    "missing_code": "Use {na} to confirm that, or {no_na} if it is a real value.",
    "suspect_result": "Correct what is wrong, and use {confirm} for what is right.",
    "future_time": "Correct what is wrong, and use {confirm} for what is right.",
    "reused_id": "If a correction was meant, use {undo} and send it without the time.",
    "replaced_inputs": "If these are new rows, use {undo} and give them other ids.",
    "retest": "To replace a wrong result instead, use {replace}.",
    "text_column": "If it is for numbers, use {undo}, and declare that word as missing.",
    "unknown_column": "To record a new input, use {use}.",
    "column_ignored": "To keep it, use {use}.",
    "bounded_plan": "To learn every row, use {exact}.",
    "date_order": "If that is wrong, give --time-format day-first, month-first or year-first.",
    "time_numbers": "If it counts something else, give --time-format number.",
    "numbers_as_text": "If it is for numbers, correct such cells or use {na}. If not, {categorical} says so.",
    "id_column": "If it is a measurement, name it with {use_at_fit}.",
    "sheet": "To read another, give --sheet.",
    "header_rows": "If that is wrong, give --header-row.",
    "detection_limit": "To take such a cell as missing, declare it so.",
    # Alarms
    "shift": "Check the lab and the plant. If the process has changed, use {changed}.",
    "lost_skill": "Look for a cause that the inputs do not show, or for mixed-up results. Then use {retune}.",
    "suspect_results": "Correct what is wrong, and use {confirm} for what is right.",
    "stuck_sensor": "Check the sensor. To do without it, use {ignore}.",
    "missing_sensor": "Check the sensor. To do without it, use {ignore}.",
    "drifting_sensor": "Check its calibration, unless it was moved on purpose. To do without it, use {ignore}.",
    "overdue_results": "Check the lab's export. {waiting} lists the rows.",
}


@dataclass(frozen=True)
class Note:
    """`kind` is a fixed word, listed in docs/reference.md. `ids` has every row concerned."""

    kind: str
    finding: str
    column: str | None = None
    ids: tuple[Any, ...] = ()
    value: str = ""  # for the advice to quote

    def text(self, interface: Interface = "python") -> str:
        advice = in_terms_of(interface, _ADVICE.get(self.kind, ""), self.column, self.value)
        return f"{self.finding} {advice}".strip()

    def plain(self, interface: Interface) -> dict[str, Any]:
        return {"kind": self.kind, "column": self.column, "ids": list(self.ids), "message": self.text(interface)}

    def __str__(self) -> str:
        return self.text()


class TableWarning(UserWarning):
    """Something in the data was not taken at face value. Its one argument is the `Note`."""

    @property
    def note(self) -> Note:
        return self.args[0]


def in_terms_of(interface: Interface, advice: str, column: str | None = None, value: str = "") -> str:
    return advice.format(**{name: term.format(value=value, column=column) for name, term in _TERMS[interface].items()})


def warn_of(notes: list[Note], depth: int = 1) -> None:
    """`depth` counts our own frames between the user's call and this one."""
    for note in notes:
        if note.kind not in ROUTINE:
            warnings.warn(TableWarning(note), stacklevel=depth + 2)


def listed(items: Sequence[Any], total: int | None = None) -> str:
    """The first few, and how many more there are."""
    more = (len(items) if total is None else total) - _MOST_LISTED
    return ", ".join(map(str, items[:_MOST_LISTED])) + f" and {more:,} more" * (more > 0)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spelled(number: float, digits: int = 4) -> str:
    """To so many significant digits, and with no exponent unless it is huge or tiny."""
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e12 else f"{number:.{digits}g}"
