"""The rows under a header, without those that are not data: empty ones, the header again, and a footer."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from livesvm.notes import Note, counted, listed

_BLANKS = " \t\r\n-\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"  # a row of dashes is a rule, or stands for no units
_SUMMARIES = (
    *("total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "合计", "总计", "小计", "count"),
    *(
        "mean",
        "average",
        "avg",
        "median",
        "mittelwert",
        "平均",
        "平均值",
        "min",
        "minimum",
        "max",
        "maximum",
        "最小值",
        "最大值",
    ),
    *("std", "stdev", "stddev", "std dev", "std. dev", "standard deviation", "zero", "span", "lsl", "usl"),
)
_DISTINCT_SHARE = 0.8  # of the first column's other cells, for it to hold no categories such as Min and Max
_MOST_REPEATED = 10  # rows above the data, that may come again on each page
_ALIKE_ROWS = 20


class Layout(NamedTuple):
    names: list[str]
    used: list[int]  # the columns that have those names
    above: list[list[str]]  # the rows before the data
    short: np.ndarray = np.empty(0, np.int64)  # the lines that lack cells


def tables_of(chunks: Iterable[pd.DataFrame], layout: Layout, notes: list[Note]) -> Iterator[pd.DataFrame]:
    """Chunks have numbered columns of text, and are indexed by line."""
    repeated: list[int] = []
    short: list[int] = []
    unit = "line"
    tidied = (table for chunk in chunks if len(table := _tidied(chunk, layout, repeated)))
    for table, following in pairwise(chain(_without_stubs(tidied), [None])):
        assert table is not None
        unit = str(table.index.name)
        table = _without_footer(table, notes) if following is None else table
        table = _without_summaries(table, notes)
        if len(layout.short) and (is_short := table.index.isin(layout.short)).any():
            short += table.index[is_short].tolist()
            table = table[~is_short]
        yield table.set_axis(layout.names, axis=1)
    if repeated:
        notes.append(Note("repeated_header", f"The header comes again, and is skipped, on {unit} {listed(repeated)}."))
    if short:
        finding = f"Skipped {counted(len(short), 'line')} cut off or short of a cell: line {listed(short)}."
        notes.append(Note("short_line", finding, None, tuple(short)))


def _without_stubs(tables: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """A footer is told by the rows above it, so a very short piece joins the one before."""
    held = next(tables, None)
    for table in tables:
        if len(table) > _ALIKE_ROWS:
            yield held
        held = table if len(table) > _ALIKE_ROWS else pd.concat((held, table))
    if held is not None:
        yield held


def _tidied(body: pd.DataFrame, layout: Layout, repeated: list[int]) -> pd.DataFrame:
    body = body.fillna("")
    used = layout.used
    if len(extra := [at for at in body.columns.difference(used) if (body[at].str.strip() != "").any()]):
        line = body.index[(body[extra[0]].str.strip() != "").argmax()]
        raise ValueError(
            f"{body.index.name} {line} has a cell in column {extra[0] + 1}, which has no name and was empty above."
        )
    empty = body.index
    for at in used:
        empty = empty[(body[at].loc[empty].str.strip(_BLANKS) == "").to_numpy(bool)]
        if len(empty) == 0:
            break
    again = sorted({line for row in layout.above[-_MOST_REPEATED:] for line in _lines_like(body, row)})
    repeated += again
    if len(empty) or again:  # dropping nothing would still copy every cell
        body = body.drop(empty.union(again))
    return body[used]


def _lines_like(body: pd.DataFrame, row: list[str]) -> list[int]:
    cells = [cell.strip() for cell in row]
    filled = [at for at, cell in enumerate(cells[: body.shape[1]]) if cell.strip(_BLANKS)]
    if not filled:
        return []
    at = filled[-1]
    alike = body[(body[at] == row[at]).to_numpy(bool)]
    wanted = (cells + [""] * body.shape[1])[: body.shape[1]]
    return (
        [line for line, *own in alike.itertuples() if [each.strip().lstrip("\ufeff") for each in own] == wanted]
        if len(alike)
        else []
    )


def _without_footer(body: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Totals and notes under a table are not rows of it. A row that has only its id so far is."""
    while len(body) > 1:
        first, *rest = body.iloc[-1].str.strip()
        above = body.iloc[-_ALIKE_ROWS - 1 : -1]
        above = above[(above.iloc[:, 1:] != "").any(axis=1)].iloc[:, 0].str.strip()
        is_note = len(rest) > 1 and not any(rest) and not first[:1].isdigit()
        is_note &= shape_of(first) not in set(map(shape_of, above))
        if not is_note and not (
            first.lower().rstrip(":.") in _SUMMARIES and (body.iloc[:, 0] == body.iloc[-1, 0]).sum() == 1
        ):
            break
        notes.append(Note("footer", f"The footer on {body.index.name} {body.index[-1]}, {first!r}, is skipped."))
        body = body[:-1]
    return body


def _without_summaries(body: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Rows such as Subtotal or Max, wherever they stand in a first column of ids or times."""
    first = body.iloc[:, 0]
    is_summary = first.str.lower().str.strip(" :.").isin(_SUMMARIES).to_numpy(bool)
    others = first[~is_summary][: 5 * _ALIKE_ROWS]
    if not is_summary.any() or len(others) <= is_summary.sum() or others.nunique() < _DISTINCT_SHARE * len(others):
        return body
    which = listed([f"{line} ({cell!r})" for line, cell in first[is_summary].items()])
    notes.append(Note("footer", f"Rows that sum up the others are skipped: {body.index.name} {which}."))
    return body[~is_summary]


def shape_of(cell: str) -> str:
    """C0017 is like B204, and like no sentence."""
    return re.sub(r"[^\W\d]+(?=[-_/]?\d)", "A", re.sub(r"\d+", "9", cell))
