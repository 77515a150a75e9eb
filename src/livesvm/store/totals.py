"""What a set of rows adds up to: all that gamma="scale", class_weight="balanced" and ν need to know."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit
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
        return cls(
            by_class,
            *_add_up(slots, store.label, store.weight, store.mean, store.variance, store.norm, by_class),
        )

    @property
    def variance(self) -> float:
        variance = self.spread / self.weight if self.weight else 0.0
        return variance if variance > (1e-14 * self.mean) ** 2 else 0.0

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


@jit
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
        by_class[labels[slot]] += weights[slot]
        weight += weights[slot]
        moment += weights[slot] * means[slot]
        largest = max(largest, norms[slot] if weights[slot] > 0 else 0.0)
    mean = moment / weight if weight > 0 else 0.0
    for slot in slots:
        spread += weights[slot] * (variances[slot] + (means[slot] - mean) ** 2)
    return weight, mean, spread, largest
