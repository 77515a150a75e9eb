"""Which inputs matter, from the explanations of the newest rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm.table.model import TableModel

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 400, 50, 40_000


class Effect(NamedTuple):
    name: str
    kind: str  # "number", "date" or "category"
    part: float  # of all the shares' sizes
    cells: pd.Series
    shares: pd.Series


def effects_of(model: TableModel) -> dict[str, list[Effect]]:
    """For each target, largest first."""
    kinds = model.kinds_
    rows = model.rows(last=int(np.clip(_CELLS // len(kinds), _FEWEST_ROWS, _MOST_ROWS))).reset_index(drop=True)
    explained = pd.DataFrame(model.predict_records(rows, [], explain=True))
    return {target: _ranked(explained, target, kinds, rows) for target in model.settings_}


def _ranked(explained: pd.DataFrame, target: str, kinds: dict[str, str], rows: pd.DataFrame) -> list[Effect]:
    shares: dict[str, Any] = {name: explained[f"{target}_from_{name}"] for name in kinds}
    total = sum(each.abs().mean() for each in shares.values()) or 1.0
    effects = [Effect(name, kinds[name], each.abs().mean() / total, rows[name], each) for name, each in shares.items()]
    return sorted(effects, key=lambda each: -each.part)
