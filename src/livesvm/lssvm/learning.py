"""Learns a kernel's settings by L-BFGS on their logarithms, under a normal prior about where they start."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from livesvm.lssvm.kernel import Composite, Terms
from livesvm.lssvm.loss import Block, loss_and_gradient, room_for

# Precisions of the prior.
_SCALE_PRECISION = 0.5
_TERM_PRECISION = 0.1
_LOWEST, _HIGHEST = -11.0, 7.0  # changes in a logarithm
_LOSS_UNIT = 20.0  # L-BFGS-B's first step is the gradient itself, which would otherwise go to the bounds
_MEMORY = 20
_DIGITS = 2.0**10  # what is learned is rounded, so that it does not show the digits of any row


class Lesson(NamedTuple):
    start: Composite  # a setting that is zero stays so
    blocks: list[Block]
    steps: int
    squared_share: float
    linear_precision: float  # of each number's own part in the linear term
    is_offset_fixed: np.ndarray  # for each column of categories


def learn(lesson: Lesson) -> Composite:
    if lesson.steps == 0 or not lesson.blocks:
        return lesson.start
    changes = _Changes(lesson)
    room = room_for(max(len(block.points) for block in lesson.blocks))
    # Errors overlap when results come late, so they tell less than their number suggests.
    weights = [np.mean(np.arange(1, len(each.known) + 1) - each.known) ** -0.5 for each in lesson.blocks]

    def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
        kernel = changes.applied(change)
        loss, gradient = changes.precisions @ change**2 / 2, changes.precisions * change
        for block, weight in zip(lesson.blocks, weights, strict=True):
            block_loss, by_setting = loss_and_gradient(kernel, block, lesson.squared_share, room)
            loss += weight * block_loss
            gradient += weight * changes.gradient(by_setting)
        return loss / _LOSS_UNIT, gradient / _LOSS_UNIT

    options = {"maxfun": lesson.steps, "maxiter": lesson.steps, "maxcor": _MEMORY}
    origin = np.zeros(len(changes.precisions))
    found = minimize(objective, origin, jac=True, method="L-BFGS-B", bounds=changes.bounds, options=options)
    return changes.applied(np.round(found.x * _DIGITS) / _DIGITS)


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
        self.precisions[self._scales] = _SCALE_PRECISION
        self.precisions[self._linear] = lesson.linear_precision
        self.precisions[2 * numbers : 2 * numbers + categories] = _SCALE_PRECISION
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
