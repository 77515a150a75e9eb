"""What a committee has learned besides its rows: how they become points, and each member's kernel."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from livesvm.features.filters import REACH, filtered, window_means
from livesvm.features.layout import Layout, Series, lagged
from livesvm.features.scale import Scale
from livesvm.features.warp import Warp
from livesvm.forecast.committee.clock import Clock
from livesvm.forecast.committee.order import tuning_rows
from livesvm.forecast.committee.recipes import Recipe
from livesvm.forecast.committee.timeline import usual_gap
from livesvm.forecast.settings import Settings, most_rows
from livesvm.lssvm.kernel import Composite, Points
from livesvm.lssvm.learning import flattened

MISSING = -2.0  # as a category. One that the records lack is −1

NO_WINDOWS = np.empty((0, 3), np.int64)


class Inputs(NamedTuple):
    """Rows as all the members take them."""

    series: Series
    rows: np.ndarray
    scaled: np.ndarray  # of a stretch of the series that has the rows, and their history if any member needs it
    places: np.ndarray  # of the rows in that stretch
    categories: np.ndarray
    times: np.ndarray


class Frame(NamedTuple):
    """What the members share."""

    layout: Layout
    scale: Scale
    label_shift: float
    label_unit: float
    has_classes: bool
    group: int | None
    delay: int
    batch: int
    clock: Clock | None
    changes: tuple[int, ...]  # the number of these that a row comes after is one more category

    @property
    def category_columns(self) -> np.ndarray:
        return self.layout.groupings(self.group)

    def targets(self, labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """One column of standardised results, or ±1 for each of the `classes`."""
        if self.has_classes:
            return 2.0 * (labels[:, None] == classes) - 1.0
        return ((labels - self.label_shift) / self.label_unit)[:, None]

    def inputs(self, series: Series, rows: np.ndarray, reach: int, positions: np.ndarray) -> Inputs:
        """With `reach` rows before each. `positions` are the rows' own, unless `series` is only part of the whole."""
        values = series.values.take(rows, axis=0)
        stretch, places = values, np.arange(len(rows))
        if reach and len(rows):
            first = max(int(rows.min()) - reach, 0)
            stretch, places = series.values[first : rows.max() + 1], rows - first
        categories = values.take(self.category_columns, axis=1)
        categories[np.isnan(categories)] = MISSING
        if self.changes:
            categories = np.column_stack((categories, np.searchsorted(self.changes, positions, "right")))
        times = positions.astype(np.float64) if self.clock is None else self.clock.read(values)
        return Inputs(series, rows, self.scale.apply(self.layout.measured(stretch)), places, categories, times)


class Design(NamedTuple):
    """One member's."""

    recipe: Recipe
    warp: Warp
    history_scale: Scale
    kernel: Composite
    windows: np.ndarray = NO_WINDOWS  # for `window_means`

    @property
    def reach(self) -> int:
        """How many rows before a row it looks at."""
        return int(self.windows[:, 2].max(initial=REACH - 1)) if self.recipe.has_history else 0

    def owners(self, layout: Layout) -> np.ndarray:
        """For each of its points' numbers, the column that it comes from."""
        now = np.tile(layout.owners, 1 + self.warp.keeps_values)
        quoted = layout.lagged_owners(self.recipe.quotes_results)[len(layout.owners) :]
        return np.hstack((now, np.tile(layout.numbers, len(self.recipe.filters)), now[self.windows[:, 0]], quoted))

    def points(self, inputs: Inputs, frame: Frame) -> Points:
        numbers, history = unscaled_features(self.recipe, self.warp, self.windows, inputs, frame)
        if self.recipe.has_history:
            numbers = np.hstack((numbers, self.history_scale.apply(history)))
        return Points(numbers, inputs.categories, inputs.times)


