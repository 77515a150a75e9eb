"""Learns a kernel's settings by L-BFGS on their logarithms, under a prior about where they start."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from livesvm.lssvm.kernel import Composite, Terms
from livesvm.lssvm.loss import Block, loss_and_gradient, room_for

_TERM_PRECISION = 0.1  # of the prior on all but the scales and the linear weights
_LOWEST, _HIGHEST = -11.0, 7.0  # changes in a logarithm
_LOSS_UNIT = 20.0  # L-BFGS-B's first step is the gradient itself, which would otherwise go to the bounds
# The loss is far steeper in some settings than in one input's scale. L-BFGS needs many fewer steps if told so.
_TERM_UNIT = 0.5
_SHARED_UNIT = 0.2  # for the noise and the change that all the scales share
_OVERLAP = 0.7  # a power of the gap: errors overlap when results come late, so each tells less
_MEMORY = 20
_DIGITS = 2.0**10  # what is learned is rounded, so that it does not show the digits of any row


class Prior(NamedTuple):
    """Student's t on each change. Few degrees of freedom let a few inputs stand out while the others stay alike."""

    scale_precision: float = 0.5
    linear_precision: float = 2.0  # of a number's linear weight, apart from what goes with its scale
    freedom: float = 1000.0


class Lesson(NamedTuple):
    start: Composite  # a setting that is zero stays so
    prior: Prior
    is_offset_fixed: np.ndarray  # for each column of categories
    blocks: list[Block]
    squared_share: float
    steps: int


def learn(lesson: Lesson) -> Composite:
    if lesson.steps == 0 or not lesson.blocks:
        return lesson.start
    changes = _Changes(lesson)
    freedom = lesson.prior.freedom
    room = room_for(max(len(block.points) for block in lesson.blocks))
    weights = [np.mean(np.arange(1, len(each.known) + 1) - each.known) ** -_OVERLAP for each in lesson.blocks]

    def objective(units: np.ndarray) -> tuple[float, np.ndarray]:
        change = changes.unit * units
        kernel = changes.applied(change)
        surprise = 1 + changes.precisions * change**2 / freedom
        loss, gradient = freedom / 2 * np.log(surprise).sum(), changes.precisions * change / surprise
        for block, weight in zip(lesson.blocks, weights, strict=True):
            block_loss, by_setting = loss_and_gradient(kernel, block, lesson.squared_share, room)
            loss += weight * block_loss
            gradient += weight * changes.gradient(by_setting)
        return loss / _LOSS_UNIT, changes.unit * gradient / _LOSS_UNIT

    options = {"maxfun": lesson.steps, "maxiter": lesson.steps, "maxcor": _MEMORY}
    origin = np.zeros(len(changes.precisions))
    found = minimize(
        objective, origin, jac=True, method="L-BFGS-B", bounds=changes.bounds / changes.unit[:, None], options=options
    )
    return changes.applied(np.round(changes.unit * found.x * _DIGITS) / _DIGITS)


def flattened(kernel: Composite) -> np.ndarray:
    return np.hstack(kernel)


def unflattened(flat: np.ndarray, numbers: int, categories: int) -> Composite:
    *arrays, terms, (noise,) = np.split(flat, np.cumsum([numbers, numbers, categories, categories, len(Terms._fields)]))
    scales, linear, category_scales, category_offsets = arrays
    return Composite(scales, linear, category_scales, category_offsets, Terms(*terms.tolist()), float(noise))


class _Changes:
    """One for each setting, and two more that all the scales and all the linear weights share.

    A number's linear weight also moves with the square of its scale: an input that matters, matters to both.
    """

    def __init__(self, lesson: Lesson) -> None:
        start = lesson.start
        self._start = flattened(start)
        self._shape = numbers, categories = len(start.scales), len(start.category_scales)
        self._scales = slice(0, numbers)
        self._linear = slice(numbers, 2 * numbers)
        self._is_curved = start.scales > 0
        self.precisions = np.full(len(self._start) + 2, _TERM_PRECISION)
        self.precisions[self._scales] = lesson.prior.scale_precision
        self.precisions[self._linear] = lesson.prior.linear_precision
        self.precisions[2 * numbers : 2 * numbers + categories] = lesson.prior.scale_precision
        self.unit = np.ones(len(self.precisions))
        self.unit[2 * numbers + 2 * categories :] = _TERM_UNIT
        self.unit[-3:-1] = _SHARED_UNIT
        self.unit[self._linear] = lesson.prior.linear_precision**-0.5
        self.bounds = np.tile([_LOWEST, _HIGHEST], (len(self.precisions), 1))
        self.bounds[2 * numbers + categories + lesson.is_offset_fixed.nonzero()[0]] = 0.0

    def applied(self, change: np.ndarray) -> Composite:
        logs = change[:-2].copy()
        logs[self._linear] += 2 * self._is_curved * change[self._scales] + change[-1]
        logs[self._scales] += change[-2]
        return unflattened(self._start * np.exp(logs), *self._shape)

    def gradient(self, by_setting: Composite) -> np.ndarray:
        gradient = np.append(flattened(by_setting), [by_setting.scales.sum(), by_setting.linear.sum()])
        gradient[self._scales] += 2 * self._is_curved * by_setting.linear
        return gradient
