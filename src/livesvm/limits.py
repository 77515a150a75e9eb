"""The stated limits on input. docs/reference.md lists them. This module imports nothing."""

MOST_ROWS = 20_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 200_000_000
MOST_CLASSES = 100


def check_size(what: object, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit. `what` names it in the message."""
    for count, limit, unit in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"{what} has {count:,} {unit}, over the limit of {limit:,}.")
