"""The scores and the verdict, for the terminal and the page alike."""

from livesvm.table.replay import TargetReplay

BASELINES = {
    "static": "the same model, never updated",
    "persistence": "repeating the last known label",
    "linear": "a linear model that is kept up to date",
}


def score_rows(scores: dict[str, dict[str, float]]) -> list[list[str]]:
    """A header, and a row for the model and each baseline."""

    def spelled(value: float) -> str:
        return format(value, ".1%" if "accuracy" in scores["model"] else ",.0f" if 1e3 <= value < 1e12 else ".4g")

    header = ["", *(measure.replace("_", " ") for measure in scores["model"])]
    return [header, *([name, *map(spelled, each.values())] for name, each in scores.items())]


def verdict(target: TargetReplay, level: float) -> str:
    if (winner := target.winner) == "model":
        outcome = "No baseline does better than the model."
    else:
        outcome = f"A baseline wins: {BASELINES[winner]} ({winner}) does better than the model."
    if target.covered is None:
        return outcome
    return f"{outcome} The {level:.0%} intervals covered {target.covered.mean():.1%} of the labels."
