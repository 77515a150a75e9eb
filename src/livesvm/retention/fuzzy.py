"""Zhang Guobing and Lang Rongling's filter: the KKT conditions on new rows, fuzzy clusters on old ones."""

from typing import ClassVar

import numpy as np

from livesvm._rules import NOT_NEGATIVE, POSITIVE, Rule, at_least
from livesvm.cluster.fuzzy import FuzzyCMeans
from livesvm.retention.margin import MarginFilter
from livesvm.retention.policy import Plan, View

_MOST_CLUSTERS = 4000  # clustering costs rows × clusters
_ROUNDS = 3  # with a centre for every few rows, memberships barely move after these


class FuzzyKKT(MarginFilter):
    """Admit only violators. Beyond `history` rows, drop the fuzzy clusters with one class and no support vector.

    There are `clusters` × as many clusters as support vectors. The history is clustered again once it has
    grown by the share `growth`.
    """

    rules: ClassVar[dict[str, Rule]] = {"history": at_least(1), "clusters": POSITIVE, "growth": NOT_NEGATIVE}

    def __init__(self, history: int = 500, clusters: float = 2 / 3, growth: float = 0.3) -> None:
        self.history = history
        self.clusters = clusters
        self.growth = growth

    def admit(self, view: View) -> Plan:
        return Plan(discard=view.is_new & (view.slack >= 0))

    def keep(self, view: View) -> Plan:
        if len(view) <= max(self.history, (1 + self.growth) * view.memory.get("rows_after_clustering", 0)):
            return Plan()
        count = int(np.clip(self.clusters * np.count_nonzero(view.is_support), 1, min(len(view), _MOST_CLUSTERS)))
        clusters = FuzzyCMeans(count, max_iter=_ROUNDS, random_state=0).fit(view.points(np.arange(len(view)))).labels_
        some_class = np.zeros(count, np.int64)
        some_class[clusters] = view.classes
        matters = np.zeros(count, bool)
        matters[clusters[view.is_support | (view.classes != some_class[clusters])]] = True
        kept = matters[clusters] | view.is_stand_in
        return Plan(discard=~kept, memory={"rows_after_clustering": int(np.count_nonzero(kept))})
