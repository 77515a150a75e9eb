"""The one form of every refusal, and its description for OpenAPI."""

import json
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel

from livesvm.limits import MOST_DETAIL_CHARACTERS

_GAP = " ... "
_PLACE_DEPTH = 4  # body, rows, the row's number, the column
_MEANINGS = {
    400: "The Host header does not name this machine",
    401: "The token is missing or wrong",
    403: "The request comes from a page of another site",
    404: "An id is unknown",
    409: "The changes to undo are no longer the ones expected",
    413: "The body is too large",
    415: "The content type is not one that this route takes",
    422: "The body or its rows cannot be used",
    503: "The model's file is busy, missing or damaged",
    507: "The change could not be stored, and was not made",
}


class Refusal(BaseModel):
    detail: str


def refusal(status: int, detail: str) -> Response:
    """A long message loses its middle, which is where it quotes the caller's text."""
    if len(detail) > MOST_DETAIL_CHARACTERS:
        kept = (MOST_DETAIL_CHARACTERS - len(_GAP)) // 2
        detail = detail[:kept] + _GAP + detail[-kept:]
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps({"detail": detail}), status, challenge, "application/json")


async def refuse_invalid_body(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would echo the whole body."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"][:_PLACE_DEPTH]))
    return refusal(422, f"{place}: {first['msg']}")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`. Without its own 422, FastAPI describes one whose detail is an array."""
    return {status: {"model": Refusal, "description": _MEANINGS[status]} for status in statuses}
