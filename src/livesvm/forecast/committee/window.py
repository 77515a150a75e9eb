"""A window on the last rows, which moves in jumps."""

import numpy as np

_SHORT_JUMP, _LONG_JUMP = 256, 1024  # the window must still hold all that the archive has yet to get
_LONG_HISTORY = 16_384


def window_start(count: int, most: int, jump: int) -> int:
    return max(-(-(count - most) // jump) * jump, 0)


def first_change(rows: np.ndarray, before: np.ndarray, start: int) -> int:
    """How many of the positions `rows` are those that were there `before`, and lie before the position `start`."""
    shared = min(len(rows), len(before))
    return int(np.append((rows[:shared] != before[:shared]) | (rows[:shared] >= start), True).argmax())


def archive_jump(count: int) -> int:
    """Rows that go to the archive together, and that a table's window moves by. A large SVM's update takes seconds."""
    return _SHORT_JUMP if count <= _LONG_HISTORY else _LONG_JUMP


def settled_rows(count: int) -> int:
    """Of a table's, all but those since the last jump."""
    return (count - 1) // archive_jump(count) * archive_jump(count)
