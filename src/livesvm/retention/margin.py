"""Policies that discard the rows that the margin does not need."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from livesvm._rules import FLAG, NOT_NEGATIVE, Rule, at_least
from livesvm.retention.one_sided import margin_is_trustworthy, stand_ins_for_spare_rows
from livesvm.retention.policy import Plan, Policy, View


class MarginFilter(Policy):
    """Override `admit` and `keep`. Support vectors always stay, so discarding leaves the model as it is.

    A margin means little while arrivals are one-sided, as in a file sorted by class. Then every row is
    admitted, and those that are not support vectors are merged into a bounded number of stand-ins.
    """

    def admit(self, view: View) -> Plan:
        """The plan for new rows, when the margin can be trusted."""
        return Plan()

    def keep(self, view: View) -> Plan:
        """The plan for learned rows, when the margin can be trusted."""
        return Plan()

    def screen(self, view: View) -> Plan:
        return self.admit(view) if view.is_new.any() and margin_is_trustworthy(view) else Plan()

    def prune(self, view: View) -> Plan:
        if margin_is_trustworthy(view):
            plan = self.keep(view)
            spared = view.is_support | view.is_stand_in | view.is_new
            return plan if plan.discard is None else replace(plan, discard=plan.discard & ~spared)
        return stand_ins_for_spare_rows(view)


class SupportVectors(MarginFilter):
    """Learn each whole batch, and keep only the support vectors (Syed, Liu and Sung, 1999)."""

    def keep(self, view: View) -> Plan:
        return Plan(discard=~view.is_support)


class Reserve(MarginFilter):
    """Keep each class's support vectors, and its rows nearest the margin: `share` times as many, or `at_least`."""

    rules: ClassVar[dict[str, Rule]] = {"share": NOT_NEGATIVE, "at_least": at_least(0)}

    def __init__(self, share: float = 0.45, at_least: int = 30) -> None:
        self.share = share
        self.at_least = at_least

    def keep(self, view: View) -> Plan:
        discard = np.zeros(len(view), bool)
        for number in np.unique(view.classes):
            others = (~view.is_support & (view.classes == number)).nonzero()[0]
            count = max(self.at_least, int(self.share * (np.count_nonzero(view.classes == number) - len(others))))
            if len(others) > count:
                discard[others[np.argpartition(view.slack[others], count)[count:]]] = True
        return Plan(discard=discard)


class KKTFilter(MarginFilter):
    """Admit only the rows that violate the KKT conditions, and keep all that were admitted.

    With `error_driven` (after Zhang Canlin et al., 2014), violators wait until one is misclassified.
    """

    rules: ClassVar[dict[str, Rule]] = {"error_driven": FLAG}

    def __init__(self, error_driven: bool = False) -> None:
        self.error_driven = error_driven

    def check(self, task: str) -> None:
        super().check(task)
        if self.error_driven and task == "regression":
            raise ValueError(f"{self!r} does not work for regression, which has no misclassified rows.")

    def admit(self, view: View) -> Plan:
        # In one-class learning, a violator is already on the wrong side.
        is_due = not self.error_driven or view.task == "one-class" or (view.slack[view.is_new] < -1).any()
        return Plan(discard=view.is_new & (view.slack >= 0), wait=None if is_due else view.is_new)


class Hypersphere(MarginFilter):
    """Keep the support vectors, and each class's rows nearest the surface of its enclosing sphere in kernel space.

    After Guo Xuesong et al., 2007. The shell holds `share` times as many rows as the class has support vectors.
    """

    tasks = ("classification", "one-class")
    rules: ClassVar[dict[str, Rule]] = {"share": NOT_NEGATIVE}

    def __init__(self, share: float = 0.5) -> None:
        self.share = share

    def keep(self, view: View) -> Plan:
        discard = np.zeros(len(view), bool)
        for number in np.unique(view.classes):
            rows = (view.classes == number).nonzero()[0]
            others = ~view.is_support[rows]
            if (excess := np.count_nonzero(others) - int(self.share * np.count_nonzero(~others))) > 0:
                discard[rows[others][np.argsort(view.distances_to_centre(rows)[others])[:excess]]] = True
        return Plan(discard=discard)
