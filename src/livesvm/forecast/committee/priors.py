"""Where a member's kernel starts from, for standardised inputs and targets."""

import numpy as np

from livesvm.forecast.committee.design import Frame, Inputs
from livesvm.forecast.committee.recipes import Recipe
from livesvm.forecast.settings import Settings
from livesvm.lssvm.kernel import Composite, Terms

_SERIES = Terms(
    lasting=0.5,
    fading=0.1,
    fading_time=200.0,
    offset=0.1,
    group_offset=0.03,
    offset_time=20.0,
    trend=0.03,
    trend_time=5.0,
)
_DRIFTING_TABLE = _SERIES._replace(offset_time=200.0, trend=0.0)
_TABLE = _SERIES._replace(fading=0.0, offset=0.0, group_offset=0.0, trend=0.0)
_SCALES = 0.87  # the root of the sum of their squares
_LINEAR = 0.07  # the sum of the weights
_NOISE = 0.1
_CATEGORY_OFFSET = 0.1
_UNKNOWN_OFFSET = 1.0  # a new grade's results may be as far off as any two results are
_ROWS_A_GRADE = 20  # where categories have this many rows each, so wide a prior costs nothing
_CHANGE_SCALE = 0.5

_SVM_C = (0.3, 10.0)  # more would leave too many support vectors free for a long history
_SVM_LEAST_EPSILON = 0.05
_SVM_LEAST_CATEGORY_SCALE = 0.3  # of the largest scale, lest the numbers be stretched to where they are clipped


def start(
    recipe: Recipe, numbers: int, inputs: Inputs, frame: Frame, has_time: bool, is_series: bool
) -> tuple[Composite, np.ndarray]:
    """Also says, for each column of categories, whether its offset is to stay as it is."""
    columns = inputs.categories.T
    scale = _SCALES / np.sqrt(max(numbers + len(columns), 1))
    category_scales = np.full(len(columns), np.sqrt(2) * scale)
    is_fixed = np.array([len(cells) >= _ROWS_A_GRADE * len(np.unique(cells)) for cells in columns], bool)
    if frame.changes:
        category_scales[-1] = _CHANGE_SCALE
        is_fixed[-1] = True
    terms = _SERIES if is_series and has_time else _DRIFTING_TABLE if has_time else _TABLE
    if frame.group is None:
        terms = terms._replace(group_offset=0.0)
    if not recipe.is_curved:
        terms = terms._replace(lasting=0.0, fading=0.0)
    kernel = Composite(
        np.full(numbers, scale * recipe.is_curved),
        np.full(numbers, _LINEAR / max(numbers, 1)),
        category_scales * recipe.is_curved,
        np.where(is_fixed, _UNKNOWN_OFFSET, _CATEGORY_OFFSET),
        terms,
        _NOISE,
    )
    return kernel, is_fixed


def as_svm(kernel: Composite, has_classes: bool) -> Settings:
    """An SVM with about the same curved part. Its indicators are √2 apart, so gamma sets the categories' scale."""
    # What the linear term would add, the curved one must: a slope's variance is lasting × scale².
    scales = np.sqrt(kernel.scales**2 + kernel.linear / (kernel.terms.lasting + kernel.linear.sum()))
    unit = max(
        kernel.category_scales.max(initial=0.0) / np.sqrt(2), _SVM_LEAST_CATEGORY_SCALE * scales.max(initial=0.0)
    )
    unit = unit or 1.0
    deviation = np.sqrt(kernel.noise)
    C = np.clip(1.4 * (kernel.terms.lasting + kernel.linear.sum()) / deviation, *_SVM_C)
    if has_classes:
        C = _SVM_C[1]
    epsilon = max(0.5 * deviation, _SVM_LEAST_EPSILON)
    return Settings(
        "exact", None, "matern", float(C), float(unit**2 / 6), float(epsilon), 0, tuple((scales / unit).tolist())
    )
