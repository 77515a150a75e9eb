"""Refuses a request before any work is spent on it."""

from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livesvm.limits import MOST_REQUEST_BYTES
from livesvm.serve.assets import ASSETS
from livesvm.serve.refusals import refusal
from livesvm.serve.uploads import FILE_PATHS, SUFFIXES, content_type

_TOO_LARGE = f"The body is over the limit of {MOST_REQUEST_BYTES} bytes."
_OPEN_PATHS = {"/health", "/openapi.json", *ASSETS}  # none shows the plant's data without the token
# Plotly and Swagger UI write their own styles, and the latter has its icons inline.
_POLICY = (
    b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_BROWSER_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]
_ASSET_HEADERS = [*_BROWSER_HEADERS, (b"cache-control", b"no-cache")]
_DATA_HEADERS = [*_BROWSER_HEADERS, (b"cache-control", b"no-store")]  # or a forgotten row could stay in a cache


class Guard:
    """The checks of Host, origin and content type keep other sites' pages in a browser from using the service."""

    def __init__(self, app: ASGIApp, token: str | None, own_host: str | None) -> None:
        self._app = app
        self._token = token
        self._hosts = own_host and {"localhost", "127.0.0.1", "[::1]", own_host}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_REQUEST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = _ASSET_HEADERS if scope["path"] in ASSETS else _DATA_HEADERS
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        answer = self._refusal(scope, Headers(scope=scope)) or self._app
        await answer(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        if self._hosts and host not in self._hosts and host.rpartition(":")[0] not in self._hosts:
            return refusal(400, "The Host header does not name this machine.")
        if scope["path"] not in _OPEN_PATHS and not is_admitted(headers, self._token):
            return refusal(401, "Send the token as 'Authorization: Bearer TOKEN'.")
        if scope["method"] != "POST":
            return None
        if _is_from_elsewhere(headers, host):
            return refusal(403, "A page of another site may not use this service.")
        # None of these types can be sent by a form, or by another site's script without our consent.
        kind = content_type(headers)
        takes_files = scope["path"] in FILE_PATHS
        if kind != "application/json" and not (takes_files and kind in SUFFIXES):
            other = ", or a table, with 'Content-Type: text/csv'" if takes_files else ""
            return refusal(415, f"Send JSON, with 'Content-Type: application/json'{other}.")
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > MOST_REQUEST_BYTES:
            return refusal(413, _TOO_LARGE)
        return None


def is_admitted(headers: Headers, token: str | None) -> bool:
    """HTTP lets the scheme come in any case, with several spaces after it. The token's own case counts."""
    if not token:
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(given.lstrip(" ").encode("latin-1"), token.encode())


def _is_from_elsewhere(headers: Headers, host: str) -> bool:
    """Sec-Fetch-Site survives a proxy that rewrites Host, but browsers send it only over TLS or to loopback."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.lower().partition("://")[2] != host
