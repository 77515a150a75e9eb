"""Figures and verdicts as rows of text, for the terminal and the page alike. The first row is the header."""

from collections.abc import Collection
from typing import Any

from livesvm.notes import counted, spelled

Table = list[list[str]]

_HEADINGS = {"rows": "results", "rmse": "RMSE", "r2": "R²", "bias": "bias", "coverage": "in interval", "width": "width"}
_HEADINGS |= {"accuracy": "right"}
_AGAINST = {"wins": "better", "ties": "a tie", "loses": "worse", "unknown": ""}


def score_rows(scores: dict[str, dict[str, float]]) -> Table:
    """For the model and each baseline."""

    def as_text(value: float) -> str:
        return format(value, ".1%") if "accuracy" in scores["model"] else spelled(value)

    header = ["", *(measure.replace("_", " ") for measure in scores["model"])]
    return [header, *([name, *map(as_text, each.values())] for name, each in scores.items())]


def figure(measure: str, value: float | None) -> str:
    if value is None:
        return ""
    formats = {"rows": ",", "r2": "z.3f", "coverage": ".0%", "accuracy": ".1%"}
    if measure in formats:
        return format(value, formats[measure])
    return "+" * (measure == "bias" and value > 0) + spelled(value, 2 if measure == "bias" else 3)


def figure_rows(title: str, named: dict[str, dict[str, Any]], without: Collection[str] = ()) -> Table:
    given = {measure for row in named.values() for measure, value in row.items() if value is not None}
    measures = [each for each in _HEADINGS if each in given and each not in without]
    rows = ([str(name), *(figure(each, row.get(each)) for each in measures)] for name, row in named.items())
    return [[title, *(_HEADINGS[each] for each in measures)], *rows]


def baseline_rows(review: dict[str, Any], is_for_page: bool) -> Table:
    """A page names the baselines in words, and has the intervals' figures elsewhere."""
    baselines = review["baselines"]
    named = {f"{each['words']} ({name})" if is_for_page else name: each for name, each in baselines.items()}
    without = ("rows", "coverage", "width") if is_for_page else ("rows",)
    rows = figure_rows("", {"model": review["recent"]} | named, without)
    against = ["the model is", "", *(_AGAINST[each["outcome"]] for each in baselines.values())]
    return [[*row, word] for row, word in zip(rows, against, strict=True)]


def period_rows(periods: list[dict[str, Any]]) -> Table:
    return figure_rows("from", {each["from"]: each for each in periods})


def business_rows(case: dict[str, Any]) -> Table:
    def row(each: dict[str, Any]) -> list[str]:
        skipped = f"{each['skipped']:,} ({each['skipped'] / case['rows']:.0%})"
        return [f"{100 * each['threshold']:g}%", skipped, f"{each['missed']:,} of {case['out_of_spec']:,}"]

    return [["skip if the chance is over", "tests skipped", "bad rows missed"], *map(row, case["thresholds"])]


def business_words(case: dict[str, Any]) -> str:
    return f"Of {counted(case['rows'], 'result')} with a spec, {case['out_of_spec']:,} were outside it."


def dead_time_words(found: dict[str, Any]) -> str:
    def span(name: str) -> str:
        seconds = found.get(f"{name}_seconds")
        if seconds is None:
            return counted(found[f"{name}_rows"], "row")
        unit, size = ("h", 3600) if seconds >= 2 * 3600 else ("min", 60) if seconds >= 60 or not seconds else ("s", 1)
        return f"{spelled(seconds / size, 3)} {unit}"

    averaged = f", averaged over {span('averaged')}" * (found["averaged_rows"] > 1)
    return f"{found['input']} acts " + (f"after {span('dead')}" if found["dead_rows"] else "at once") + averaged
