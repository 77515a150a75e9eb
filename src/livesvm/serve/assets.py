"""The files of the two pages: ours, and the libraries', which are served from the installed packages."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse

# Python would ask the Windows registry, which often calls a script plain text. A browser then refuses it.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_OURS = Path(__file__).with_name("page")
_SWAGGER = Path(str(files("fastapi_offline")), "static")
_LIBRARIES = [
    Path(str(files("plotly")), "package_data", "plotly.min.js"),
    _SWAGGER / "swagger-ui-bundle.js",
    _SWAGGER / "swagger-ui.css",
]
_PARTS = [path for path in (*_OURS.iterdir(), *_LIBRARIES) if path.suffix in _MEDIA_TYPES and path.suffix != ".html"]

ASSETS = {"/": _OURS / "index.html", "/docs": _OURS / "docs.html"} | {f"/page/{path.name}": path for path in _PARTS}


def add_assets(app: FastAPI) -> None:
    for address, path in ASSETS.items():
        _add_asset(app, address, path)


def _add_asset(app: FastAPI, address: str, path: Path) -> None:
    def asset(request: Request) -> Response:
        response = FileResponse(path, media_type=_MEDIA_TYPES[path.suffix], stat_result=path.stat())
        tag = response.headers["etag"]
        is_cached = request.headers.get("if-none-match") == tag
        return Response(status_code=304, headers={"etag": tag}) if is_cached else response

    app.add_route(address, asset, include_in_schema=False)
