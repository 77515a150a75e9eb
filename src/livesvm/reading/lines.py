"""Measures a text file in constant memory, so that one past a limit is refused before it is parsed."""

import gzip
from itertools import islice
from pathlib import Path
from typing import Any

from livesvm import limits

_BLOCK_CHARACTERS = 2**18  # under the limit on a line, so a line that is too long crosses blocks
_SAMPLE_CHARACTERS = 4_000_000  # a sample is split several ways, into Python strings


def open_file(path: Path, mode: str, **options: Any) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **options)


def first_lines(path: Path, encoding: str, count: int) -> list[str]:
    """With their endings. Fewer than `count` if they are very long."""
    lines: list[str] = []
    characters = 0
    with open_file(path, "rt", encoding=encoding, newline="") as file:
        longest_read = limits.MOST_LINE_CHARACTERS + len("\r\n")
        for line in islice(iter(lambda: file.readline(longest_read), ""), count):
            if "\0" in line:  # UTF-16, or no text at all
                raise UnicodeError
            _check_line(path, len(lines) + 1, len(line.rstrip("\r\n")))
            lines.append(line)
            characters += len(line)
            if characters > _SAMPLE_CHARACTERS:
                break
    return lines


def check_lines(path: Path, encoding: str, *, columns: int, skip: int, held_whole: bool) -> int:
    """Returns the mean length of a line. The first `skip` lines are not rows. Blank ones cost as much, so they are."""
    lines = 0
    characters = 0
    unfinished = 0  # the length so far of the line that the last block ended in
    with open_file(path, "rt", encoding=encoding) as file:
        while block := file.read(_BLOCK_CHARACTERS):
            first_end = block.find("\n")
            unfinished += len(block) if first_end < 0 else first_end
            _check_line(path, lines + 1, unfinished)
            if first_end >= 0:
                unfinished = len(block) - 1 - block.rfind("\n")
            lines += block.count("\n")
            characters += len(block)
            if held_whole:
                limits.check_size(path, lines + bool(unfinished) - skip, columns, so_far=True)
                limits.check_count(path, characters, limits.MOST_TABLE_CHARACTERS, "characters", so_far=True)
    return 1 + characters // (1 + lines)


def _check_line(path: Path, number: int, length: int) -> None:
    if length > limits.MOST_LINE_CHARACTERS:
        raise ValueError(f"{path}: line {number} is over the limit of {limits.MOST_LINE_CHARACTERS:,} characters.")
