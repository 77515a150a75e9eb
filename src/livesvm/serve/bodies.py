"""Request bodies. A bad one is refused before it costs much more memory or time than its bytes.

An app's routes take part once its `router.route_class` is `BoundedRoute`, and they name their body `body`.
"""

import json
from collections.abc import Callable, Coroutine
from inspect import get_annotations
from typing import Annotated, Any, Literal, Self

import numpy as np
from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from livesvm.limits import MOST_CELL_CHARACTERS, MOST_COLUMNS, MOST_REQUEST_CELLS, MOST_REQUEST_ROWS, MOST_ROWS

_MOST_CODES = 100
_MOST_NAMED = 100  # columns or changes, in one request to retune
_MOST_TEXTS = 1000  # limits, aims or inputs to vary
_ENVELOPE = 100  # arrays and objects that a body may have besides its rows
_MOST_CONTAINERS = MOST_REQUEST_ROWS + _ENVELOPE


def _one_error(message: str) -> GetPydanticSchema:
    """In place of an error for each member of a union, of which the first would mislead."""
    return GetPydanticSchema(
        lambda source, handler: core_schema.custom_error_schema(handler(source), "kind", custom_error_message=message)
    )


def _within_size(rows: Any) -> Any:
    """Rows need not share their columns, so a small body can spell a huge table."""
    if not isinstance(rows, list):
        return rows
    names: set[str] = set()
    for row in rows[:MOST_REQUEST_ROWS]:
        if not isinstance(row, dict):
            break
        if len(row) <= MOST_COLUMNS:
            names.update(row)
        if max(len(row), len(names)) > MOST_COLUMNS:
            raise PydanticCustomError("size", f"The columns are over the limit of {MOST_COLUMNS:,}.")
    if len(rows) * len(names) > MOST_REQUEST_CELLS:
        raise PydanticCustomError("size", f"Rows × columns is over the limit of {MOST_REQUEST_CELLS:,}.")
    return rows


_Text = Annotated[StrictStr, Field(max_length=MOST_CELL_CHARACTERS)]
_TEXT = f"text of up to {MOST_CELL_CHARACTERS:,} characters"
_Cell = Annotated[
    StrictFloat | StrictInt | _Text | StrictBool | None,
    _one_error(f"A cell is a number, true, false, null or {_TEXT}."),
]
_Id = Annotated[_Text | StrictInt, _one_error(f"An id is a whole number or {_TEXT}.")]
_LIST_RULES = Field(min_length=1, max_length=MOST_REQUEST_ROWS, fail_fast=True)  # each error costs memory

