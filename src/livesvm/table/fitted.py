"""A target's fitted function in the user's terms, for exports and charts."""

from typing import Any, NamedTuple

import numpy as np

from livesvm.features.scale import CLIP, Scale
from livesvm.features.warp import Warp
from livesvm.forecast.committee.archive import SHARPNESS
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.committee.design import MISSING
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.member import Member
from livesvm.lssvm.kernel import Snapshot
from livesvm.table.state import State
from livesvm.table.views import class_names

__all__ = ["MISSING", "FittedCommittee", "FittedTarget", "Snapshot", "Warp", "fitted_target"]


class Readings(NamedTuple):
    """For each number, the cells that are taken as missing."""

    codes: np.ndarray  # a row for each code, with NaN where a column lacks one
    low: np.ndarray
    high: np.ndarray

    def cleaned(self, numbers: np.ndarray) -> np.ndarray:
        is_missing = (numbers[:, None] == self.codes).any(axis=1) | (numbers < self.low) | (numbers > self.high)
        return np.where(is_missing, np.nan, numbers)


class FittedTarget(NamedTuple):
    """A target's estimator, and how a row becomes its input: the scaled numbers, then the indicators."""

    estimator: Any
    numbers: list[str]
    readings: Readings
    scale: Scale
    indicators: list[tuple[str, Any]]  # a column and a category
    dates: list[str]  # whose cycles are among the scaled numbers too
    lags: int
    classes: list[Any] | None  # what the estimator's labels stand for
    shift: float  # the prediction is shift + unit × the estimator's
    unit: float
    clip: float = CLIP  # a scaled number is cut off at plus or minus this


class FittedCommittee(NamedTuple):
    """A committee as it stands for the next row. Its outputs are `constant`, plus each member's, plus the archive's."""

    numbers: list[str]
    readings: Readings
    scale: Scale
    categories: dict[str, dict[float, Any]]  # by column: what each number in a snapshot stands for
    dates: list[str]
    lags: int  # if there are any, `members` is empty
    members: list[tuple[Warp, Snapshot]]
    constant: np.ndarray
    archive: FittedTarget | None
    archive_weight: float
    classes: list[Any] | None  # one for each output
    shift: float
    unit: float
    clip: float = CLIP
    sharpness: float = SHARPNESS  # the archive's output for a class is 2 × softmax(this × its narrowest margin) − 1
    estimator: None = None


def fitted_target(state: State, forecaster: Forecaster) -> FittedTarget | FittedCommittee:
    member = forecaster.member
    if isinstance(member, Committee):
        return _of_committee(state, member, forecaster)
    return _of_member(state, member, forecaster)


def _of_member(state: State, member: Member, forecaster: Forecaster) -> FittedTarget:
    records, encoding = state.records, member.encoding
    names = records.schema.names
    return FittedTarget(
        member.estimator,
        [names[at] for at in encoding.layout.numbers],
        _readings(state, encoding.layout.numbers),
        encoding.scale,
        [
            (names[at], *class_names(records, at, np.array([category])))
            for at, category in encoding.indicators.pairs.tolist()
        ],
        [names[at] for at in np.unique(encoding.layout.cycles[:, 0])],
        encoding.lags,
        class_names(records, forecaster.column, encoding.classes.pairs[:, 1]) if forecaster.has_classes else None,
        encoding.label_shift,
        encoding.label_unit,
    )


def _of_committee(state: State, committee: Committee, forecaster: Forecaster) -> FittedCommittee:
    records, settings = state.records, committee.settings
    frame, names = settings.frame, records.schema.names
    categories = {}
    for at, cells in zip(frame.category_columns.tolist(), committee.machines[0].points.categories.T, strict=False):
        found = np.unique(cells[cells >= 0])
        categories[names[at]] = dict(zip(found.tolist(), class_names(records, at, found), strict=True))
    members: list[tuple[Warp, Snapshot]] = []
    constant, on_archive = np.empty(0), 0.0
    if committee.can_predict and not settings.has_history:
        snapshots, constant, on_archive = committee.snapshots(forecaster.series)
        members = [(design.warp, snapshot) for design, snapshot in snapshots]
    return FittedCommittee(
        [names[at] for at in frame.layout.numbers],
        _readings(state, frame.layout.numbers),
        frame.scale,
        categories,
        [names[at] for at in np.unique(frame.layout.cycles[:, 0])],
        settings.lags,
        members,
        constant,
        _of_member(state, svm, forecaster) if (svm := committee.archive.svm) and on_archive else None,
        on_archive,
        class_names(records, forecaster.column, committee.classes) if forecaster.has_classes else None,
        frame.label_shift,
        frame.label_unit,
    )


def _readings(state: State, columns: np.ndarray) -> Readings:
    review = state.derived.review
    declared = [np.full(len(columns), code) for code in state.derived.declared.codes]
    return Readings(np.array([review.codes[columns], *declared]), review.low[columns], review.high[columns])
