"""What routes take in the query. An unknown name is refused, since a misspelt "dry_run" must not make the change."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from livesvm.limits import MOST_REQUEST_ROWS
from livesvm.serve.bodies import Retest

_LONGEST_FILE_NAME = 255
_USUAL_TREND_ROWS = 200


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Picking(_Query):
    ids: list[str] = Field([], alias="id")
    start: str | None = Field(None, alias="from")
    end: str | None = Field(None, alias="to")
    waiting: bool = False
    details: bool = False
    last: int | None = Field(None, ge=1, description="Only this many of the newest.")
    offset: int = Field(0, ge=0)
    limit: int = Field(MOST_REQUEST_ROWS, ge=1, le=MOST_REQUEST_ROWS)


class Recalling(_Query):
    logs: bool = Field(True, description="False leaves out the changes that only logged predictions.")
    last: int | None = Field(None, ge=1, description="Only this many of the newest.")


class Following(_Query):
    count: int = Field(_USUAL_TREND_ROWS, ge=1, le=MOST_REQUEST_ROWS)


class FileOptions(_Query):
    """How to read a body that is a file."""

    name: Annotated[str, Field(min_length=1, max_length=_LONGEST_FILE_NAME)] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=0, le=MOST_REQUEST_ROWS)] | None = None
    time_format: str | None = None


class PredictingFile(FileOptions):
    level: float | None = None
    spec: list[str] | None = None
    explain: bool = False
    settled: bool = False
    similar: int = 0
    log: bool | None = None


class SuggestingFile(FileOptions):
    aim: list[str]
    vary: list[str]


class LearningFile(FileOptions):
    lab: bool = False
    na: list[str] | None = None
    retest: Retest | None = None
    day_first: bool | None = None
    dry_run: bool = False