RowList = Annotated[list[dict[_Text, _Cell]], _LIST_RULES, BeforeValidator(_within_size)]
IdList = Annotated[list[_Id], _LIST_RULES]
_Codes = Annotated[list[_Text | StrictInt | StrictFloat], Field(max_length=_MOST_CODES, fail_fast=True)]
Retest = Literal["last", "mean", "min", "max"]
_Columns = Annotated[
    _Text | Annotated[list[_Text], Field(max_length=_MOST_NAMED, fail_fast=True)],
    _one_error(f"Give a column's name, or a list of up to {_MOST_NAMED}."),
]
_Place = _Text | StrictInt | StrictFloat
_Places = Annotated[
    _Place | Annotated[list[_Place], Field(max_length=_MOST_NAMED, fail_fast=True)],
    _one_error(f"Give an id or a time, or a list of up to {_MOST_NAMED}."),
]
_RowCount = Annotated[StrictInt, Field(ge=0, le=MOST_ROWS)]
_Delay = Annotated[_RowCount | _Text, _one_error('Give a number of rows, or a duration such as "90min".')]
_Texts = Annotated[
    list[_Text],
    Field(max_length=_MOST_TEXTS, fail_fast=True),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class Predicting(BaseModel):
    rows: RowList
    level: StrictFloat | None = None
    spec: _Texts | None = None
    explain: StrictBool = False
    settled: StrictBool = False
    similar: StrictInt = 0
    log: StrictBool | None = None


class Suggesting(BaseModel):
    rows: RowList
    aim: _Texts
    vary: _Texts


class Ids(BaseModel):
    ids: IdList


class _Change(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt "dry_run" must not make the change

    dry_run: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _few_entries(cls, body: Any) -> Any:
        """Each unknown entry would be an error of its own, and each error costs memory."""
        if isinstance(body, dict) and len(body) > _ENVELOPE:
            raise PydanticCustomError("size", "The body has entries that are not known.")
        return body


class Learning(_Change):
    """`rows`, or `lab` results that are joined to rows by id or else by time, or both."""

    rows: RowList | None = None
    lab: RowList | None = None
    na: _Codes | None = None
    retest: Retest | None = None
    day_first: StrictBool | None = None

    @model_validator(mode="after")
    def _has_a_table(self) -> Self:
        if self.rows is None and self.lab is None:
            raise PydanticCustomError("missing", 'Give "rows", "lab" or both.')
        return self


class Forgetting(_Change):
    """By ids, by a range of time, or by rows as they were sent."""

    ids: IdList | None = None
    start: _Text | StrictInt | StrictFloat | None = Field(None, alias="from")
    end: _Text | StrictInt | StrictFloat | None = Field(None, alias="to")
    rows: RowList | None = None


class Retuning(_Change):
    """Only the entries that are given change anything. Null hands a setting back to automatic choice."""

    use: _Columns | None = None
    add: _Columns | None = None
    ignore: _Columns | None = None
    changed_at: _Places | None = None
    group: _Text | None = None
    na: _Codes | None = None
    day_first: StrictBool | None = None
    retest: Retest | None = None
    ordered: StrictBool | None = None
    delay: _Delay | None = None
    batch: _RowCount | None = None
    method: _Text | None = None
    size: _RowCount | None = None
    kernel: _Text | None = None
    C: StrictFloat | None = None
    gamma: StrictFloat | None = None
    epsilon: StrictFloat | None = None
    lags: _RowCount | None = None
    level: StrictFloat | None = None
    spec: _Texts | None = None
    search_seconds: StrictFloat | None = None
    exportable: StrictBool | None = None
    most_waiting: _RowCount | None = None


class Shown(BaseModel):
    """A change, as the history or a dry run gave it."""

    number: StrictInt
    time: _Text


class Undoing(_Change):
    """`expect` takes the "undone" of a dry run. If other changes would be undone by now, nothing is."""

    count: Annotated[StrictInt, Field(ge=1)] = 1
    expect: Annotated[list[Shown], Field(max_length=_MOST_NAMED, fail_fast=True)] | None = None


class BoundedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        body = get_annotations(self.endpoint).get("body")
        entries = set(body.model_fields) if body else set()

        async def handle_bounded(request: Request) -> Response:
            # Passed over, ?dry_run=true would make the change.
            if request.scope["query_string"] and (misplaced := entries.intersection(request.query_params)):
                raise HTTPException(422, f"With JSON, {min(misplaced)!r} goes in the body, not in the query.")
            return await handle(_BoundedRequest(request.scope, request.receive))

        return handle_bounded


class _BoundedRequest(Request):
    async def json(self) -> Any:
        body = await self.body()
        try:
            if len(body) <= _MOST_CONTAINERS:  # too short to hold too many, and not worth a thread
                return _parsed(body)
            return await run_in_threadpool(_counted_and_parsed, body)
        except ValueError as error:
            raise HTTPException(422, str(error)) from error


def _counted_and_parsed(body: bytes) -> Any:
    if _count_containers(body) > _MOST_CONTAINERS:
        raise ValueError(
            f"The body has too many arrays and objects. The limit is {MOST_REQUEST_ROWS:,} rows, each of plain cells."
        )
    return _parsed(body)


def _count_containers(body: bytes) -> int:
    """The arrays and objects in JSON, without building them: `[]` takes two bytes to send and 56 to hold."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(unescaped, np.uint8)
    in_text = np.logical_xor.accumulate(codes == ord('"'))
    opens = (codes == ord("[")) | (codes == ord("{"))
    return int(np.count_nonzero(opens & ~in_text))


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body.decode("utf-8-sig"))  # the count above holds for UTF-8 only
    except UnicodeDecodeError:
        raise ValueError("The body is not UTF-8 text.") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"The body is not JSON: {error}.") from None
    except RecursionError:
        raise ValueError("The body is nested too deeply.") from None
    except ValueError:  # Python's own limit on turning text into an int
        raise ValueError("The body has a number with too many digits.") from None
