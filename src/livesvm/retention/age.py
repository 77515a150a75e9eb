"""Policies for drift: old rows leave, or fade."""

from typing import ClassVar

import numpy as np

from livesvm._rules import POSITIVE, Rule, at_least
from livesvm.retention.policy import Plan, Policy, View

HALF_LIVES_KEPT = 10  # by then a row has under a thousandth of its weight


class Window(Policy):
    """Keep the newest `n` rows. The model equals a fresh fit on them.

    >>> from livesvm import IncrementalSVR
    >>> IncrementalSVR(retention=Window(2)).fit([[0], [1], [2]], [5, 6, 7]).ids_
    array([1, 2])
    """

    rules: ClassVar[dict[str, Rule]] = {"n": at_least(1)}

    def __init__(self, n: int) -> None:
        self.n = n

    def screen(self, view: View) -> Plan:
        expire = np.zeros(len(view), bool)
        expire[: -self.n] = True
        return Plan(expire=expire)


class Decay(Policy):
    """Halve a row's weight for every `half_life` rows that arrive after it, and drop it after ten halvings.

    >>> from livesvm import IncrementalSVR
    >>> IncrementalSVR(retention=Decay(1)).fit([[0], [1], [2]], [5, 6, 7]).weights_
    array([0.25, 0.5 , 1.  ])
    """

    rules: ClassVar[dict[str, Rule]] = {"half_life": POSITIVE}

    def __init__(self, half_life: float) -> None:
        self.half_life = half_life

    def screen(self, view: View) -> Plan:
        halvings = view.ages / self.half_life
        return Plan(expire=halvings > HALF_LIVES_KEPT, factors=np.exp2(-halvings))
