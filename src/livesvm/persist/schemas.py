"""What each estimator's state holds in the present format. These names belong to the file, not to any class.

A new entry is `Omissible`, or else comes with a new format and a step in `migrations`.
"""

from datetime import datetime
from uuid import UUID

import numpy as np

from livesvm.persist.shapes import Array, DictOf, Omissible, OneOf, Schema, TupleOf, check

__all__ = ["ESTIMATOR_STATES", "Array", "DictOf", "Omissible", "OneOf", "Schema", "TupleOf", "check"]

_FLOATS = Array(np.float64, 1)
_INTEGERS = Array(np.int64, 1)
_FLAGS = Array(np.bool_, 1)
_INDICES = OneOf(Array(np.int32, 1), _INTEGERS)  # SciPy chooses by size

_SPARSE_ROWS = {"values": _FLOATS, "columns": _INDICES, "pointers": _INDICES, "width": int}

_STORE = {
    "X": OneOf(Array(np.float64, 2), _SPARSE_ROWS, {"triangle": _FLOATS}),  # the last for a precomputed kernel
    "columns": {
        "label": _INTEGERS,  # a position in the ledger's labels
        "target": _FLOATS,
        "given_weight": _FLOATS,
        "factor": _FLOATS,
        "arrival": _INTEGERS,
        "waiting": _FLAGS,
        "stand_in": _FLAGS,
        "variance": _FLOATS,
        "id": Omissible(Array(np.object_, 1)),  # only where the user gave ids
    },
    "merged_ids": [int | str | UUID | datetime | np.datetime64],
    "seen": int,
}

_TOTALS = {"by_class": _FLOATS, "weight": float, "mean": float, "spread": float, "largest_norm": float}

_PROBLEM = {
    "rows": _INTEGERS,  # positions in the store
    "table": Array(np.float64, 2),  # a line each for β, residuals, lower bounds, upper bounds and targets
    "epsilon": float,
    "total": float,
    "steps": int,
    "intercept": float,
    "largest_bound": float,
    "doubt": float,  # a bound on the rounding in the residuals
    "error": float,
    "needs_double_sums": bool,
    "nu": Omissible({"share": float, "unheld_bounds": float, "has_margin": bool}),
    "sigmoid": Omissible((float, float)),  # slope and offset, from decision value to log odds
}

_MACHINE = {
    "classes": [int],
    "costs": _FLOATS,
    "gamma_rule": Omissible(float | str | None),  # format 1 wrote it; nothing reads it
    "tol": float,
    "policy": str | None,
    "memory": dict,  # the policy's own
    "store": _STORE,
    "ledger": {"labels": Array(None, 1), "held": _TOTALS, "discarded": _TOTALS, "latest": _FLOATS},
    "problems": DictOf(TupleOf(int), _PROBLEM),  # by the numbers of their classes
    "kernel": {"name": str, "gamma": float, "coef0": float, "degree": int, "zero_sum": bool},
}

_ESTIMATOR = {
    "machine": _MACHINE,
    "feature_names": OneOf(None, Array(None, 1)),
    "update": {"admitted": int, "dropped": int, "merged": int},
}

_CLASSIFIER = _ESTIMATOR | {"declared_classes": Omissible(Array(None, 1))}

_CLUSTERS = {
    "opened": int,
    "unit": float,
    "unit_due": int,
    "witnesses": {"surprise": float, "distance": float, "judged": int, "recent": TupleOf((int, bool))},
}

# The last step is among the parameters. `livesvm.pipeline.recipes` gives the shape of the others, and of X.
_PIPELINE = {
    "transformers": [(str, object)],
    "scikit_learn": str,  # the version whose fitted attributes these are
    "roles": DictOf(str, str),
    "rows": OneOf(None, {"X": object, "arrivals": _INTEGERS, "seen": int}),  # as they reach the first step that follows
    "has_warned": bool,
    "outdated_by": str | None,  # a parameter that has changed, and needs a new fit
}

ESTIMATOR_STATES: dict[str, Schema] = {
    "IncrementalSVC": _CLASSIFIER,
    "IncrementalNuSVC": _CLASSIFIER,
    "IncrementalNuSVR": _ESTIMATOR,
    "IncrementalSVR": _ESTIMATOR,
    "IncrementalOneClassSVM": _ESTIMATOR,
    "ClusteredSVR": _ESTIMATOR | {"clusters": _CLUSTERS},
    "LivePipeline": _PIPELINE,
}
