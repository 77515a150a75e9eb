"""Tables that lie another way: a line for each tag, time and value, or a row for each variable."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from livesvm.limits import check_size
from livesvm.notes import Note, listed
from livesvm.reading import cells, dates, words
from livesvm.reading.clock_columns import clock_beside
from livesvm.reading.names import tidy
from livesvm.reading.schema import Column

_TAG = re.compile(
    r"(?i)(tag|point|item|var|variable|analysis|signal|sensor|channel|parameter|test|analyte|property)[ _]?(name|id)?"
    r"|name|位号|点名|标签"
)
_VALUE = re.compile(r"(?i)(num|numeric|var|ip_trend)?[ _]?(value|val|reading|result|wert)|数值|值")
_QUALITY = re.compile(r"(?i)qualit|status|questionable|good|valid|质量")
_TRUE_IS_GOOD = re.compile(r"(?i)good|valid")
_BAD = re.compile(r"(?i)bad|uncertain|schlecht|unsicher|坏")
_UNITS = re.compile(r"(?i)(eng)?[ _]?units?|uom|einheit|单位")
_OPC_GOOD = 192  # and the codes up to 255
_MOST_COLUMNS = 12
_SAMPLE = 5000
_OWN_TIMES = 0.5  # of an input's cells that are blank, from which its tags are logged as they change


def tag_column(table: pd.DataFrame, wanted: Collection[str], targets: Collection[str]) -> str | None:
    """If the table has a line for each reading. It then has none of the columns that matter."""
    names = {tidy(name).casefold() for name in table.columns}
    if not wanted or names & set(targets) or table.shape[1] > _MOST_COLUMNS or len(names - set(wanted)) < 2:
        return None
    missing = set(wanted) - names
    for name in (name for name in table.columns if tidy(name).casefold() not in wanted):
        tags = cells.text(table[name][:_SAMPLE])
        has_names = bool({tidy(tag).casefold() for tag in tags.unique()} & missing)
        if (has_names or (_TAG.fullmatch(str(name)) and any(_VALUE.fullmatch(str(each)) for each in table))) and (
            tags.duplicated().any() or len(tags) <= len(wanted)
        ):
            return str(name)
    return None


def refuse_transposed(table: pd.DataFrame, wanted: Collection[str], targets: Collection[str]) -> None:
    if not targets or {tidy(name).casefold() for name in table.columns} & set(targets) or table.shape[1] < 3:
        return
    first = cells.text(table.iloc[:_SAMPLE, 0])
    found = [each for each in first.tolist() if tidy(each).casefold() in wanted]
    if (
        found
        and not first.duplicated().any()
        and cells.share_of_numbers(table.iloc[first.tolist().index(found[0]), 1:].astype(object)) > 0.5
    ):
        raise ValueError(
            f"{found[0]!r} names a row, so the table seems to have its variables in rows. "
            "Transpose it, so that each has a column."
        )


def pivoted(
    table: pd.DataFrame, tag: str, wanted: Collection[str], targets: Collection[str], notes: list[Note]
) -> pd.DataFrame:
    """A row for each time, or id, and a column for each tag."""
    others = [name for name in table.columns if name != tag]
    dated = [name for name in others if dates.holds_dates(table[name])]
    keys = [name for name in others if tidy(name).casefold() in wanted] or dated[:1]
    keys += [clock for name in dated if name in keys and (clock := clock_beside(table, name)) and clock not in keys]
    left = [name for name in others if name not in keys and name not in dated]
    values = [name for name in left if _VALUE.fullmatch(str(name))] or [
        name for name in left if cells.share_of_numbers(table[name][:_SAMPLE]) > 0.5
    ]
    if not keys or len(values) != 1:
        raise ValueError(
            f"The table has its variables' names in the column {tag!r}, but not one time and one value beside each. "
            "Name the time with --time, and call the column of readings 'value'."
        )
    tags = cells.text(table[tag])
    readings, used = _readings(table, tags, values[0], [name for name in left if name not in values])
    row_of = table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    column_of, names = pd.factorize(tags)
    check_size("The table, with a column for each tag,", row_of.max() + 1, len(names) + len(keys))
    if (is_again := pd.Series(row_of * len(names) + column_of).duplicated().to_numpy()).any():
        is_other = (
            is_again & ~pd.DataFrame({"row": row_of, "column": column_of, "cell": readings}).duplicated().to_numpy()
        )
        if is_other.any():
            raise ValueError(
                f"{cells.place(tags, int(is_other.argmax()))}: {tags.iloc[is_other.argmax()]!r} has a second value "
                f"for that {keys[0]!r}."
            )
    grid = np.full((row_of.max() + 1, len(names)), None, object)
    grid[row_of, column_of] = readings
    wide = table[keys].iloc[np.unique(row_of, return_index=True)[1]]
    wide = pd.concat((wide, pd.DataFrame(grid, wide.index, names.tolist())), axis=1).astype(
        dict.fromkeys(names, table[values[0]].dtype if table[values[0]].dtype == "string" else object)
    )
    wide.attrs = table.attrs
    dropped = [name for name in others if name not in (*keys, *values, *used)]
    finding = (
        f"Each {tag!r} is made a column, with a row for each {keys[0]!r}."
        + f" Left out: {listed([*map(repr, dropped)])}." * bool(dropped)
    )
    notes.append(Note("pivoted", finding, tag))
    inputs = [name for name in names if tidy(name).casefold() not in targets]
    return _in_order_of_time(wide, keys, inputs, notes) if keys[0] in dated and len(keys) == 1 else wide


def _readings(table: pd.DataFrame, tags: pd.Series, value: str, others: list[str]) -> tuple[np.ndarray, list[str]]:
    """With what the `others` columns say of them: a quality, a limit's sign or a unit. Also gives those columns."""
    readings = table[value].to_numpy(object, copy=True)
    used = []
    for name in others:
        texts = cells.text(table[name])
        places, distinct = pd.factorize(texts)
        if _QUALITY.search(str(name)):
            readings[_are_bad(distinct.tolist(), str(name))[places]] = "Bad"
        elif set(distinct) <= {"", "=", "<", ">", "<=", ">="}:
            is_limit = texts.str.contains("[<>]").to_numpy(bool)
            readings[is_limit] = (texts + cells.text(table[value])).to_numpy(object)[is_limit]
        elif _UNITS.fullmatch(str(name)):
            units = texts.mask(texts == "")
            if (is_other := (units != units.groupby(tags).transform("first")).fillna(False).to_numpy(bool)).any():
                at = int(is_other.argmax())
                raise ValueError(
                    f"{cells.place(texts, at)}: {tags.iloc[at]!r} is in {texts.iloc[at]} here. Use one unit."
                )
        else:
            continue
        used.append(name)
    return readings, used


