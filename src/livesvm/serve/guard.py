"""Refuses a request before any work is spent on it."""

from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 8 * 2**20
_TOO_LARGE = f"The body is over the limit of {MOST_BYTES} bytes."
_OPEN_PATHS = ("/health", "/docs", "/openapi.json")


class Guard:
    """On loopback, the Host and JSON checks keep web pages in a local browser from using the service."""

    def __init__(self, app: ASGIApp, token: str | None, own_host: str | None) -> None:
        self._app, self._credentials = app, f"Bearer {token}".encode() if token else None
        self._hosts = own_host and {"localhost", "127.0.0.1", "[::1]", own_host}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope, Headers(scope=scope))):
            challenge = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
            return await JSONResponse({"detail": refusal[1]}, refusal[0], challenge)(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            received += len((message := await receive()).get("body", b""))
            if received > MOST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[int, str] | None:
        host, length = headers.get("host", "").lower(), headers.get("content-length", "")
        if self._hosts and host not in self._hosts and host.rpartition(":")[0] not in self._hosts:
            return 400, "The Host header does not name this machine."
        given = headers.get("authorization", "").encode("latin-1")
        if self._credentials and scope["path"] not in _OPEN_PATHS and not compare_digest(given, self._credentials):
            return 401, "Send the token as 'Authorization: Bearer TOKEN'."
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and kind != "application/json":
            return 415, "Send JSON, with 'Content-Type: application/json'."
        return (413, _TOO_LARGE) if length.isdecimal() and int(length) > MOST_BYTES else None
