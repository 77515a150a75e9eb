"""Runs a route's work on a thread, and turns its outcome into a response."""

import json
from collections.abc import Callable
from math import isfinite
from typing import Any

import pandas as pd
from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from prometheus_client import Histogram

from livesvm.persist import ModelFileError
from livesvm.reading.sheet import Table
from livesvm.serve.refusals import refusal
from livesvm.serve.service import Answer, Overtaken
from livesvm.serve.uploads import CSV
from livesvm.table.writing import csv_parts

_CHANGE_THREADS = 8  # changes take turns, so more would only wait
_LATENCY_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2, 1, 5)
_NOTES_COLUMN = "livesvm_notes"

Work = Callable[[], Answer | Response]


class Answerer:
    def __init__(self) -> None:
        self.latency = Histogram(
            "livesvm_request_seconds", "Time to answer", ["route"], buckets=_LATENCY_BUCKETS, registry=None
        )
        self._change_threads = CapacityLimiter(_CHANGE_THREADS)

    async def question(self, route: str, work: Work) -> Response:
        return await to_thread.run_sync(lambda: self._respond(route, work, is_change=False))

    async def change(self, route: str, work: Work) -> Response:
        """On threads of their own, or changes that queue behind a slow one would leave none for predictions."""
        return await to_thread.run_sync(
            lambda: self._respond(route, work, is_change=True), limiter=self._change_threads
        )

    def _respond(self, route: str, work: Work, is_change: bool) -> Response:
        try:
            with self.latency.labels(route).time():
                outcome = work()
                return outcome if isinstance(outcome, Response) else _as_json(outcome)
        except KeyError as error:
            return refusal(404, str(error.args[0]))
        except Overtaken as error:
            return refusal(409, str(error))
        except ModelFileError as error:
            return refusal(503, str(error))
        except (ValueError, OverflowError) as error:
            return refusal(422, str(error))
        except OSError as error:
            if is_change and not isinstance(error, FileNotFoundError | TimeoutError):
                return refusal(507, f"The change could not be stored, and was not made: {error.strerror}.")
            return refusal(503, f"The model's file cannot be used: {error.strerror}.")


def wants_csv(request: Request) -> bool:
    """Only if the caller ranks it above JSON, or as high and first."""
    accepted = request.headers.get("accept", "").lower()
    if CSV not in accepted:
        return False
    ranks = {}
    for entry in accepted.replace(" ", "").split(","):
        kind, *parameters = entry.split(";")
        if kind in (CSV, "application/json"):
            ranks[kind] = _rank(parameters)
    return ranks.get(CSV, 0) > 0 and max(ranks, key=ranks.__getitem__) == CSV


def _rank(parameters: list[str]) -> float:
    try:
        return next((float(each.removeprefix("q=")) for each in parameters if each.startswith("q=")), 1.0)
    except ValueError:
        return 0.0


def as_csv(given: Table, answer: Answer) -> Response:
    """The rows as given, with the answer's columns after them. A header alone would let notes pass unseen."""
    rows = given.reset_index(drop=True) if isinstance(given, pd.DataFrame) else pd.DataFrame(given, dtype=object)
    added = pd.DataFrame(answer.get("rows"), rows.index)
    headers = {"Livesvm-Version": answer["version"]} if "version" in answer else {}
    if notes := answer.get("notes"):
        added[_NOTES_COLUMN] = pd.Series([" ".join(note["message"] for note in notes)])
        headers["Livesvm-Notes"] = ", ".join(dict.fromkeys(note["kind"] for note in notes))
    return Response(b"".join(csv_parts([(rows, added)])), headers=headers, media_type=CSV)


def _as_json(answer: Answer) -> Response:
    try:
        text = json.dumps(answer, default=str, allow_nan=False)  # `str` spells a time
    except ValueError:
        text = json.dumps(_finite(answer), default=str)
    return Response(text, media_type="application/json")


def _finite(value: Any) -> Any:
    """JSON has no infinity, which is an interval's width until some predictions have been checked, and no NaN."""
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not isfinite(value) else value
