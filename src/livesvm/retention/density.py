"""Wang Caiyun et al.'s density-adaptive KKT conditions."""

from typing import ClassVar

import numpy as np

from livesvm._rules import NOT_NEGATIVE, Rule, at_least
from livesvm.retention.margin import MarginFilter
from livesvm.retention.policy import Plan, View

_SAMPLE = 64  # rows of a class whose neighbours are measured


class DensityKKT(MarginFilter):
    """Admit and keep the rows inside a margin that is widened most for the sparsest class.

    This follows Chinese patent CN113449779B, which a public listing shows as granted and active. Nothing in
    livesvm uses it unless you ask. The formulas are our own: a class's sparseness is its mean kernel distance
    to the `neighbour`-th row of the same class, and two classes share `widening` in proportion to it.
    """

    tasks = ("classification", "one-class")
    rules: ClassVar[dict[str, Rule]] = {"widening": NOT_NEGATIVE, "neighbour": at_least(1)}

    def __init__(self, widening: float = 0.3, neighbour: int = 5) -> None:
        self.widening = widening
        self.neighbour = neighbour

    def admit(self, view: View) -> Plan:
        new, slack = view.is_new, view.slack
        if not (slack[new] < 0).any():
            return Plan(discard=new)
        near = new & (slack <= self._biases(view, np.ones(len(view), bool)))
        rest = new & ~near
        if rest.any() and (view.task == "one-class" or len(np.unique(view.classes[near])) > 1):
            second_slack = view.slack_if_trained_on(near, rest)
            near[rest] = np.isfinite(second_slack) & (second_slack <= self._biases(view, near)[rest])
        return Plan(discard=new & ~near)

    def keep(self, view: View) -> Plan:
        return Plan(discard=view.slack > self._biases(view, np.ones(len(view), bool)))

    def _biases(self, view: View, among: np.ndarray) -> np.ndarray:
        """Each row's widening, from the density of its class within the mask `among`."""
        sparseness = np.full(len(view.class_totals), np.nan)
        for number in np.unique(view.classes[among]):
            rows = (among & (view.classes == number)).nonzero()[0]
            if (rank := min(self.neighbour, len(rows) - 1)) > 0:
                distances = view.kernel_distances(rows[:: 1 + len(rows) // _SAMPLE], rows)
                sparseness[number] = np.partition(distances, rank, axis=1)[:, rank].mean()
        known = sparseness > 0
        relative = np.where(known, sparseness / sparseness[known].mean(), 1.0) if known.any() else np.ones(len(known))
        return self.widening / 2 * relative[view.classes]
