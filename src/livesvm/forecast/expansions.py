"""A regression member as sums of kernel columns, with the input that each feature comes from."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from livesvm.features.layout import NO_COLUMN, Series
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.committee.design import CommitteeSettings, Design
from livesvm.forecast.member import Member
from livesvm.forecast.queries import Queries
from livesvm.lssvm.kernel import Points, Snapshot

_MATERN_GAMMA = 1 / 6  # at which r is the distance itself


class Expansion(NamedTuple):
    """Σ coefs × K(scales ∘ x, sources) + slopes·x, in the target's units and but for a constant."""

    features: Callable[[Queries], Any]  # x; sparse if `sources` is
    owners: np.ndarray  # for each feature, its column or `NO_COLUMN`
    numbers: int  # how many features come before the indicators
    kernel: tuple[str, float, float, int]  # name, gamma, coef0 and degree
    scales: np.ndarray
    sources: Any
    coefs: np.ndarray
    slopes: np.ndarray


def expansions_of(member: Member | Committee, series: Series) -> list[Expansion] | None:
    """As the member stands for the row that continues the series. None if it is no such sum."""
    if member.has_classes or member.settings.method == "clustered":
        return None
    if isinstance(member, Member):
        return [_of_svm(member, 1.0)]
    snapshots, _, on_archive = member.snapshots(series)
    parts = [_of_snapshot(member.settings, design, snapshot) for design, snapshot in snapshots]
    return parts + ([_of_svm(member.archive.svm, on_archive)] if member.archive.svm and on_archive else [])


def _of_svm(member: Member, weight: float) -> Expansion:
    encoding, estimator = member.encoding, member.estimator
    kernel = estimator.kernel_
    owners = np.append(encoding.layout.lagged_owners(encoding.lags), encoding.indicators.pairs[:, 0])
    owners = np.append(owners, [NO_COLUMN] * (encoding.width - len(owners))).astype(np.int64)
    coefs = weight * encoding.label_unit * (np.ones(1) @ estimator.dual_coef_)
    form = kernel.name, kernel.gamma, kernel.coef0, kernel.degree
    ones = np.ones(len(owners))
    return Expansion(
        member.features, owners, len(encoding.scale.shift), form, ones, estimator.support_vectors_, coefs, 0 * ones
    )


def _of_snapshot(settings: CommitteeSettings, design: Design, snapshot: Snapshot) -> Expansion:
    """A category becomes indicators, with one more for those that no source has. `apart` is the last feature."""
    frame = settings.frame
    categories = [np.unique(cells) for cells in snapshot.sources.categories.T]
    sizes = np.array([len(each) + 1 for each in categories], np.int64)
    owners = np.hstack((design.owners(frame.layout), frame.category_columns.repeat(sizes), NO_COLUMN))
    scales = np.hstack((snapshot.scales, snapshot.category_scales.repeat(sizes) / np.sqrt(2), 1.0))
    sources = _flat(snapshot.sources, categories)
    sources[:, -1] = np.sqrt(snapshot.apart)
    pairs = zip(snapshot.sources.categories.T, categories, snapshot.offsets, strict=True)
    offsets = [np.bincount(found.searchsorted(cells), each[:, 0], len(found) + 1) for cells, found, each in pairs]
    slopes = frame.label_unit * np.hstack((snapshot.linear[:, 0], *offsets, 0.0))
    features = partial(_features, settings, design, categories)
    kernel = "matern", _MATERN_GAMMA, 0.0, 1
    return Expansion(
        features,
        owners,
        len(snapshot.scales),
        kernel,
        scales,
        scales * sources,
        frame.label_unit * snapshot.curved[:, 0],
        slopes,
    )


def _features(settings: CommitteeSettings, design: Design, categories: list[np.ndarray], queries: Queries) -> Any:
    inputs = settings.frame.inputs(queries.series, queries.rows, design.reach, queries.positions)
    return _flat(design.points(inputs, settings.frame), categories)


def _flat(points: Points, categories: list[np.ndarray]) -> np.ndarray:
    parts = [points.numbers]
    for cells, found in zip(points.categories.T, categories, strict=False):
        indicators = cells[:, None] == found
        parts += [indicators, ~indicators.any(axis=1, keepdims=True)]
    return np.hstack((*parts, np.zeros((len(points), 1))))
