"""What is known of a file before it is read."""

from dataclasses import dataclass, field

from livesvm.notes import Note


@dataclass(frozen=True)
class Request:
    encoding: str
    sheet: str | None  # which must be there
    header_row: int | None
    wanted: frozenset[str]  # names that the table is expected to have, case-folded
    targets: frozenset[str]  # those of them that are results
    usual_sheet: str | None  # that the model was fitted on
    notes: list[Note] = field(default_factory=list)  # the readers add to it
