"""A window on the last rows, which moves in jumps."""

import numpy as np


def window_start(count: int, most: int, jump: int) -> int:
    return max(-(-(count - most) // jump) * jump, 0)


def first_change(rows: np.ndarray, before: np.ndarray, start: int) -> int:
    """How many of the positions `rows` are those that were there `before`, and lie before the position `start`."""
    shared = min(len(rows), len(before))
    return int(np.append((rows[:shared] != before[:shared]) | (rows[:shared] >= start), True).argmax())
