"""A target's settings as a plain tree: one SVM's, or all that a committee has learned."""

from typing import Any

import numpy as np

from livesvm.features.layout import Layout
from livesvm.features.scale import Scale
from livesvm.features.warp import Warp
from livesvm.forecast.committee.clock import Clock
from livesvm.forecast.committee.design import CommitteeSettings, Design, Frame
from livesvm.forecast.committee.recipes import BY_NAME
from livesvm.forecast.settings import Settings
from livesvm.lssvm.kernel import Composite, Terms

_TERMS = ("lasting", "fading", "fading_time", "offset", "group_offset", "offset_time", "trend", "trend_time")


def settings_tree(settings: Settings | CommitteeSettings) -> dict[str, Any]:
    if isinstance(settings, Settings):
        return settings.plain() | ({"scales": np.array(settings.scales)} if settings.scales else {})
    frame = settings.frame
    return {
        "layout": frame.layout.plain(),
        "shift": frame.scale.shift,
        "factor": frame.scale.factor,
        "label_shift": frame.label_shift,
        "label_unit": frame.label_unit,
        "has_classes": frame.has_classes,
        "delay": frame.delay,
        "batch": frame.batch,
        "group": frame.group,
        "clock": frame.clock and {"column": frame.clock.column, "origin": frame.clock.origin, "step": frame.clock.step},
        "changes": list(frame.changes),
        "members": [_design_tree(design) for design in settings.designs],
        "size": settings.size,
        "tuned_rows": settings.tuned_rows,
        "has_time": settings.has_time,
        "is_sorted": settings.is_sorted,
        "archive": settings.archive and settings_tree(settings.archive),
    }


def settings_of(tree: dict[str, Any]) -> Settings | CommitteeSettings:
    if "members" not in tree:
        return svm_settings_of(tree)
    clock = tree["clock"] and Clock(tree["clock"]["column"], tree["clock"]["origin"], tree["clock"]["step"])
    frame = Frame(
        Layout.of(*tree["layout"]),
        Scale(tree["shift"], tree["factor"]),
        tree["label_shift"],
        tree["label_unit"],
        tree["has_classes"],
        tree["group"],
        tree["delay"],
        tree["batch"],
        clock,
        tuple(tree["changes"]),
    )
    designs = tuple(map(_design_of, tree["members"]))
    archive = tree["archive"] and svm_settings_of(tree["archive"])
    return CommitteeSettings(
        frame, designs, tree["size"], tree["tuned_rows"], tree["has_time"], tree["is_sorted"], archive
    )


def svm_settings_of(tree: dict[str, Any]) -> Settings:
    return Settings.from_plain(tree)._replace(scales=tuple(map(float, tree.get("scales", ()))))


def _design_tree(design: Design) -> dict[str, Any]:
    kernel = design.kernel
    return {
        "name": design.recipe.name,
        "knots": design.warp.knots,
        "heights": design.warp.heights,
        "slope": design.warp.slope,
        "history_shift": design.history_scale.shift,
        "history_factor": design.history_scale.factor,
        "scales": kernel.scales,
        "linear": kernel.linear,
        "category_scales": kernel.category_scales,
        "category_offsets": kernel.category_offsets,
        "terms": {name: getattr(kernel.terms, name) for name in _TERMS},
        "noise": kernel.noise,
    } | ({"windows": design.windows.tolist()} if len(design.windows) else {})


def _design_of(tree: dict[str, Any]) -> Design:
    terms = Terms(**{name: float(tree["terms"][name]) for name in _TERMS})
    arrays = tree["scales"], tree["linear"], tree["category_scales"], tree["category_offsets"]
    recipe = BY_NAME[tree["name"]]
    warp = Warp(tree["knots"], tree["heights"], tree["slope"], recipe.keeps_values)
    history_scale = Scale(tree["history_shift"], tree["history_factor"])
    windows = np.array(tree.get("windows", ()), np.int64).reshape(-1, 3)
    return Design(recipe, warp, history_scale, Composite(*arrays, terms, tree["noise"]), windows)
