"""Whether a model does better than simple guesses, beyond what chance explains, and what to do next."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from livesvm.forecast.scores import Scored
from livesvm.insight.figures import by_group, figures_of
from livesvm.notes import Interface, in_terms_of, spelled

BASELINES = {
    "baseline": "the plant's own formula",
    "mean": "always guessing the mean",
    "group_mean": "guessing the group's mean",
    "persistence": "repeating the last known result",
    "linear": "a linear model that is kept up to date",
    "static": "the same model, never updated",
}
_FOR_CLASSES = {"mean": "always guessing the commonest class", "group_mean": "guessing the group's commonest class"}
_OWN = "static"  # it tells whether updates pay, not whether the model does
_BLIND = ("mean", "group_mean")

_FEWEST = 12  # results
_STRETCHES, _STRETCH_ROWS = 20, 3  # errors come in spells, so stretches are compared rather than rows
_CONFIDENCE = 0.975
_LEAST_RATIO = 1.04  # of squared errors, or of wrong classes: 2% of the typical error
_FLOOR = 0.05  # of the mean loss, added to each stretch's so that one with none has a ratio
_LOW_COVERAGE = 0.05  # below the level

_NEXT_STEPS = {
    "unknown": "Add more rows with results.",
    "blind": (
        "The inputs say little about this result. Add inputs that cause it, such as chemistry or temperatures, and "
        "check that each result is joined to the right row. A plant that drifts needs {ordered}."
    ),
    "baseline": "Keep the formula, or try giving its output to the model as an input.",
    "persistence": "The inputs add little to the last result. Add inputs that move before the result does.",
    "linear": "A straight line does as well here, so either will serve. More rows may show the model's worth.",
    "coverage": "The predictions are useful, but allow more room than the intervals give until they have settled.",
    "wins": "Use it beside the lab for a while, and watch {status}.",
}


class Verdict(NamedTuple):
    outcome: str  # "wins", "ties" or "loses" against the best baseline, or "unknown"
    words: str
    next_step: str


def review_of(
    scored: Scored, groups: np.ndarray, level: float, interface: Interface, most_rows: int | None = None
) -> dict[str, Any]:
    """The verdict, and figures for the model, its baselines and its groups, each on its newest `most_rows`."""
    recent = scored.part(slice(-(most_rows or 0), None))
    baselines = {
        name: figures_of(recent, name)
        | {"words": name_of(name, scored.has_classes), "outcome": outcome_against(recent, name)}
        for name in BASELINES
        if name in recent.predictions
    }
    return {
        "verdict": verdict_on(recent, level, interface)._asdict(),
        "recent": figures_of(recent),
        "baselines": baselines,
        "groups": by_group(scored, groups, most_rows),
    }


def name_of(baseline: str, has_classes: bool) -> str:
    return (BASELINES | _FOR_CLASSES if has_classes else BASELINES)[baseline]


def outcome_against(scored: Scored, baseline: str) -> str:
    if len(scored.rows) < _FEWEST:
        return "unknown"
    ours, theirs = scored.losses("model"), scored.losses(baseline)
    floor = _FLOOR * min(ours.mean(), theirs.mean()) or np.finfo(float).eps * max(ours.mean(), theirs.mean()) or 1.0
    count = min(_STRETCHES, len(ours) // _STRETCH_ROWS)
    stretches = np.array_split(np.arange(len(ours)), count)
    gains = np.log([(theirs[each].mean() + floor) / (ours[each].mean() + floor) for each in stretches])
    doubt = stdtrit(count - 1, _CONFIDENCE) * gains.std(ddof=1) / np.sqrt(count)
    if gains.mean() > doubt and theirs.mean() > _LEAST_RATIO * ours.mean():
        return "wins"
    return "loses" if gains.mean() < -doubt and ours.mean() > _LEAST_RATIO * theirs.mean() else "ties"


def verdict_on(scored: Scored, level: float, interface: Interface) -> Verdict:
    def verdict(outcome: str, words: str, cause: str) -> Verdict:
        return Verdict(outcome, words, in_terms_of(interface, _NEXT_STEPS[cause]))

    if len(scored.rows) < _FEWEST:
        return verdict("unknown", "Too few results have been scored to judge the model.", "unknown")
    rivals = sorted(scored.predictions.keys() - {"model", _OWN}, key=lambda name: (scored.losses(name).mean(), name))
    outcomes = {name: outcome_against(scored, name) for name in rivals}
    unbeaten = [name for name in rivals if outcomes[name] != "wins"]
    # To tie a guess that uses no inputs is the worst news, and the most telling.
    rival = min(unbeaten or rivals, key=lambda name: bool(unbeaten) and (name not in _BLIND, outcomes[name] != "loses"))
    named = f"{name_of(rival, scored.has_classes)} ({rival})"
    figures = f"{_spelled(scored, 'model')} against {_spelled(scored, rival)}"
    figures = f"It is right for {figures}." if scored.has_classes else f"Its typical error (RMSE) is {figures}."
    if not unbeaten:
        coverage = figures_of(scored).get("coverage")
        cause = (
            "coverage" if coverage is not None and coverage < level - _LOW_COVERAGE - _doubt(scored, level) else "wins"
        )
        return verdict(
            "wins", f"The model beats every other way to predict, of which the best is {named}. {figures}", cause
        )
    said = "only ties" if outcomes[rival] == "ties" else "does worse than"
    return verdict(outcomes[rival], f"The model {said} {named}. {figures}", "blind" if rival in _BLIND else rival)


def _doubt(scored: Scored, level: float) -> float:
    return float(np.sqrt(level * (1 - level) / len(scored.rows)))


def _spelled(scored: Scored, name: str) -> str:
    figures = figures_of(scored, name)
    return f"{figures['accuracy']:.1%}" if scored.has_classes else spelled(figures["rmse"], 3)
