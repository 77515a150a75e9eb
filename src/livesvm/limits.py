"""The stated limits on input. docs/reference.md lists them. This module imports nothing."""

MOST_ROWS = 20_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 200_000_000
MOST_CLASSES = 100
MOST_WAITING = 50_000  # rows with no result, by default: over a month at 1,000 a day
MOST_SUGGESTED = 1_000  # rows in one call, each of which takes a search
MOST_VARIED = 30

# Files, measured after unpacking.
MOST_LINE_CHARACTERS = 2_000_000
MOST_TABLE_CHARACTERS = 2_000_000_000  # of a text file that is held whole
MOST_PARQUET_BYTES = 4 * 2**30
MOST_WORKBOOK_BYTES = 2**30
MOST_SPARSE_CELLS = 2_000_000  # that a workbook may span however few are written
MOST_CELLS_PER_WRITTEN = 100  # that a larger one may span

# The service.
MOST_REQUEST_BYTES = 8 * 2**20
MOST_REQUEST_ROWS = 10_000  # or ids
MOST_REQUEST_CELLS = 2_000_000  # rows × distinct column names
MOST_CELL_CHARACTERS = 10_000  # in a request's cell, id or column name
MOST_DETAIL_CHARACTERS = 500  # in a refusal
MOST_SHUTDOWN_SECONDS = 5  # for open requests; Docker kills after 10, and the model must be saved by then


def check_size(what: object, rows: int, columns: int, *, so_far: bool = False) -> None:
    """Refuse a table that is past a limit. `what` names it in the message. `so_far` says that more may follow."""
    check_count(what, rows, MOST_ROWS, "rows", so_far=so_far)
    check_count(what, columns, MOST_COLUMNS, "columns")
    check_count(what, rows * columns, MOST_CELLS, "cells", so_far=so_far)


def check_count(what: object, count: int, limit: int, unit: str, *, so_far: bool = False) -> None:
    if count > limit:
        amount = f"at least {count:,}" if so_far else f"{count:,}"
        raise ValueError(f"{what} has {amount} {unit}, over the limit of {limit:,}.")
