"""One change to the records, while it is being made."""

import json
from typing import Any

import numpy as np

from livesvm._undo import Undo
from livesvm.notes import Note, counted, listed
from livesvm.records.plain import as_lists, from_lists, from_plain, to_plain
from livesvm.records.records import NO_KEYS, UNMATCHED, Records, Rows

_KEPT_SHARE = 0.9  # of the most waiting rows, so that not every update drops one


class Edit:
    """Replaces rows, and keeps account of what that means for all that is derived from them."""

    def __init__(self, records: Records, undo: Undo) -> None:
        self._records = records
        self._undo = undo
        self._first_new_key = records.next_key
        self._before: list[Rows] = []
        self.start = len(records.fields)  # the first position that has changed
        self.keys = NO_KEYS  # of the rows added, changed or removed
        self.revised = NO_KEYS  # of the rows in which something that was known no longer stands
        self.void_since: int | None = None  # the earliest change that brought one of those

    @property
    def added(self) -> np.ndarray:
        """The positions of the new rows."""
        return np.sort(self._records.positions(self.keys[self.keys >= self._first_new_key]))

    @property
    def only_adds_waiting_rows(self) -> bool:
        return not self._before and not self._records.fields["result_in"][self.added].any()

    def replace(self, gone: np.ndarray, new: Rows | None = None) -> None:
        old = self._replace(gone, new)
        fields = old.fields[old.fields["order"] != UNMATCHED]
        if len(fields):
            self._account_for(fields, old)

    def drop_overdue(self, most_waiting: int) -> list[Note]:
        """Keep the rows that wait for results, and the results that wait for rows, within a bound."""
        records = self._records
        if len(records.fields) <= most_waiting:
            return []
        own = records.fields[records.positions(self.keys)]
        if not _is_waiting(own, records).any():
            return []
        first = records.first_waiting()
        waiting = first + _is_waiting(records.fields[first:], records).nonzero()[0]
        if len(waiting) <= most_waiting:
            return []
        oldest = waiting[records.fields["key"][waiting].argsort()][: len(waiting) - int(_KEPT_SHARE * most_waiting)]
        ids = records.names(oldest).tolist()
        self._replace(records.fields["key"][oldest], None)
        finding = f"Over {most_waiting:,} rows were waiting, so the oldest {counted(len(ids), 'row')} are dropped"
        return [Note("overdue", f"{finding}: {listed(ids)}.", None, tuple(ids))]

    def way_back(self, declarations: dict[str, Any] | None) -> str:
        """JSON for `take_back`. `declarations` are those that this change replaces, if any."""
        rows = [as_lists(to_plain(each, self._records)) for each in self._before]
        keys = {"next_key": self._first_new_key, "end_key": self._records.next_key}
        return json.dumps(keys | {"rows": rows, "declarations": declarations})

    def take_back(self, way_back: str) -> dict[str, Any] | None:
        """Undo the latest change that stands. Returns the declarations from before it, if they were others."""
        records = self._records
        before = json.loads(way_back)
        for columns in reversed(before["rows"]):
            rows = from_plain(from_lists(columns, records.schema), records)
            self.replace(rows.fields["key"], rows)
        end = before.get("end_key", records.next_key)
        self.replace(np.arange(before["next_key"], end))
        if records.next_key == end:  # or else rows have been logged since, and they stay
            records.next_key = before["next_key"]
        return before["declarations"]

    def _replace(self, gone: np.ndarray, new: Rows | None) -> Rows:
        new = self._records.take(NO_KEYS) if new is None else new
        old, start = self._records.replace(gone, new, self._undo)
        self.start = min(self.start, start)
        keys = new.fields["key"]
        self.keys = np.union1d(self.keys, np.append(gone, keys)) if len(self.keys) or len(gone) else keys
        if len(old.fields):
            self._before.append(old)
        if old.fields["is_confirmed"].any() or new.fields["is_confirmed"].any():
            self.start = 0  # a confirmed result widens what is believed of all the others
        return old

    def _account_for(self, fields: np.ndarray, old: Rows) -> None:
        """A late result revises nothing. Any other difference does."""
        records = self._records
        is_revised = ~records.holds(fields["key"])
        before = fields[~is_revised]
        after = records.fields[records.positions(before["key"])]
        was_empty = np.isnan(before["cells"])
        differs = (before["cells"] != after["cells"]) & ~(was_empty & np.isnan(after["cells"]))
        differs[:, records.schema.input_count :] &= ~was_empty[:, records.schema.input_count :]
        is_changed = differs.any(axis=1) | (before["is_confirmed"] != after["is_confirmed"])
        if old.tests or records.tests:
            is_changed |= np.array(
                [old.tests.get(key) != records.tests.get(key) for key in before["key"].tolist()], bool
            )
        is_revised[~is_revised] = is_changed
        if is_revised.any():
            self.revised = np.append(self.revised, fields["key"][is_revised])
            since = int(fields["added_in"][is_revised].min())
            self.void_since = min(since, self.void_since or since)


def _is_waiting(fields: np.ndarray, records: Records) -> np.ndarray:
    return (fields["order"] == UNMATCHED) | np.isnan(fields["cells"][:, records.schema.input_count :]).all(axis=1)
