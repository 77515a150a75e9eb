"""What a set of rows adds up to: all that gamma="scale", class_weight="balanced" and ν need to know."""

from typing import Any, NamedTuple

import numpy as np

from livesvm._jit import jit_sums
from livesvm.store.store import Store


class Totals(NamedTuple):
    by_class: np.ndarray  # weight
    weight: float
    mean: float  # of all the entries of X, weighted by row
    spread: float  # weight × their variance
    largest_norm: float

    @classmethod
    def of(cls, store: Store, slots: np.ndarray, n_classes: int) -> "Totals":
        by_class = np.zeros(n_classes)
        sums = _add_up(slots, store.label, store.weight, store.mean, store.variance, store.norm, by_class)
        return cls(by_class, *sums)

    @property
    def variance(self) -> float:
        variance = self.spread / self.weight if self.weight else 0.0
        return variance if variance > (1e-14 * self.mean) ** 2 else 0.0

    def scale_gamma(self, width: int) -> float:
        return 1 / (width * self.variance) if self.variance > 1e-290 else 1.0

    def plus(self, other: "Totals") -> "Totals":
        """Totals are never subtracted: one huge row would leave only its rounding error behind."""
        if not other.weight:
            return self
        weight, shift = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        return Totals(
            self.by_class + other.by_class,
            weight,
            self.mean + shift * share,
            self.spread + other.spread + shift * shift * self.weight * share,
            max(self.largest_norm, other.largest_norm),
        )

    def state(self) -> dict[str, Any]:
        return {
            "by_class": self.by_class,
            "weight": self.weight,
            "mean": self.mean,
            "spread": self.spread,
            "largest_norm": self.largest_norm,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Totals":
        return cls(
            by_class=state["by_class"],
            weight=state["weight"],
            mean=state["mean"],
            spread=state["spread"],
            largest_norm=state["largest_norm"],
        )


class Ledger(NamedTuple):
    """The classes, and the totals of the rows that a model stands for: those it holds, and those a filter discarded."""

    labels: np.ndarray  # sorted; a row's class number is a position here
    held: Totals
    discarded: Totals
    latest: np.ndarray  # by class: how many rows had arrived when one of that class last did

    @classmethod
    def empty(cls, labels: np.ndarray) -> "Ledger":
        nothing = Totals(np.zeros(len(labels)), 0.0, 0.0, 0.0, 0.0)
        return cls(labels, nothing, nothing, np.zeros(len(labels)))

    @property
    def totals(self) -> Totals:
        return self.held.plus(self.discarded)

    def relabelled(self, labels: np.ndarray) -> "Ledger":
        held, discarded = (
            each._replace(by_class=self.carry(each.by_class, labels)) for each in (self.held, self.discarded)
        )
        return Ledger(labels, held, discarded, self.carry(self.latest, labels))

    def carry(self, by_class: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Values by class number, under another list of labels. New classes get zero."""
        values = np.zeros(len(labels))
        values[np.isin(labels, self.labels)] = by_class[np.isin(self.labels, labels)]
        return values

    def state(self) -> dict[str, Any]:
        return {
            "labels": self.labels,
            "held": self.held.state(),
            "discarded": self.discarded.state(),
            "latest": self.latest,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Ledger":
        return cls(
            labels=np.array(state["labels"]),
            held=Totals.from_state(state["held"]),
            discarded=Totals.from_state(state["discarded"]),
            latest=state["latest"],
        )


@jit_sums
def _add_up(
    slots: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    norms: np.ndarray,
    by_class: np.ndarray,
) -> tuple[float, float, float, float]:
    weight = moment = spread = largest = 0.0
    for slot in slots:
        row = np.uintp(slot)
        by_class[np.uintp(labels[row])] += weights[row]
        weight += weights[row]
        moment += weights[row] * means[row]
        if norms[row] > largest and weights[row] > 0:
            largest = norms[row]
    mean = moment / weight if weight > 0 else 0.0
    for slot in slots:
        row = np.uintp(slot)
        spread += weights[row] * (variances[row] + (means[row] - mean) ** 2)
    return weight, mean, spread, largest
