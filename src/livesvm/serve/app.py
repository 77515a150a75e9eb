"""The routes."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from math import isfinite
from typing import Any

from fastapi import Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Histogram, generate_latest

from livesvm import __version__
from livesvm.serve.bodies import BoundedRoute, Ids, Rows
from livesvm.serve.guard import Guard
from livesvm.serve.refusals import documented, refusal, refuse_invalid_body
from livesvm.serve.service import Service

_GAUGES = {
    "rows_learned": "Rows that the estimator holds",
    "rows_waiting": "Rows waiting for a label",
    "support_vectors": "Support vectors",
    "recent_mae": "Mean absolute error of recent predictions",
    "recent_accuracy": "Accuracy of recent predictions",
}


def create_app(service: Service, token: str | None, own_host: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    documented_token = [Depends(HTTPBearer(auto_error=False))] if token else []  # `Guard` enforces it
    app = FastAPI(
        title="livesvm", version=__version__, lifespan=lifespan, dependencies=documented_token, redoc_url=None
    )
    app.router.route_class = BoundedRoute
    app.add_middleware(Guard, token=token, own_host=own_host)
    app.exception_handler(RequestValidationError)(refuse_invalid_body)
    host_refusals = documented(400) if own_host else {}
    get_refusals = host_refusals | (documented(401) if token else {})
    post_refusals = get_refusals | documented(413, 415, 422)
    change_refusals = post_refusals | documented(404, 507)
    registry = CollectorRegistry()
    buckets = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2, 1, 5)
    latency = Histogram("livesvm_request_seconds", "Time to answer", ["route"], buckets=buckets, registry=registry)
    rows_held = Gauge("livesvm_rows_held", "Raw rows in the model", registry=registry)
    gauges = {
        name: Gauge(f"livesvm_{name}", meaning, ["target"], registry=registry) for name, meaning in _GAUGES.items()
    }

    def answer(route: str, work: Callable[[], Any]) -> Response:
        try:
            with latency.labels(route).time():
                return _json(work())
        except KeyError as error:
            return refusal(404, str(error.args[0]))
        except (ValueError, OverflowError) as error:
            return refusal(422, str(error))
        except OSError as error:
            cause = error.strerror or "journal error"
            return refusal(507, f"The change could not be stored, and was not made: {cause}.")

    @app.post("/predict", responses=post_refusals)
    def predict(body: Rows) -> Response:
        """A prediction for each row. Nothing is stored."""
        return answer("predict", lambda: {"rows": [_finite(row) for row in service.predict(body.rows)]})

    @app.post("/learn", responses=change_refusals)
    def learn(body: Rows) -> Response:
        """New rows, late labels or corrections. The answer comes once they are on disk."""
        return answer("learn", lambda: service.learn(body.rows))

    @app.post("/forget", responses=change_refusals)
    def forget(body: Ids) -> Response:
        """Remove rows from the model, its file and its journal."""
        return answer("forget", lambda: {"forgotten": service.forget(list(body.ids))})

    @app.get("/info", responses=get_refusals)
    def info() -> Response:
        return answer("info", service.info)

    @app.get("/health", responses=host_refusals)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses=get_refusals)
    def metrics() -> Response:
        facts = service.info()
        rows_held.set(facts["rows_held"])
        for target, figures in facts["targets"].items():
            for name in (name for name in gauges if figures.get(name) is not None):
                gauges[name].labels(target).set(figures[name])
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _finite(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, which is an interval's width until some predictions have been checked."""
    return {name: None if isinstance(value, float) and not isfinite(value) else value for name, value in row.items()}


def _json(content: Any) -> Response:
    return Response(json.dumps(content), media_type="application/json")