def unscaled_features(
    recipe: Recipe, warp: Warp, windows: np.ndarray, inputs: Inputs, frame: Frame
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the row itself, and those of its history."""
    count = len(frame.layout.numbers)
    if recipe.filters:
        warped = warp.apply(inputs.scaled)
        return warped[inputs.places], filtered(warped[:, :count], inputs.places, np.array(recipe.filters))
    now = warp.apply(inputs.scaled[inputs.places])
    if not recipe.quotes_results:
        return now, window_means(inputs.scaled, inputs.places, windows) if len(windows) else now[:, :0]
    return now, lagged(inputs.series, inputs.rows, 1, frame.delay, frame.layout, None)[0][:, now.shape[1] :]


@dataclass(frozen=True, eq=False, repr=False)
class CommitteeSettings:
    """It has the attributes of `Settings`, with None for what each member learns for itself."""

    method: ClassVar[str] = "committee"
    kernel: ClassVar[str] = "matern"
    C: ClassVar[None] = None
    gamma: ClassVar[None] = None
    epsilon: ClassVar[None] = None
    is_exact: ClassVar[bool] = True

    frame: Frame
    designs: tuple[Design, ...]
    size: int  # the most rows that the members hold
    tuned_rows: int  # it was learned from the first so many known rows
    has_time: bool
    is_sorted: bool  # by the target, so that the rows' order would mislead
    archive: Settings | None  # for an SVM on the older rows too, once there are more than `size`

    @cached_property
    def has_history(self) -> bool:
        return any(design.recipe.has_history for design in self.designs)

    @cached_property
    def lags(self) -> int:
        return max(design.reach for design in self.designs)

    @cached_property
    def is_sampled(self) -> bool:
        """It is a soft sensor's, whose results are samples."""
        return any(design.recipe.spans for design in self.designs)

    @property
    def dead_times(self) -> np.ndarray:
        """Rows of (column, nearest, farthest), in rows back."""
        windows = np.vstack([NO_WINDOWS, *(each.windows for each in self.designs if each.recipe.is_aligned)])
        return np.column_stack((self.frame.layout.numbers[windows[:, 0]], windows[:, 1:]))

    @property
    def most_rows(self) -> int:
        """That it learns, but for the few hundred that the archive has yet to get."""
        return max(most_rows(self.frame.layout.width), self.size)

    @property
    def usual_gap(self) -> int:
        return usual_gap(self.frame.delay, self.frame.batch) if self.has_time else 0

    def is_untuned(self, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether each of some `known` rows played no part in these settings."""
        places = known.searchsorted(rows)
        if self.has_time:
            return places >= self.tuned_rows
        return ~self._is_tuned_on[np.minimum(places, self.tuned_rows)]

    @cached_property
    def _is_tuned_on(self) -> np.ndarray:
        return np.isin(np.arange(self.tuned_rows + 1), tuning_rows(np.arange(self.tuned_rows), False, self.is_sorted))

    def plain(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Settings().plain()}

    def describe(self, is_classification: bool = False) -> str:
        names = ", ".join(design.recipe.name for design in self.designs)
        parts = [f"a committee of kernel machines ({names})", "a learned scale for each input"]
        if self.has_time:
            parts.append("drift followed by " + ("row" if self.frame.clock is None else "time stamp"))
        if self.has_time and self.frame.group is not None:
            parts.append("an offset for each group")
        if self.frame.changes:
            parts.append(f"{len(self.frame.changes)} declared change{'s' * (len(self.frame.changes) > 1)}")
        return "; ".join(parts)

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, CommitteeSettings) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        frame = self.frame
        arrays: list[Any] = [*frame.scale, frame.label_shift, frame.label_unit, *(frame.clock or ())]
        for design in self.designs:
            arrays += [
                design.warp.knots.ravel(),
                design.warp.heights.ravel(),
                design.warp.slope,
                design.windows.ravel(),
                *design.history_scale,
                flattened(design.kernel),
            ]
        digest = zlib.crc32(np.hstack(arrays).tobytes())
        shape = str(frame.layout.plain()), frame.delay, frame.batch, frame.group, frame.changes, self.describe()
        return digest, shape, self.size, self.tuned_rows, self.is_sorted, self.archive
