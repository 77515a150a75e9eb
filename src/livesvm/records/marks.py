"""Points in the series that the user has declared."""

from typing import Any, NamedTuple

import numpy as np


class TimeMarks(NamedTuple):
    """Each is a value of the records' `order`, so that it outlasts any row and holds no id."""

    changes: tuple[float, ...] = ()  # in the process, sorted
    retuned: float | None = None  # the newest row when new settings were last asked for

    def plain(self) -> dict[str, Any]:
        return {"changes": list(self.changes), "retuned": self.retuned}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "TimeMarks":
        return cls(tuple(plain["changes"]), plain["retuned"])

    def change_positions(self, order: np.ndarray) -> tuple[int, ...]:
        """Of the first row at or after each change."""
        return tuple(dict.fromkeys(order.searchsorted(self.changes).tolist())) if self.changes else ()

    def rows_retuned(self, order: np.ndarray) -> int:
        return 0 if self.retuned is None else int(order.searchsorted(self.retuned, "right"))
