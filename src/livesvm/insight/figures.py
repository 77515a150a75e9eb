"""How well some predictions did, in the figures that a plant goes by."""

from typing import Any

import numpy as np
import pandas as pd

from livesvm.forecast.scores import Scored

Figures = dict[str, Any]

_MOST_GROUPS = 50


def figures_of(scored: Scored, name: str = "model") -> Figures:
    """The bias is the prediction less the result. Only the model has intervals. What cannot be told is None."""
    count = len(scored.rows)
    if scored.half_widths is None:
        return {"rows": count, "accuracy": 1 - float(scored.losses(name).mean()) if count else None}
    figures: Figures = {"rows": count} | dict.fromkeys(("rmse", "mae", "bias", "r2"))
    errors = scored.predictions[name] - scored.actual
    if count:
        square = float(np.mean(errors**2))
        figures |= {"rmse": square**0.5, "mae": float(np.abs(errors).mean()), "bias": float(errors.mean())}
        figures["r2"] = 1 - square / float(scored.actual.var()) if np.ptp(scored.actual) else None
    if name != "model":
        return figures
    has_interval = np.isfinite(scored.half_widths)
    if not has_interval.any():
        return figures | {"coverage": None, "width": None}
    widths = scored.half_widths[has_interval]
    return figures | {
        "coverage": float(np.mean(np.abs(errors[has_interval]) <= widths)),
        "width": 2 * float(widths.mean()),
    }


def by_group(scored: Scored, groups: np.ndarray, most_rows: int | None = None) -> dict[Any, Figures]:
    """For the largest, largest first. `groups` has each row's, or None. `most_rows` counts each one's newest."""
    members = sorted(pd.Series(scored.rows).groupby(groups).indices.items(), key=lambda each: -len(each[1]))
    return {name: figures_of(scored.part(own[-(most_rows or 0) :])) for name, own in members[:_MOST_GROUPS]}
