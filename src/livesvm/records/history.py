"""The changes made to a model, with what it takes to undo the latest."""

import json
import secrets
import time
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import Any

import numpy as np

from livesvm._undo import Undo

MOST_KEPT = 10_000
MOST_UNDONE = 100
LOG = "log"  # a change that only adds rows which were predicted. `undo` passes over it


@dataclass(frozen=True)
class Change:
    number: int  # the fit is 1
    kind: str  # fit, update, log, settings, retune, confirm, undo or forget
    counts: dict[str, int] = field(default_factory=dict)
    source: str | None = None
    at: int = field(default_factory=lambda: int(time.time()))
    token: str = field(default_factory=lambda: secrets.token_hex(6))  # tells it from another with its number
    undoes: int | None = None  # for an undo, the earliest change that it took back
    before: str | None = None  # JSON of what it replaced, for as long as it can be undone
    keys: np.ndarray | None = None  # the rows that it touched; not saved
    has_declarations: bool = False  # it changed the parameters or the schema; not saved

    @property
    def is_removal(self) -> bool:
        """What it removes must leave no trace."""
        return self.kind in ("forget", "undo")

    def plain(self) -> dict[str, Any]:
        at = datetime.fromtimestamp(self.at, UTC).isoformat()
        facts = {"number": self.number, "time": at, "kind": self.kind, "source": self.source}
        return facts | {"counts": dict(self.counts), "undoes": self.undoes}

    def saved(self) -> tuple[Any, ...]:
        return (
            self.number,
            self.token,
            self.at,
            self.kind,
            self.source,
            json.dumps(self.counts),
            self.undoes,
            self.before,
        )

    @classmethod
    def from_saved(cls, saved: tuple[Any, ...]) -> "Change":
        number, token, at, kind, source, counts, undoes, before = saved
        return cls(number, kind, json.loads(counts), source, at, token, undoes, before)

    def describe(self) -> str:
        at = datetime.fromtimestamp(self.at, UTC)
        return f"change {self.number} ({self.kind}, {at:%Y-%m-%d %H:%M:%S} UTC)"


class History:
    """The latest `MOST_KEPT` changes, numbered without gaps."""

    def __init__(self, changes: list[Change]) -> None:
        self.changes = deque(changes, MOST_KEPT)

    @property
    def latest(self) -> Change:
        return self.changes[-1]

    def add(self, change: Change, undo: Undo) -> None:
        changes = self.changes
        if len(changes) == MOST_KEPT:
            oldest = changes[0]
            undo.call(lambda: changes.appendleft(oldest))
        changes.append(change)
        undo.call(changes.pop)
        if change.kind == LOG or len(changes) <= MOST_UNDONE:
            return
        places = (-back for back, each in enumerate(reversed(changes), 1) if each.kind != LOG)
        if (at := next(islice(places, MOST_UNDONE, None), None)) is not None:
            expired = changes[at]
            undo.call(lambda: changes.__setitem__(at, expired))
            changes[at] = replace(expired, before=None)

    def since(self, number: int, token: str) -> list[Change] | None:
        """The changes after that one, or None if it is not one of ours."""
        later = self.latest.number - number
        if not 0 <= later < len(self.changes) or self.changes[-later - 1].token != token:
            return None
        return [self.changes[at] for at in range(-later, 0)]

    def undone(self) -> set[int]:
        spans = (range(change.undoes, change.number) for change in self.changes if change.undoes)
        return {number for span in spans for number in span} - {
            each.number for each in self.changes if each.undoes or each.kind == LOG
        }

    def plain(self) -> list[dict[str, Any]]:
        """A run of logged predictions is one entry, under its last number."""
        undone = self.undone()
        entries = []
        for is_log, run in groupby(self.changes, lambda change: change.kind == LOG):
            changes = list(run)
            if is_log:
                changes = [replace(changes[-1], counts={"added": sum(each.counts["added"] for each in changes)})]
            entries += [change.plain() | {"undone": change.number in undone} for change in changes]
        return entries

    def to_undo(self, count: int) -> list[Change]:
        """The latest changes that still stand, newest first."""
        undone = self.undone()
        found: list[Change] = []
        for change in reversed(self.changes):
            if change.kind in ("undo", LOG) or change.number in undone:
                continue
            if change.before is None:
                reasons = {"fit": "it made the model", "forget": "forgetting is final, and so is all before it"}
                reason = reasons.get(change.kind, f"only the last {MOST_UNDONE} changes can be")
                possible = f" Only the {len(found)} after it can be." * bool(found)
                raise ValueError(f"Nothing was undone: {change.describe()} cannot be, since {reason}.{possible}")
            found.append(change)
            if len(found) == count:
                break
        if len(found) < count:
            raise ValueError(f"Nothing was undone: only the last {MOST_UNDONE} changes can be.")
        return found

    def close(self, numbers: set[int], undo: Undo) -> None:
        """Drop the way back from these changes."""
        undo.attributes(self)
        changes = (replace(each, before=None) if each.number in numbers else each for each in self.changes)
        self.changes = deque(changes, MOST_KEPT)

    def erase(self, ids: list[str], undo: Undo) -> None:
        """Drop all that could hold a forgotten row: what changes replaced, and file names that quote its id."""
        self.close({change.number for change in self.changes if change.before}, undo)
        sources = {change.source for change in self.changes if change.source}
        telling = {source for source in sources if any(each in source for each in ids)}
        changes = (replace(each, source=None) if each.source in telling else each for each in self.changes)
        self.changes = deque(changes, MOST_KEPT)
