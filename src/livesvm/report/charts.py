"""The report's charts. None has text from the user's file in it: the page around them does."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from livesvm.table.replay import TargetReplay

_COLOURS = {"model": "#0b5cad", "static": "#d9822b", "persistence": "#8a8f98", "linear": "#3a9d5d"}
_MOST_POINTS = 3000


class Chart(NamedTuple):
    title: str
    png: str  # base64


def charts(target: TargetReplay, estimator: Any, level: float) -> Iterator[Chart]:
    span = int(np.clip(len(target.rows) // 10, 5, 1000))
    if not target.classes:
        yield _chart("Predicted against actual", _against_actual, target)
    measure = "Share of rows wrong" if target.classes else "Mean absolute error"
    yield _chart(f"{measure}, over the last {span} rows", _rolling_error, target, span)
    if target.covered is not None:
        yield _chart(f"Share of labels inside the interval, over the last {span} rows", _coverage, target, span, level)
    yield _chart("Rows and support vectors held", _sizes, target)
    if hasattr(estimator, "labels_"):
        yield _chart("Clusters, on the two main axes of the inputs", _cluster_map, estimator)


def _chart(title: str, draw: Any, *arguments: Any) -> Chart:
    figure, image = Figure(figsize=(5.4, 3.3), layout="constrained"), BytesIO()
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes, *arguments)
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return Chart(title, b64encode(image.getvalue()).decode())


def _thinned(count: int) -> slice:
    return slice(None, None, 1 + count // _MOST_POINTS)


def _rolling(axes: Any, target: TargetReplay, values: np.ndarray, span: int, **style: Any) -> None:
    some = _thinned(len(values))
    axes.plot(
        target.rows[some], pd.Series(values, dtype=float).rolling(span, min_periods=span // 2).mean()[some], **style
    )
    axes.set_xlabel("row")


def _against_actual(axes: Any, target: TargetReplay) -> None:
    some, middle = _thinned(len(target.rows)), float(np.median(target.actual))
    axes.scatter(
        target.actual[some], target.predictions["model"][some], s=8, alpha=0.45, color=_COLOURS["model"], linewidths=0
    )
    axes.axline((middle, middle), slope=1, color="black", linewidth=0.7)
    axes.set(xlabel="actual", ylabel="predicted")


def _rolling_error(axes: Any, target: TargetReplay, span: int) -> None:
    for name, guess in target.predictions.items():
        errors = guess != target.actual if target.classes else np.abs(guess - target.actual)
        _rolling(axes, target, errors, span, color=_COLOURS[name], label=name, linewidth=2 if name == "model" else 1.1)
    axes.set_ylim(bottom=0)
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)


def _coverage(axes: Any, target: TargetReplay, span: int, level: float) -> None:
    _rolling(axes, target, np.asarray(target.covered), span, color=_COLOURS["model"])
    axes.axhline(level, color="black", linewidth=0.7)
    axes.set_ylim(min(axes.get_ylim()[0], 0.5), 1.02)


def _sizes(axes: Any, target: TargetReplay) -> None:
    reached, rows, supports = target.sizes.T
    axes.plot(reached, rows, color=_COLOURS["model"], label="rows")
    axes.plot(reached, supports, color=_COLOURS["static"], label="support vectors")
    axes.set(xlabel="row", ylim=(0, 1.08 * rows.max()))
    axes.figure.legend(loc="outside upper center", ncols=2, frameon=False)


def _cluster_map(axes: Any, estimator: Any) -> None:
    some = _thinned(len(estimator.labels_))
    X, labels = estimator.held_rows()[0][some], estimator.labels_[some]
    X = np.pad(X - X.mean(axis=0), ((0, 0), (0, 1)))
    places = X @ np.linalg.eigh(X.T @ X)[1][:, :-3:-1]
    largest = [label for label in pd.Series(labels).value_counts().index if label >= 0][:8]
    axes.scatter(*places[~np.isin(labels, largest)].T, s=7, color="#c3c7cd", linewidths=0, label="smaller clusters")
    for label in largest:
        axes.scatter(*places[labels == label].T, s=7, linewidths=0)
    axes.set(xticks=[], yticks=[])
    axes.legend(frameon=False)
