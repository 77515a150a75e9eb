"""Finding a column by a name that may be padded or in another case."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

import pandas as pd

from livesvm.reading.cells import unguarded

_MISSPELT = 0.8  # of difflib's likeness
_MOST_WRONG_LETTERS = 2  # or names that only share a long word, such as temperature, would be slips


def tidy(name: object) -> str:
    return unguarded(" ".join(str(name).split()))


def folded_names(given: str | Iterable[object]) -> frozenset[str]:
    return frozenset(tidy(name).casefold() for name in ([given] if isinstance(given, str) else given))


def tidy_names(given: Iterable[object]) -> list[str]:
    names = [tidy(name) for name in given]
    if len(set(names)) < len(names):
        raise ValueError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def with_tidy_names(table: object) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"A TableModel takes a pandas DataFrame, not a {type(table).__name__}.")
    given = table.columns.tolist()
    names = tidy_names(given)
    return table if names == given else table.set_axis(names, axis=1)


def find(name: str, available: Iterable[str], rivals: Iterable[str] = ()) -> str | None:
    """The exact name, or else the only one that differs from it just in case and that no rival name could mean."""
    name, available = tidy(name), list(available)
    if name in available:
        return name
    twins = [rival for rival in rivals if rival != name and rival.casefold() == name.casefold()]
    alike = [each for each in available if each.casefold() == name.casefold() and each not in twins]
    if len(alike) > 1 or (alike and not set(twins) <= set(available)):
        raise ValueError(f"Case alone tells {name!r} from {(twins or alike)[0]!r}, so it must be spelled exactly.")
    return alike[0] if alike else None


def require(name: str, available: Iterable[str]) -> str:
    available = list(available)
    if (found := find(name, available)) is None:
        raise ValueError(absence(name, available))
    return found


def misspelt(name: str, available: Iterable[str]) -> str | None:
    """The name that this may be a slip for. Sensors are numbered, so TEMP7 is no slip for TEMP6."""
    numbers = re.findall(r"\d+", name)
    alike = {each.casefold(): each for each in available if re.findall(r"\d+", each) == numbers}
    name = tidy(name).casefold()
    for close in get_close_matches(name, alike, 1, _MISSPELT):
        shared = sum(block.size for block in SequenceMatcher(None, name, close).get_matching_blocks())
        if max(len(name), len(close)) - shared <= _MOST_WRONG_LETTERS:
            return alike[close]
    return None


def absence(name: str, available: list[str]) -> str:
    """The message for a column that is not there."""
    close = get_close_matches(tidy(name), available, 1)
    listed = ", ".join(map(repr, available[:12])) + ", ..." * (len(available) > 12)
    hint = f" Is it {close[0]!r}?" if close else f" There are: {listed}." * bool(available)
    return f"There is no column named {name!r}.{hint}"


def absent_input(name: str, others: list[str]) -> str:
    """The same for an input. Another sensor's number is no slip."""
    if meant := misspelt(name, others):
        return absence(name, [meant])
    return f"{absence(name, [])} If that sensor is gone for good, retire it with `retune --ignore`."
