"""Brings a saved estimator from an older format to the present one, a format at a time."""

from collections.abc import Callable

from livesvm.persist import FORMAT, require_known_format
from livesvm.persist.container import SavedModel


def migrate(saved: SavedModel, format: int) -> SavedModel:
    """`saved` as the present format would hold it. The tree that was given is not changed."""
    require_known_format(format, "The model")
    for older in range(format, FORMAT):
        saved = STEPS[older](saved)
    return saved


def _name_cluster_fields(saved: SavedModel) -> SavedModel:
    if saved.name != "ClusteredSVR":
        return saved
    opened, unit, unit_due, (surprise, distance, judged, recent) = saved.state["clusters"]
    witnesses = {"surprise": surprise, "distance": distance, "judged": judged, "recent": recent}
    clusters = {"opened": opened, "unit": unit, "unit_due": unit_due, "witnesses": witnesses}
    return saved._replace(state=saved.state | {"clusters": clusters})


# By the format that each step reads. It writes the next.
STEPS: dict[int, Callable[[SavedModel], SavedModel]] = {1: _name_cluster_fields}
