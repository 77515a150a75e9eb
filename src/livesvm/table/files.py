"""The public name of the file reader."""

from livesvm.reading.files import read_table

__all__ = ["read_table"]