def _are_bad(states: list[str], name: str) -> np.ndarray:
    """A state is a word, an OPC code, or a flag that is 0 or false when all is well, unless its name says otherwise."""
    flags = pd.Series(states, dtype=object).str.lower().replace({"true": "1", "false": "0"})
    codes = pd.to_numeric(flags, errors="coerce").to_numpy(float)
    if (is_opc_good := (codes >= _OPC_GOOD) & (codes < 256)).any():
        is_bad = ~is_opc_good
    else:
        is_bad = codes == 0 if _TRUE_IS_GOOD.search(name) else codes != 0
    is_bad_word = np.array([bool(_BAD.match(each)) or words.is_status(each) for each in states], bool)
    return np.where(np.isnan(codes), is_bad_word, is_bad)


def _in_order_of_time(wide: pd.DataFrame, keys: list[str], inputs: list[str], notes: list[Note]) -> pd.DataFrame:
    """A historian logs a tag when it changes, so where tags have their own times, each holds until its next."""
    try:
        times = dates.read_dates(wide[keys[0]], Column(keys[0], "date"), cells.Marks.of(wide.attrs), (), None).seconds
    except ValueError:  # the model may know the order of day and month, and will say so if not
        return wide
    wide = wide.iloc[times.argsort(kind="stable")].copy()
    if inputs and wide[inputs].isna().to_numpy().mean() >= _OWN_TIMES * (1 - 1 / len(inputs) / 2):
        wide[inputs] = wide[inputs].ffill()
        notes.append(
            Note("held_values", "The tags have their own times, so each input holds its value until its next.")
        )
    return wide


def widened(table: pd.DataFrame, wanted: Collection[str], targets: Collection[str], notes: list[Note]) -> pd.DataFrame:
    """The table itself, unless it lies another way."""
    if len(table) == 0:
        return table
    refuse_transposed(table, wanted, targets)
    tag = tag_column(table, wanted, targets)
    return table if tag is None else pivoted(table, tag, wanted, targets, notes)
