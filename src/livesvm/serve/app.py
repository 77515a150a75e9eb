"""The routes."""

import json
from collections.abc import Callable
from math import isfinite
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, FastAPI, Query, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Histogram, generate_latest

from livesvm import __version__
from livesvm.persist import ModelFileError
from livesvm.serve.bodies import BoundedRoute, Forgetting, Ids, Learning, Picking, Retuning, Rows, Undoing
from livesvm.serve.guard import Guard
from livesvm.serve.refusals import documented, refusal, refuse_invalid_body
from livesvm.serve.service import Service

_CHANGE_THREADS = 8  # changes take turns, so more would only wait
_GAUGES = {
    "rows_learned": "Rows that the estimator holds",
    "rows_waiting": "Rows waiting for a label",
    "support_vectors": "Support vectors",
    "recent_mae": "Mean absolute error of recent predictions",
    "recent_accuracy": "Accuracy of recent predictions",
}


def create_app(service: Service, token: str | None, own_host: str | None) -> FastAPI:
    documented_token = [Depends(HTTPBearer(auto_error=False))] if token else []  # `Guard` enforces it
    app = FastAPI(title="livesvm", version=__version__, dependencies=documented_token, redoc_url=None)
    app.router.route_class = BoundedRoute
    app.add_middleware(Guard, token=token, own_host=own_host)
    app.exception_handler(RequestValidationError)(refuse_invalid_body)
    host_refusals = documented(400) if own_host else {}
    get_refusals = host_refusals | documented(503) | (documented(401) if token else {})
    post_refusals = get_refusals | documented(413, 415, 422)
    change_refusals = post_refusals | documented(404, 507)
    registry = CollectorRegistry()
    buckets = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2, 1, 5)
    latency = Histogram("livesvm_request_seconds", "Time to answer", ["route"], buckets=buckets, registry=registry)
    rows_held = Gauge("livesvm_rows_held", "Raw rows in the model", registry=registry)
    gauges = {
        name: Gauge(f"livesvm_{name}", meaning, ["target"], registry=registry) for name, meaning in _GAUGES.items()
    }

    def answer(route: str, work: Callable[[], Any], is_change: bool = False) -> Response:
        try:
            with latency.labels(route).time():
                return _json(work())
        except KeyError as error:
            return refusal(404, str(error.args[0]))
        except ModelFileError as error:
            return refusal(503, str(error))
        except (ValueError, OverflowError) as error:
            return refusal(422, str(error))
        except OSError as error:
            if is_change and not isinstance(error, FileNotFoundError | TimeoutError):
                return refusal(507, f"The change could not be stored, and was not made: {error.strerror}.")
            return refusal(503, f"The model's file cannot be used: {error.strerror}.")

    change_threads = CapacityLimiter(_CHANGE_THREADS)

    async def change(route: str, work: Callable[[], Any]) -> Response:
        """On threads of their own, or changes that queue behind a slow one would leave none for predictions."""
        return await to_thread.run_sync(lambda: answer(route, work, is_change=True), limiter=change_threads)

    @app.post("/predict", responses=post_refusals)
    def predict(body: Rows) -> Response:
        """A prediction for each row. Nothing is stored."""
        return answer("predict", lambda: _finite(service.predict(body.rows)))

    @app.post("/learn", responses=change_refusals)
    @app.post("/update", responses=change_refusals)
    async def learn(body: Learning) -> Response:
        """New rows, late results or corrections. The answer comes once they are on disk."""
        reading: dict[str, Any] = {"na": body.na, "retest": body.retest, "day_first": body.day_first}
        return await change("learn", lambda: service.learn(body.rows, body.dry_run, **reading))

    @app.post("/forget", responses=change_refusals)
    async def forget(body: Forgetting) -> Response:
        """Remove rows from the model and its file, for good."""
        picking: dict[str, Any] = {"start": body.start, "end": body.end, "file": body.rows}
        return await change("forget", lambda: service.forget(body.ids, body.dry_run, **picking))

    @app.post("/confirm", responses=change_refusals)
    async def confirm(body: Ids) -> Response:
        """Vouch for rows whose result or time was set aside."""
        return await change("confirm", lambda: service.confirm(body.ids))

    @app.post("/retune", responses=post_refusals | documented(507))
    async def retune(body: Retuning) -> Response:
        """Choose the settings again, with any change of inputs or parameters. Predictions go on meanwhile."""
        return await change("retune", lambda: service.retune(**body.model_dump(exclude_unset=True)))

    @app.post("/undo", responses=change_refusals)
    async def undo(body: Undoing) -> Response:
        """Take back the last changes that still stand."""
        return await change("undo", lambda: service.undo(body.count, body.dry_run))

    @app.get("/history", responses=get_refusals)
    def history() -> Response:
        return answer("history", service.history)

    @app.get("/rows", responses=get_refusals | documented(404, 422))
    def rows(query: Annotated[Picking, Query()]) -> Response:
        """The rows held, as they were given, a page at a time."""
        return answer("rows", lambda: _finite(service.rows(**query.model_dump())))

    @app.get("/info", responses=get_refusals)
    def info() -> Response:
        return answer("info", service.info)

    @app.get("/health", responses=host_refusals)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses=get_refusals)
    def metrics() -> Response:
        if (response := answer("info", service.info)).status_code != 200:
            return response
        facts = json.loads(bytes(response.body))
        rows_held.set(facts["rows_held"])
        for target, figures in facts["targets"].items():
            for name in (name for name in gauges if figures.get(name) is not None):
                gauges[name].labels(target).set(figures[name])
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _finite(answer: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, which is an interval's width until some predictions have been checked."""

    def finite(value: Any) -> Any:
        return None if isinstance(value, float) and not isfinite(value) else value

    return answer | {"rows": [{name: finite(value) for name, value in row.items()} for row in answer["rows"]]}


def _json(content: Any) -> Response:
    return Response(json.dumps(content, default=str), media_type="application/json")  # `str` spells a time
