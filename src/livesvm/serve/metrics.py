"""Prometheus metrics. The gauges are made afresh for each scrape, so no label outlives what it names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from livesvm.serve.service import Answer

_FACTS = {
    "rows_learned": "Rows that the estimator holds",
    "rows_waiting": "Rows waiting for a label",
    "support_vectors": "Support vectors",
    "recent_mae": "Mean absolute error of recent predictions",
    "recent_accuracy": "Accuracy of recent predictions",
}
_FIGURES = {
    "rows": "Recent results that were scored",
    "rmse": "Root mean squared error on recent results",
    "mae": "Mean absolute error on recent results",
    "bias": "Mean error on recent results",
    "r2": "Share of the variance of recent results that was predicted",
    "coverage": "Share of recent results within their intervals",
    "width": "Mean width of recent intervals",
    "accuracy": "Share of recent results whose class was predicted",
}

_Sample = tuple[list[str], Any]  # the labels' values, and a figure or None


class Scrape(Collector):
    def __init__(self, latency: Histogram, info: Answer, status: Answer) -> None:
        self._latency = latency
        self._info = info
        self._status = status

    def response(self) -> Response:
        return Response(generate_latest(self), media_type=CONTENT_TYPE_LATEST)

    def collect(self) -> Iterable[Metric]:
        gauges = [*self._facts(), *self._figures(), *self._alarms()]
        return [*self._latency.collect(), *(gauge for gauge in gauges if gauge.samples)]

    def _facts(self) -> Iterator[Metric]:
        yield _gauge("rows_held", "Raw rows in the model", [], [([], self._info["rows_held"])])
        for name, meaning in _FACTS.items():
            samples = [([target], facts.get(name)) for target, facts in self._info["targets"].items()]
            yield _gauge(name, meaning, ["target"], samples)

    def _figures(self) -> Iterator[Metric]:
        targets = self._status["targets"]
        for name, meaning in _FIGURES.items():
            samples = [([target], health["recent"].get(name)) for target, health in targets.items()]
            yield _gauge(f"status_{name}", meaning, ["target"], samples)
            for label, entry in ("group", "groups"), ("baseline", "baselines"):
                samples = [
                    ([target, str(part)], figures.get(name))
                    for target, health in targets.items()
                    for part, figures in health[entry].items()
                ]
                yield _gauge(f"{label}_{name}", f"{meaning}, by {label}", ["target", label], samples)

    def _alarms(self) -> Iterator[Metric]:
        alarms = self._status["alarms"]
        counts = Counter((alarm["kind"], alarm["column"] or "") for alarm in alarms)  # one may stand for each group
        samples = [(list(labels), count) for labels, count in counts.items()]
        yield _gauge("alarms", "Alarms that stand", [], [([], len(alarms))])
        yield _gauge("alarm", "Alarms that stand, by kind and column", ["kind", "column"], samples)


def _gauge(name: str, meaning: str, labels: list[str], samples: list[_Sample]) -> Metric:
    gauge = GaugeMetricFamily(f"livesvm_{name}", meaning, labels=labels)
    for values, figure in samples:
        if figure is not None:
            gauge.add_metric(values, figure)
    return gauge
