"""A settled machine's coefficients in LIBSVM's layout, and its decision values."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from operator import is_
from typing import Any

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.precision import DOUBLE, SINGLE
from livesvm.kernels.rows import all_finite
from livesvm.machine.machine import LEAN, JointExpansion, Machine

_CHUNK = 2**22  # numbers held at once while predicting


class Solution:
    """Valid until the machine next changes. Each part is worked out when it is first needed."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._problems = list(machine.problems.values())

    @cached_property
    def margins(self) -> np.ndarray | float:
        """What each problem's coefficients are divided by to give decision values."""
        if self._problems and self._problems[0].constraints.has_margin:
            return np.array([problem.margin for problem in self._problems])
        return 1.0

    @cached_property
    def intercepts(self) -> np.ndarray:
        if self._machine.kernel.zero_sum:
            return np.array([problem.intercept for problem in self._problems]) / self.margins
        return np.array([max(problem.intercept, problem.top + LEAN * self._machine.tol) for problem in self._problems])

    @cached_property
    def groups(self) -> list[Group]:
        """Each class's support vectors, oldest first, with a row of coefficients for each other class."""
        machine, count = self._machine, len(self._machine.classes)
        if not self._problems:
            return [Group(np.empty(0, np.int64), np.empty((0, 0)), np.empty(0, np.int64))] * count
        slots, betas = zip(*(problem.support() for problem in self._problems), strict=True)
        problem_of = np.repeat(np.arange(len(slots)), [len(each) for each in slots])
        every_slot = np.concatenate(slots)

        place_of = np.zeros(len(machine.ledger.labels), np.int64)
        place_of[machine.classes] = np.arange(count)
        is_support = np.zeros(machine.store.size, bool)
        is_support[every_slot] = True
        support = is_support.nonzero()[0]
        support = support[np.argsort(machine.store.label[support], kind="stable")]
        column_of = np.empty(machine.store.size, np.int64)
        column_of[support] = np.arange(len(support))

        pairs = place_of[np.array(list(machine.problems))]
        own = place_of[machine.store.label[every_slot]]
        other = pairs.sum(axis=1)[problem_of] - own
        coefs = np.zeros((max(count - 1, 1), len(support)))
        coefs[other - (other > own), column_of[every_slot]] = np.concatenate(betas)
        ends = np.cumsum([0, *np.bincount(place_of[machine.store.label[support]], minlength=count)])
        return [
            Group(support[start:stop], coefs[:, start:stop], (pairs == place).any(axis=1).nonzero()[0])
            for place, (start, stop) in enumerate(pairwise(ends))
        ]

    @cached_property
    def support(self) -> np.ndarray:
        return np.concatenate([group.slots for group in self.groups])

    @cached_property
    def coefs(self) -> list[np.ndarray]:
        """Each group's, in the units of decision values."""
        margins = np.broadcast_to(self.margins, len(self._problems))
        return [group.coefs / margins[group.outputs, None] for group in self.groups]

    @cached_property
    def expansion(self) -> Expansion:
        """Not yet divided by `margins`."""
        machine = self._machine
        context = machine.context(Workers(1))
        if len(self._problems) == 1:
            return self._problems[0].expansion(context)
        supports = [problem.support() for problem in self._problems]
        joint = machine.joint_expansion
        if joint is None or len(joint.supports) != len(supports) or not all(map(is_, joint.supports, supports)):
            is_single = all(problem.sum_precision(context) is SINGLE for problem in self._problems)
            groups, precision = self.groups, SINGLE if is_single else DOUBLE
        elif joint.gamma != context.matrix.gamma:
            groups, precision = joint.groups, joint.precision
        else:
            return joint.expansion
        expansion = context.matrix.expansion(groups, len(supports), precision)
        machine.joint_expansion = JointExpansion(supports, groups, precision, context.matrix.gamma, expansion)
        return expansion

    def decisions(self, X: Any, workers: Workers) -> Iterator[np.ndarray]:
        """Each problem's decision values, a chunk of rows at a time."""
        features, count = self._machine.store.features, X.shape[0]
        step = max(1, _CHUNK // (1 + len(self._problems) + features.numbers_a_query))
        for start in range(0, count, step):
            chunk = X if count <= step else X[start : start + step]
            if not self._problems:
                yield np.empty((chunk.shape[0], 0))
                continue
            values = self.expansion.at(
                features.queries(chunk, self._machine.kernel), np.arange(chunk.shape[0]), workers
            )
            if isinstance(self.margins, np.ndarray):
                values /= self.margins
            values += self.intercepts
            if not all_finite(values.reshape(-1)):
                raise ValueError("Kernel values overflow on these rows. They are far larger than the training rows.")
            yield values
