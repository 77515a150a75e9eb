"""Ranges as users write them, COL=LOW:HIGH, for specs, aims and the inputs to vary."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf, isfinite
from typing import Any

from livesvm.reading.names import find, require

_FORMS = "Write it as COL=LOW:HIGH, with a point for decimals. Either side may be empty."


def as_texts(given: Any) -> list[str]:
    """From such a text, several, or a dict by name of texts, numbers, pairs, or dicts of those by group."""
    if given is None or isinstance(given, str):
        return [given] if given else []
    if isinstance(given, Mapping):
        return [text for name, value in given.items() for text in _texts_of(str(name), value)]
    if not (isinstance(given, Iterable) and all(isinstance(each, str) for each in list(given))):
        raise ValueError(f"{given!r} is not a range. {_FORMS}")
    return [each for each in given if each.strip()]


def _texts_of(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for group, each in value.items():
            yield from _texts_of(name if group is None else f"{name}@{group}", each)
    elif isinstance(value, tuple | list):
        yield f"{name}={':'.join('' if end in (None, inf, -inf) else str(end) for end in value)}"
    else:
        yield name if value is None else f"{name}={value}"


def split(text: str, names: list[str], separator: str = "=") -> tuple[str, str | None]:
    """The column that starts the text, and what follows the separator. A name may hold the separator too."""
    if (whole := find(text, names)) is not None:
        return whole, None
    for at in (at for at, letter in enumerate(text) if letter == separator):
        if (name := find(text[:at], names)) is not None:
            return name, text[at + 1 :].strip()
    return require(text.partition(separator)[0], names), None


def ends_of(span: str | None, text: str) -> tuple[float, float]:
    """`span` is LOW:HIGH, out of the user's `text`."""
    sides = (span or "").split(":")
    if len(sides) != 2 or not any(side.strip() for side in sides):
        raise ValueError(f"{text!r} is not a range. {_FORMS}")
    low, high = (number_of(side, text) if side.strip() else end for side, end in zip(sides, (-inf, inf), strict=True))
    if low > high:
        raise ValueError(f"In {text!r}, the low end is above the high one.")
    return low, high


def number_of(spelling: str, text: str) -> float:
    try:
        if isfinite(number := float(spelling)):
            return number
    except ValueError:
        pass
    raise ValueError(f"In {text!r}, {spelling.strip()!r} is not a number. Write decimals with a point.")
