"""What the parts of a table model's file hold in the present format. These names belong to the file.

A new entry is `Omissible`, or else comes with a new format and a step in `migrations`.
"""

import numpy as np

from livesvm.persist.shapes import Array, DictOf, Omissible, OneOf, Schema

_NAMES = OneOf(None, str, [str])
_NUMBER = int | float
_FLOATS = Array(np.float64, 1)
_INTEGERS = Array(np.int64, 1)
_COLUMN = {
    "name": str,
    "kind": str,
    "decimal": str | None,
    "day_first": bool | None,
    "utc_offset": int,
    "truth": OneOf(None, [str]),
    "required": bool,
    "missing_code": _NUMBER | None,
    "unit": Omissible(str),
    "time_format": Omissible(str),
    "clock": Omissible(str),
}

HEADER: Schema = {
    "lineage": str,
    "aged_out": [str],
    "parameters": {
        "target": _NAMES,
        "id": _NAMES,
        "ignore": _NAMES,
        "use": _NAMES,
        "categorical": _NAMES,
        "na": _NAMES,
        "day_first": bool | None,
        "task": str | None,
        "time": _NAMES,
        "group": Omissible(str | None),
        "ordered": bool,
        "delay": int | str,
        "spec": Omissible(OneOf(None, [str])),
        "batch": int,
        "method": str,
        "size": int | None,
        "kernel": str | None,
        "C": _NUMBER | None,
        "gamma": _NUMBER | None,
        "epsilon": _NUMBER | None,
        "lags": int | None,
        "level": _NUMBER,
        "search_seconds": _NUMBER,
        "exportable": bool,
        "retest": str | None,
        "most_waiting": int,
    },
    "schema": {
        "columns": [_COLUMN],
        "targets": int,
        "key": [str],
        "dated_key": Omissible([_COLUMN]),
        "sheet": Omissible(str | None),
        "time": int | None,
        "left_out": DictOf(str, str),
    },
    "marks": Omissible({"changes": [_NUMBER], "retuned": _NUMBER | None}),
}

TOTALS: Schema = {"rows": int, "next_key": int, "last_update": [int]}

_SETTINGS = {
    "method": str,
    "size": int | None,
    "kernel": str,
    "C": _NUMBER,
    "gamma": _NUMBER,
    "epsilon": _NUMBER,
    "lags": int,
    "scales": Omissible(_FLOATS),
}
_LAYOUT = [list]  # the columns of numbers; pairs of a date column and a cycle; the columns of categories
_CATEGORIES = [str | None]

_DESIGN = {
    "name": str,
    "knots": Array(np.float64, 2),
    "heights": Array(np.float64, 2),
    "slope": _FLOATS,
    "history_shift": _FLOATS,
    "history_factor": _FLOATS,
    "scales": _FLOATS,
    "linear": _FLOATS,
    "category_scales": _FLOATS,
    "category_offsets": _FLOATS,
    "terms": DictOf(str, float),
    "noise": float,
    "windows": Omissible([[int]]),
}
_COMMITTEE = {
    "layout": _LAYOUT,
    "shift": _FLOATS,
    "factor": _FLOATS,
    "label_shift": float,
    "label_unit": float,
    "has_classes": bool,
    "delay": int,
    "batch": int,
    "group": int | None,
    "clock": OneOf(None, {"column": int, "origin": float, "step": float}),
    "changes": [int],
    "members": [_DESIGN],
    "size": int,
    "tuned_rows": int,
    "has_time": bool,
    "is_sorted": bool,
    "archive": OneOf(None, _SETTINGS),
}

# One entry a target.
TUNING: Schema = [
    {
        "settings": OneOf(_SETTINGS, _COMMITTEE),
        "rows": int,
        "layout": _LAYOUT,
        "digest": int | None,
        "is_sorted": bool,
        "backtest": {
            "keys": _INTEGERS,
            "predicted": OneOf(_FLOATS, _CATEGORIES),
            "leads": _FLOATS,
            "tainted": [int],
            "bulk": int,
        },
        "inherited_width": float | None,
        "has_merged_history": bool,
    }
]

FROZEN_ENCODING = {
    "layout": _LAYOUT,
    "shift": _FLOATS,
    "factor": _FLOATS,
    "label_shift": float,
    "label_unit": float,
    "indicator_columns": [int],
    "indicators": _CATEGORIES,
    "classes": _CATEGORIES,
    "quoted_classes": int,
}

# For each target, its SVM: the only member, a committee's archive, or none.
MEMBERS: Schema = [
    [
        {
            "settings": _SETTINGS,
            "estimator": object,  # a saved estimator, which has its own schema, or None
            "keys": _INTEGERS,
            "digests": _INTEGERS,
            "frozen": OneOf(None, FROZEN_ENCODING),
        }
    ]
]
