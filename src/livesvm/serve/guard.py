"""Refuses a request before any work is spent on it."""

from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livesvm.limits import MOST_REQUEST_BYTES
from livesvm.serve.refusals import refusal

_TOO_LARGE = f"The body is over the limit of {MOST_REQUEST_BYTES} bytes."
_OPEN_PATHS = ("/health", "/docs", "/openapi.json")


class Guard:
    """On loopback, the Host and JSON checks keep web pages in a local browser from using the service."""

    def __init__(self, app: ASGIApp, token: str | None, own_host: str | None) -> None:
        self._app = app
        self._token = token
        self._hosts = own_host and {"localhost", "127.0.0.1", "[::1]", own_host}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (answer := self._refusal(scope, Headers(scope=scope))):
            return await answer(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_REQUEST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        if self._hosts and host not in self._hosts and host.rpartition(":")[0] not in self._hosts:
            return refusal(400, "The Host header does not name this machine.")
        if self._token and scope["path"] not in _OPEN_PATHS and not _bears(headers, self._token):
            return refusal(401, "Send the token as 'Authorization: Bearer TOKEN'.")
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and kind != "application/json":
            return refusal(415, "Send JSON, with 'Content-Type: application/json'.")
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > MOST_REQUEST_BYTES:
            return refusal(413, _TOO_LARGE)
        return None


def _bears(headers: Headers, token: str) -> bool:
    """HTTP lets the scheme come in any case, with several spaces after it. The token's own case counts."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(given.lstrip(" ").encode("latin-1"), token.encode())
