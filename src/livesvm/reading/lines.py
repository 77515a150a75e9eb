"""Measures a text file in constant memory, so that one past a limit is refused before it is parsed."""

import gzip
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from livesvm import limits

_BLOCK_CHARACTERS = 2**18  # under the limit on a line, so a line that is too long crosses blocks
_SAMPLE_CHARACTERS = 4_000_000  # a sample is split several ways, into Python strings
_TAIL_CHARACTERS = 100
_UTF_16 = re.compile("\0?[^\0]\0{1,3}[^\0]\0")  # read as if it were bytes


def open_file(path: Path, mode: str, **options: Any) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **options)


def first_lines(path: Path, encoding: str, count: int) -> list[str]:
    """With their endings. Fewer than `count` if they are very long."""
    lines: list[str] = []
    characters = 0
    with open_file(path, "rt", encoding=encoding, newline="") as file:
        longest_read = limits.MOST_LINE_CHARACTERS + len("\r\n")
        for line in islice(iter(lambda: file.readline(longest_read), ""), count):
            if "\0" in line:
                _refuse_nul(path, line, len(lines))
            _check_line(path, len(lines) + 1, len(line.rstrip("\r\n")))
            lines.append(line)
            characters += len(line)
            if characters > _SAMPLE_CHARACTERS:
                break
    return lines


class Lines(NamedTuple):
    total: int
    length: int  # the mean
    separators: int
    has_quotes: bool
    is_ascii: bool
    unfinished: str  # the end of a last line that has no ending


def check_lines(path: Path, encoding: str, *, columns: int, skip: int, held_whole: bool, separator: str = ",") -> Lines:
    """The first `skip` lines are not rows. Blank ones cost as much, so they are."""
    lines = characters = separators = 0
    unfinished = 0  # the length so far of the line that the last block ended in
    has_quotes, is_ascii = False, True
    tail = ""
    with open_file(path, "rt", encoding=encoding) as file:
        while block := file.read(_BLOCK_CHARACTERS):
            if "\0" in block:
                _refuse_nul(path, block, lines)
            first_end = block.find("\n")
            unfinished += len(block) if first_end < 0 else first_end
            _check_line(path, lines + 1, unfinished)
            if first_end >= 0:
                unfinished = len(block) - 1 - block.rfind("\n")
            lines += block.count("\n")
            separators += block.count(separator)
            has_quotes = has_quotes or '"' in block
            is_ascii &= block.isascii()
            characters += len(block)
            tail = (tail + block[-_TAIL_CHARACTERS:])[-_TAIL_CHARACTERS:]
            if held_whole:
                limits.check_size(path, lines + bool(unfinished) - skip, columns, so_far=True)
                limits.check_count(path, characters, limits.MOST_TABLE_CHARACTERS, "characters", so_far=True)
    return Lines(
        lines + bool(unfinished),
        1 + characters // (1 + lines),
        separators,
        has_quotes,
        is_ascii,
        tail.rpartition("\n")[2],
    )


def _refuse_nul(path: Path, text: str, lines_before: int) -> None:
    if lines_before == 0 and _UTF_16.match(text):
        raise UnicodeError
    line = lines_before + 1 + text.count("\n", 0, text.index("\0"))
    raise ValueError(
        f"{path}: line {line} has NUL bytes, as a logger leaves when its power is cut, or a binary file has. "
        "Remove them, and check that line."
    )


def _check_line(path: Path, number: int, length: int) -> None:
    if length > limits.MOST_LINE_CHARACTERS:
        raise ValueError(f"{path}: line {number} is over the limit of {limits.MOST_LINE_CHARACTERS:,} characters.")
