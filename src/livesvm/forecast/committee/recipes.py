"""The kinds of member: what each sees, and how its kernel is learned."""

from typing import NamedTuple

import numpy as np

from livesvm.features.filters import departure, exponential_mean, mean_over


class Recipe(NamedTuple):
    name: str
    words: str
    rank_share: float = 0.0  # see `Warp.of`
    is_normal: bool = False
    filters: tuple[np.ndarray, ...] = ()  # of the inputs' history
    quotes_results: bool = False  # it sees the last results, and how the inputs have changed since
    is_curved: bool = True  # or else it has only the linear and the time terms
    blocks: int = 4  # of rows, on which the kernel is learned
    block_rows: int = 304
    stride: int = 1  # between a block's rows. A longer one favours what lasts over what drifts
    squared_share: float = 0.9  # see `loss_and_gradient`
    steps: int = 30

    @property
    def has_history(self) -> bool:
        return bool(self.filters) or self.quotes_results


_SPANS = (1, 1), (2, 3), (4, 7), (8, 15), (16, 31)

# The first of each list has no history. It also gives each row its interval's width.
FOR_SERIES = (
    Recipe("now", "the row's inputs"),
    Recipe("lasting", "the row's inputs, evened out, with scales from a long stretch", rank_share=0.5, stride=4),
    Recipe(
        "history",
        "the inputs, their recent means and their departures from those",
        rank_share=0.5,
        filters=(departure(2), exponential_mean(8)),
    ),
    Recipe(
        "linear",
        "a straight line in the inputs of the last 32 rows",
        filters=tuple(mean_over(*span) for span in _SPANS),
        is_curved=False,
        squared_share=0.0,
    ),
    Recipe("change", "the last results, and how the inputs have changed since", rank_share=1.0, quotes_results=True),
)
FOR_TABLES = (
    Recipe("values", "the inputs' values", steps=20),
    Recipe(
        "ranks",
        "the inputs' ranks",
        rank_share=1.0,
        is_normal=True,
        blocks=1,
        block_rows=704,
        squared_share=0,
        steps=20,
    ),
)
BY_NAME = {recipe.name: recipe for recipe in (*FOR_SERIES, *FOR_TABLES)}
