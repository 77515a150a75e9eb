"""What was dropped, set aside or reinterpreted, as data. Each interface words the way out in its own terms."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Interface = Literal["python", "command", "http"]

ROUTINE = ("new_settings", "new_class", "column_used", "retest")  # nothing is amiss, so Python does not warn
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
    },
    "command": {
        "na": "--na {value}",
        "no_na": "--na ''",
        "confirm": "`livesvm confirm ID ...`",
        "undo": "`livesvm undo`",
        "use": "`livesvm retune --use {column!r}`",
        "exact": "`livesvm retune --method exact`",
        "replace": "--retest last",
    },
    "http": {
        "na": '"na": ["{value}"] in POST /learn',
        "no_na": '"na": [] in POST /learn',
        "confirm": "POST /confirm",
        "undo": "POST /undo",
        "use": '"use": ["{column}"] in POST /retune',
        "exact": '"method": "exact" in POST /retune',
        "replace": '"retest": "last"',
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
        terms = {name: term.format(value=self.value, column=self.column) for name, term in _TERMS[interface].items()}
        return f"{self.finding} {_ADVICE.get(self.kind, '').format(**terms)}".strip()

    def plain(self, interface: Interface) -> dict[str, Any]:
        return {"kind": self.kind, "column": self.column, "ids": list(self.ids), "message": self.text(interface)}

    def __str__(self) -> str:
        return self.text()


class TableWarning(UserWarning):
    """Something in the data was not taken at face value. Its one argument is the `Note`."""

    @property
    def note(self) -> Note:
        return self.args[0]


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
