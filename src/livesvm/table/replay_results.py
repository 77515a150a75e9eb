"""What a replay found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from livesvm.evaluate import Schedule, score
from livesvm.forecast.scores import Scored
from livesvm.insight.spec import business_case, is_within
from livesvm.insight.verdict import review_of
from livesvm.notes import Interface
from livesvm.table.model import TableModel


@dataclass(frozen=True)
class TargetReplay:
    """By scored row: those with a label. Classes are numbers, which `classes` names."""

    rows: np.ndarray
    actual: np.ndarray
    predictions: dict[str, np.ndarray]
    half_widths: np.ndarray | None
    classes: tuple[Any, ...]
    sizes: np.ndarray  # now and then: the row reached, the rows learned, and the support vectors
    groups: np.ndarray  # text, or None
    limits: np.ndarray  # low and high, or NaN
    chances: np.ndarray  # of being within those

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        return {name: score(self.actual, guess, bool(self.classes)) for name, guess in self.predictions.items()}

    @property
    def covered(self) -> np.ndarray | None:
        return None if self.half_widths is None else np.abs(self.actual - self.predictions["model"]) <= self.half_widths

    @property
    def business_case(self) -> dict[str, Any] | None:
        """Lab tests skipped against bad rows missed, at each threshold on the chance of passing."""
        has_spec = ~np.isnan(self.chances)
        has_passed = is_within(self.limits, self.actual)
        return business_case(self.chances[has_spec], has_passed[has_spec]) if has_spec.any() else None

    def review(self, level: float, interface: Interface = "python") -> dict[str, Any]:
        """The verdict and figures, as `status` has them."""
        return review_of(
            Scored(self.rows, self.actual, self.predictions, self.half_widths), self.groups, level, interface
        )


@dataclass(frozen=True)
class TableReplay:
    model: TableModel
    schedule: Schedule
    targets: dict[str, TargetReplay]
    predicted: pd.DataFrame  # for each row from the start on, with or without a result, indexed by its place in time
    given: pd.DataFrame  # those rows as they were given

    @property
    def unusual(self) -> np.ndarray:
        return self.predicted["unusual_input"].to_numpy()

    def summary(self, interface: Interface = "python") -> dict[str, Any]:
        covered = {name: each.covered for name, each in self.targets.items()}
        return {
            "rows_scored": len(np.unique(np.concatenate([each.rows for each in self.targets.values()]))),
            "scores": {name: each.scores for name, each in self.targets.items()},
            "coverage": {name: float(each.mean()) for name, each in covered.items() if each is not None},
            "unusual_share": float(self.unusual.mean()),
            "features": self.model.features_,
            "settings": {name: each.plain() for name, each in self.model.settings_.items()},
            "review": {name: each.review(self.model.level, interface) for name, each in self.targets.items()},
            "spec": {name: case for name, each in self.targets.items() if (case := each.business_case)},
        }
