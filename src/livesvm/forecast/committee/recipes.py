"""The kinds of member: what each sees, and how its kernel is learned."""

from typing import NamedTuple

import numpy as np

from livesvm.features.filters import departure, exponential_mean, mean_over
from livesvm.lssvm.learning import Prior


class Recipe(NamedTuple):
    name: str
    words: str
    rank_share: float = 0.0  # see `Warp.of`
    is_normal: bool = False
    keeps_values: bool = False
    filters: tuple[np.ndarray, ...] = ()  # of the inputs' history
    spans: tuple[tuple[int, int], ...] = ()  # rows back, over which each input is averaged
    is_aligned: bool = False  # it sees the inputs at the dead times that are found
    quotes_results: bool = False  # it sees the last results, and how the inputs have changed since
    is_curved: bool = True  # or else it has only the linear and the time terms
    blocks: int = 4  # of rows, on which the kernel is learned
    block_rows: int = 304
    stride: int = 1  # between a block's rows. A longer one favours what lasts over what drifts
    squared_share: float = 0.9  # see `loss_and_gradient`
    steps: int = 22
    prior: Prior = Prior()

    @property
    def has_history(self) -> bool:
        return bool(self.filters or self.spans) or self.is_aligned or self.quotes_results


SAMPLED_SPACING = 3  # rows from one result to the next, from which results are samples of a process

_SPANS = (1, 1), (2, 3), (4, 7), (8, 15), (16, 31)
_FEW_MATTER = Prior(2.5, freedom=4.0)

# The first of each list has no history. It also gives each row its interval's width.
FOR_SERIES = (
    Recipe("now", "the row's inputs", prior=_FEW_MATTER),
    Recipe("lasting", "the row's inputs, evened out, with scales from a long stretch", rank_share=0.5, stride=4),
    Recipe(
        "history",
        "the inputs, their recent means and their departures from those",
        rank_share=0.5,
        filters=(departure(2), exponential_mean(8)),
        steps=28,
    ),
    Recipe(
        "linear",
        "a straight line in the inputs of the last 32 rows",
        filters=tuple(mean_over(*span) for span in _SPANS),
        is_curved=False,
        prior=Prior(linear_precision=0.15),
        steps=16,
        squared_share=0.0,
    ),
    Recipe(
        "change",
        "the last results, and how the inputs have changed since",
        rank_share=1.0,
        quotes_results=True,
        prior=_FEW_MATTER,
    ),
)
_SAMPLED = Recipe("", "", squared_share=0.0, steps=40, prior=_FEW_MATTER)
FOR_SAMPLES = (
    FOR_SERIES[0],
    _SAMPLED._replace(name="averages", words="the inputs' averages over the last 32 rows", spans=_SPANS),
    FOR_SERIES[3],
    _SAMPLED._replace(name="aligned", words="each input at its own dead time and averaging", is_aligned=True),
)
_TABLE = Recipe("", "", blocks=3, block_rows=406, squared_share=0.0, steps=17)
FOR_TABLES = (
    _TABLE._replace(name="values", words="the inputs, evened out", rank_share=0.5, prior=Prior(10.0, freedom=3.0)),
    _TABLE._replace(
        name="ranks",
        words="the inputs' ranks beside their values",
        rank_share=1.0,
        is_normal=True,
        keeps_values=True,
        prior=Prior(1.5),
    ),
)
FOR_ARCHIVE = _TABLE._replace(steps=22, prior=Prior(4.0, freedom=3.0))
FOR_SHORT_ARCHIVE = FOR_ARCHIVE._replace(blocks=4, block_rows=304, steps=12)  # it has little that the members lack
BY_NAME = {recipe.name: recipe for recipe in (*FOR_SERIES, *FOR_SAMPLES, *FOR_TABLES)}
