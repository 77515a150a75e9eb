"""Puts a report together, on a replay or on a model in use."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from livesvm._files import replacing
from livesvm.notes import spelled
from livesvm.report import words
from livesvm.report.charts import Track, effect_chart, model_charts, track_charts
from livesvm.report.effects import Effect, effects_of
from livesvm.table.model import TableModel
from livesvm.table.replay import TableReplay, TargetReplay

_STATUS_ROWS = 10_000
_MOST_RANKED, _MOST_DRAWN, _MOST_CATEGORIES = 15, 6, 8
_LEAST_DRAWN = 0.01  # of all the shares


def write_report(result: TableReplay, source: str, path: Path) -> None:
    model = result.model
    fitted, effects = model.fitted_targets(), effects_of(model)
    places = _places(result.given.get(_time_column(model)), result.predicted.index.to_numpy())
    sections = []
    for name, target in result.targets.items():
        section = _section(model, name, target.review(model.level, "command"), effects[name])
        track = _scored_track(target, places[target.rows - result.schedule.start])
        section["charts"] = list(track_charts(track, model.level))
        section["details"] = list(model_charts(target.sizes, fitted[name].estimator))
        section["confusion"] = _confusion(target) if target.classes else None
        section["case"] = target.business_case
        sections.append(section)
    dates = places[~np.isnat(places)][[0, -1]].astype("M8[D]") if places.dtype.kind == "M" else None
    _write(path, model, title=f"Replay of {source}", result=result, dates=dates, sections=sections)


def write_status_report(model: TableModel, status: dict[str, Any], source: str, path: Path) -> None:
    effects, trends = effects_of(model), model.trend(_STATUS_ROWS)
    sections = []
    for name, review in status["targets"].items():
        section = _section(model, name, review, effects[name])
        section["charts"] = list(track_charts(_logged_track(trends[name], name in model.classes_), model.level))
        section["periods"] = words.period_rows(review["periods"]) if len(review["periods"]) > 1 else None
        sections.append(section)
    _write(path, model, title=f"Status of {source}", status=status, now=datetime.now().astimezone(), sections=sections)


def _write(path: Path, model: TableModel, **content: Any) -> None:
    template = Environment(loader=PackageLoader("livesvm.report", ""), autoescape=True).get_template("report.html")
    page = template.render(model=model, words=words, **content)
    with replacing(path) as file:
        file.write(page.encode())


def _section(model: TableModel, name: str, review: dict[str, Any], effects: list[Effect]) -> dict[str, Any]:
    has_classes = name in model.classes_
    drawn = (
        []
        if has_classes
        else [each for each in effects if each.part >= _LEAST_DRAWN and each.kind != "date"][:_MOST_DRAWN]
    )
    reach = 1.1 * max((each.shares.abs().max() for each in drawn), default=1.0)
    return {
        "name": name,
        "review": review,
        "settings": model.settings_[name].describe(has_classes),
        "dead_times": model.info()["targets"][name].get("dead_times", []),
        "ranking": effects[:_MOST_RANKED],
        "effect_charts": [effect_chart(each, reach) for each in drawn if each.kind == "number"],
        "effect_tables": [_category_effects(each) for each in drawn if each.kind == "category"],
    }


def _category_effects(effect: Effect) -> words.Table:
    means = effect.shares.groupby(effect.cells).mean()[effect.cells.value_counts().index[:_MOST_CATEGORIES]]
    return [[effect.name, "adds"], *([str(name), "+" * (each > 0) + spelled(each, 3)] for name, each in means.items())]


def _time_column(model: TableModel) -> str | None:
    timed = [each for each in model.columns() if each["role"] == "time" or each["kind"] == "date"]
    return min(timed, key=lambda each: each["role"] != "time")["name"] if timed else None


def _places(times: pd.Series | None, numbers: np.ndarray) -> np.ndarray:
    """For the axis: the times, if they rise with the rows."""
    if times is None or times.isna().all() or not times.dropna().is_monotonic_increasing:
        return numbers
    return (times if pd.api.types.is_numeric_dtype(times) else pd.to_datetime(times).dt.tz_localize(None)).to_numpy()


def _scored_track(target: TargetReplay, places: np.ndarray) -> Track:
    return Track(places, target.actual, target.predictions, target.half_widths, target.limits)


def _logged_track(trend: list[dict[str, Any]], has_classes: bool) -> Track:
    rows = pd.DataFrame(trend)
    both = pd.concat((rows["result"], rows["predicted"]))
    numbers = np.where(both.isna(), np.nan, pd.factorize(both)[0]) if has_classes else both.to_numpy(float)
    actual, predicted = numbers.reshape(2, -1)
    widths = None if has_classes else rows["high"].to_numpy(float) - predicted
    times = (
        rows["time"] if pd.api.types.is_numeric_dtype(rows["time"]) else pd.to_datetime(rows["time"], format="ISO8601")
    )
    limits = rows[["spec_low", "spec_high"]].astype(float).fillna({"spec_low": -np.inf, "spec_high": np.inf}).to_numpy()
    return Track(_places(times, np.arange(len(rows))), actual, {"model": predicted}, widths, limits)


def _confusion(target: TargetReplay) -> list[list[object]]:
    counts = pd.crosstab(target.actual.astype(int), target.predictions["model"].astype(int))
    header = ["actual ↓ predicted →", *(target.classes[number] for number in counts.columns)]
    return [header, *([target.classes[number], *row] for number, row in counts.iterrows())]
