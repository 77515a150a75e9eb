"""The routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from livesvm import __version__
from livesvm.notes import Note
from livesvm.reading.sheet import Table
from livesvm.serve.answers import Answerer, as_csv, wants_csv
from livesvm.serve.assets import add_assets
from livesvm.serve.bodies import BoundedRoute, Forgetting, Ids, Learning, Predicting, Retuning, Suggesting, Undoing
from livesvm.serve.guard import Guard, is_admitted
from livesvm.serve.metrics import Scrape
from livesvm.serve.openapi import described
from livesvm.serve.queries import (
    FileOptions,
    Following,
    LearningFile,
    Picking,
    PredictingFile,
    Recalling,
    SuggestingFile,
)
from livesvm.serve.refusals import documented, refuse_invalid_body
from livesvm.serve.service import Answer, Service
from livesvm.serve.uploads import FileRoute, Upload, read_upload
from livesvm.table.writing import with_row_numbers

_PREVIEW_ROWS = 5
_READING_OPTIONS = set(FileOptions.model_fields)

_Read = Callable[[], tuple[Table, list[Note]]]  # called on the working thread, since a file takes time to read


def create_app(service: Service, token: str | None, own_host: str | None, log: bool = False) -> FastAPI:
    documented_token = [Depends(HTTPBearer(auto_error=False))] if token else []  # `Guard` enforces it

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPI(
        title="livesvm", version=__version__, dependencies=documented_token, openapi_url=None, lifespan=lifespan
    )
    app.router.route_class = BoundedRoute
    app.add_middleware(Guard, token=token, own_host=own_host)
    app.exception_handler(RequestValidationError)(refuse_invalid_body)
    routes = _Routes(app, service, token, own_host, log)
    routes.add_files()  # first, since they take only their own requests
    routes.add_predictions()
    routes.add_changes()
    routes.add_views()
    routes.add_upkeep()
    add_assets(app)
    return app


class _Routes:
    def __init__(self, app: FastAPI, service: Service, token: str | None, own_host: str | None, log: bool) -> None:
        self._app = app
        self._service = service
        self._token = token
        self._logs_by_default = log
        self._answer = Answerer()
        self._host_refusals = documented(400) if own_host else {}
        self._get_refusals = self._host_refusals | documented(503) | (documented(401) if token else {})
        self._post_refusals = self._get_refusals | documented(403, 413, 415, 422)

    def add_predictions(self) -> None:
        @self._app.post("/predict", responses=self._post_refusals | documented(507))
        async def predict(request: Request, body: Predicting) -> Response:
            """A prediction for each row. With `log`, the rows are kept, to wait for their results."""
            return await self._predict(request, lambda: (body.rows, []), body.model_dump(exclude={"rows"}))

        @self._app.post("/suggest", responses=self._post_refusals)
        async def suggest(request: Request, body: Suggesting) -> Response:
            """The smallest change in the inputs of `vary` that reaches `aim`, going by association in past data."""
            return await self._suggest(request, lambda: (body.rows, []), body.model_dump(exclude={"rows"}))

    def add_files(self) -> None:
        async def reader(request: Request, query: FileOptions) -> Callable[[], Upload]:
            body = await request.body()
            return lambda: read_upload(body, request.headers, query, self._service.reading_hints())

        async def predict(request: Request, query: Annotated[PredictingFile, Query()]) -> Response:
            return await self._predict(request, await reader(request, query), _model_options(query))

        async def suggest(request: Request, query: Annotated[SuggestingFile, Query()]) -> Response:
            return await self._suggest(request, await reader(request, query), _model_options(query))

        async def learn(request: Request, query: Annotated[LearningFile, Query()]) -> Response:
            read = await reader(request, query)
            return await self._answer.change("learn", lambda: self._learn_file(read(), query))

        for path, route in ("/predict", predict), ("/suggest", suggest), ("/learn", learn), ("/update", learn):
            self._app.router.add_api_route(
                path, route, methods=["POST"], include_in_schema=False, route_class_override=FileRoute
            )

    def add_changes(self) -> None:
        post = self._app.post
        service = self._service
        change = self._answer.change
        refusals = self._post_refusals | documented(404, 507)

        @post("/learn", responses=refusals)
        @post("/update", responses=refusals)
        async def learn(body: Learning) -> Response:
            """New rows, late results or corrections. The answer comes once they are on disk."""
            options = body.model_dump(exclude={"rows", "lab"})
            return await change("learn", lambda: service.learn(body.rows, lab=body.lab, **options))

        @post("/forget", responses=refusals)
        async def forget(body: Forgetting) -> Response:
            """Remove rows from the model and its file, for good."""
            picking: dict[str, Any] = {"start": body.start, "end": body.end, "file": body.rows}
            return await change("forget", lambda: service.forget(body.ids, body.dry_run, **picking))

        @post("/confirm", responses=refusals)
        async def confirm(body: Ids) -> Response:
            """Vouch for rows whose result or time was set aside."""
            return await change("confirm", lambda: service.confirm(body.ids))

        @post("/retune", responses=self._post_refusals | documented(507))
        async def retune(body: Retuning) -> Response:
            """Choose the settings again, with any change of inputs or parameters. Predictions go on meanwhile."""
            return await change("retune", lambda: service.retune(**body.model_dump(exclude_unset=True)))

        @post("/undo", responses=refusals | documented(409))
        async def undo(body: Undoing) -> Response:
            """Take back the last changes that still stand."""
            return await change("undo", lambda: service.undo(**body.model_dump()))

    def add_views(self) -> None:
        get = self._app.get
        service = self._service
        question = self._answer.question
        refusals = self._get_refusals

        @get("/status", responses=refusals)
        async def status() -> Response:
            """Alarms, and the recent error: by group, over time and beside the baselines."""
            return await question("status", service.status)

        @get("/trend", responses=refusals | documented(422))
        async def trend(query: Annotated[Following, Query()]) -> Response:
            """The newest rows' predictions, intervals, results and limits, oldest first."""
            return await question("trend", lambda: service.trend(query.count))

        @get("/columns", responses=refusals)
        async def columns() -> Response:
            """Each column's role, kind and usual values."""
            return await question("columns", service.columns)

        @get("/history", responses=refusals | documented(422))
        async def history(query: Annotated[Recalling, Query()]) -> Response:
            """The changes made, oldest first."""
            return await question("history", lambda: service.history(**query.model_dump()))

        @get("/rows", responses=refusals | documented(404, 422))
        async def rows(request: Request, query: Annotated[Picking, Query()]) -> Response:
            """The rows held, as they were given, a page at a time."""
            work = self._rows_as_csv if wants_csv(request) else service.rows
            return await question("rows", lambda: work(**query.model_dump()))

        @get("/info", responses=refusals)
        async def info() -> Response:
            return await question("info", service.info)

    def add_upkeep(self) -> None:
        get = self._app.get
        service = self._service
        answer = self._answer

        @get("/health", responses=self._host_refusals)
        async def health() -> dict[str, str]:
            return {"status": "ok"}

        @get("/metrics", response_class=Response, responses=self._get_refusals)
        async def metrics() -> Response:
            """For Prometheus."""
            return await answer.question(
                "metrics", lambda: Scrape(answer.latency, service.info(), service.status()).response()
            )

        @get("/openapi.json", include_in_schema=False)
        async def openapi(request: Request) -> Response:
            def describe() -> Answer:
                may_see_columns = is_admitted(request.headers, self._token)
                return described(self._app.openapi(), service.columns()["columns"] if may_see_columns else None)

            return await answer.question("openapi", describe)

    async def _predict(self, request: Request, read: _Read, options: dict[str, Any]) -> Response:
        if options["log"] is None:
            options["log"] = self._logs_by_default and not options["settled"]
        run = self._answer.change if options["log"] else self._answer.question
        return await run("predict", lambda: _for_each_row(request, read, self._service.predict, options))

    async def _suggest(self, request: Request, read: _Read, options: dict[str, Any]) -> Response:
        return await self._answer.question(
            "suggest", lambda: _for_each_row(request, read, self._service.suggest, options)
        )

    def _learn_file(self, upload: Upload, query: LearningFile) -> Answer:
        options: dict[str, Any] = _model_options(query) | {"lab": upload.table if query.lab else None}
        table = None if query.lab else upload.table
        answer = self._service.learn(table, noted=upload.notes, source=query.name, **options)
        if not query.dry_run:
            return answer
        first = upload.table[:_PREVIEW_ROWS].fillna("")
        read = {"rows": len(upload.table), "columns": list(first.columns), "first": first.to_numpy(object).tolist()}
        return answer | {"read": read}

    def _rows_as_csv(self, **picking: Any) -> Response:
        page, _ = self._service.page_of_rows(**picking)
        return as_csv(with_row_numbers(page), {})


def _model_options(query: FileOptions) -> dict[str, Any]:
    return query.model_dump(exclude=_READING_OPTIONS)


def _for_each_row(
    request: Request, read: _Read, work: Callable[..., Answer], options: dict[str, Any]
) -> Answer | Response:
    table, notes = read()
    if wants_csv(request):
        return as_csv(table, work(table, notes, **options))
    return work(table, notes, with_ids=True, **options)
