"""The report's charts. None has text from the user's file in it: the page around them does."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from livesvm.report.effects import Effect

_BLUE, _ORANGE, _RED, _INK = "#0b5cad", "#d9822b", "#c4372c", "#1c2026"
_COLOURS = {"model": _BLUE, "static": _ORANGE, "persistence": "#8a8f98", "linear": "#3a9d5d", "baseline": _RED}
_COLOURS |= {"mean": "#b9bec6", "group_mean": "#8e6bbf"}
_MOST_POINTS = 3000
_TREND_RESULTS = 80  # more would blur into a band
_SIZE, _SMALL = (5.4, 3.3), (3.6, 2.4)  # inches


class Chart(NamedTuple):
    title: str
    png: str  # base64


class Track(NamedTuple):
    """Some rows in order, of which `actual` is NaN for those with no result. Classes are numbers."""

    places: np.ndarray  # times, or else row numbers
    actual: np.ndarray
    predictions: dict[str, np.ndarray]
    half_widths: np.ndarray | None  # None for classes
    limits: np.ndarray

    def part(self, rows: slice | np.ndarray) -> "Track":
        predictions = {name: each[rows] for name, each in self.predictions.items()}
        widths = None if self.half_widths is None else self.half_widths[rows]
        return Track(self.places[rows], self.actual[rows], predictions, widths, self.limits[rows])


def track_charts(track: Track, level: float) -> Iterator[Chart]:
    (scored,) = (~np.isnan(track.actual) & ~np.isnan(track.predictions["model"])).nonzero()
    if len(scored) < 2:
        return
    newest, track = track.part(slice(scored[-_TREND_RESULTS:][0], None)), track.part(scored)
    span = int(np.clip(len(scored) // 10, 5, 1000))
    if track.half_widths is not None:
        yield _chart("The newest results, beside what was predicted", _trend, newest)
        yield _chart("Predicted against actual", _against_actual, track)
    measure = "Share of rows wrong" if track.half_widths is None else "Typical error (RMSE)"
    yield _chart(f"{measure}, over the last {span} results", _rolling_error, track, span)
    if track.half_widths is not None:
        yield _chart(f"Share of results inside the interval, over the last {span}", _coverage, track, span, level)


def effect_chart(effect: Effect, reach: float) -> Chart:
    """All of a target's have the same `reach` up and down, so that they can be compared."""
    return _chart(effect.name, _effect, effect, reach, size=_SMALL)


def model_charts(sizes: np.ndarray, estimator: Any) -> Iterator[Chart]:
    yield _chart("Rows and support vectors held", _sizes, sizes)
    if hasattr(estimator, "labels_"):
        yield _chart("Clusters, on the two main axes of the inputs", _cluster_map, estimator)


def _chart(title: str, draw: Any, *arguments: Any, size: tuple[float, float] = _SIZE) -> Chart:
    figure, image = Figure(figsize=size, layout="constrained"), BytesIO()
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes, *arguments)
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return Chart(title, b64encode(image.getvalue()).decode())


def _thinned(count: int) -> slice:
    return slice(None, None, 1 + count // _MOST_POINTS)


def _label_places(axes: Any, places: np.ndarray) -> None:
    if places.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.set_xlabel("row" if places.dtype.kind == "i" else "time")


def _legend(axes: Any) -> None:
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1.0, handlelength=1.4)


def _rolling_mean(values: np.ndarray, span: int) -> np.ndarray:
    return pd.Series(values, dtype=float).rolling(span, min_periods=span // 2).mean().to_numpy()


def _line(axes: Any, places: np.ndarray, values: np.ndarray, **style: Any) -> None:
    some = _thinned(len(values))
    axes.plot(places[some], values[some], **style)
    _label_places(axes, places)


def _trend(axes: Any, track: Track) -> None:
    predicted = track.predictions["model"]
    widths = np.nan_to_num(np.asarray(track.half_widths), nan=np.nan, posinf=np.nan)
    places, low, high = (
        each[_thinned(len(predicted))] for each in (track.places, predicted - widths, predicted + widths)
    )
    if np.nanmedian(np.abs(np.diff(predicted))) > np.median(np.nan_to_num(widths)):  # a band would be all zigzag
        axes.vlines(places, low, high, color=_BLUE, alpha=0.45, linewidth=2.2, label="predicted interval")
        _label_places(axes, places)
    else:
        axes.fill_between(places, low, high, color=_BLUE, alpha=0.2, linewidth=0, label="interval")
        _line(axes, track.places, predicted, color=_BLUE, linewidth=0.6, label="predicted")
    is_out = (track.actual < track.limits[:, 0]) | (track.actual > track.limits[:, 1])
    axes.scatter(track.places[~is_out], track.actual[~is_out], s=7, color=_INK, linewidths=0, zorder=3, label="result")
    if is_out.any():
        axes.scatter(
            track.places[is_out], track.actual[is_out], s=16, color=_RED, linewidths=0, zorder=3, label="out of spec"
        )
    if len(np.unique(track.limits, axis=0)) == 1:
        for limit in track.limits[0][np.isfinite(track.limits[0])]:
            axes.axhline(limit, color=_RED, linewidth=0.8, linestyle="--")
    _legend(axes)


def _against_actual(axes: Any, track: Track) -> None:
    some, middle = _thinned(len(track.actual)), float(np.median(track.actual))
    axes.scatter(track.actual[some], track.predictions["model"][some], s=8, alpha=0.45, color=_BLUE, linewidths=0)
    axes.axline((middle, middle), slope=1, color="black", linewidth=0.7)
    axes.set(xlabel="actual", ylabel="predicted")


def _rolling_error(axes: Any, track: Track, span: int) -> None:
    has_classes = track.half_widths is None
    errors = {
        name: _rolling_mean(guess != track.actual, span)
        if has_classes
        else _rolling_mean((guess - track.actual) ** 2, span).clip(0) ** 0.5
        for name, guess in track.predictions.items()
    }
    for name, each in errors.items():
        is_model = name == "model"
        _line(
            axes,
            track.places,
            each,
            color=_COLOURS[name],
            label=name,
            linewidth=2 if is_model else 1.1,
            zorder=2 + is_model,
        )
    axes.set_ylim(bottom=0)
    _legend(axes)


def _coverage(axes: Any, track: Track, span: int, level: float) -> None:
    is_covered = np.abs(track.actual - track.predictions["model"]) <= track.half_widths
    _line(axes, track.places, _rolling_mean(is_covered, span), color=_BLUE)
    axes.axhline(level, color="black", linewidth=0.7)
    axes.set_ylim(min(axes.get_ylim()[0], 0.5), 1.02)
    axes.yaxis.set_major_formatter("{x:.0%}")


def _effect(axes: Any, effect: Effect, reach: float) -> None:
    axes.axhline(0, color="black", linewidth=0.5)
    axes.scatter(effect.cells, effect.shares, s=7, alpha=0.5, color=_BLUE, linewidths=0)
    axes.set_ylim(-reach, reach)
    axes.locator_params(nbins=5)


def _sizes(axes: Any, sizes: np.ndarray) -> None:
    reached, rows, supports = sizes.T
    axes.plot(reached, rows, color=_BLUE, label="rows")
    axes.plot(reached, supports, color=_ORANGE, label="support vectors")
    axes.set(xlabel="row", ylim=(0, 1.08 * rows.max()))
    _legend(axes)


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
