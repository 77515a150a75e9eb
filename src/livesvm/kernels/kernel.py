"""A kernel with its settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import log10, sqrt
from typing import Any

from livesvm.kernels.functions import Form
from livesvm.kernels.kinds import KINDS, POLY, Kind

OVERFLOW = "Kernel values overflow. Scale the features, or lower gamma or degree."
PRECOMPUTED = "precomputed"
CALLABLE = "callable"
_MOST_DIGITS = 200  # of an entry, so that sums of products of them stay finite


@dataclass(frozen=True)
class Kernel:
    name: str  # one of `KINDS`, `PRECOMPUTED` or `CALLABLE`
    gamma: float
    coef0: float
    degree: int
    zero_sum: bool  # coefficients always sum to zero, so linear rows may be measured from any point
    function: Callable[[Any, Any], Any] | None = None  # for `CALLABLE`

    def state(self) -> dict[str, Any]:
        state = {
            "name": self.name,
            "gamma": self.gamma,
            "coef0": self.coef0,
            "degree": self.degree,
            "zero_sum": self.zero_sum,
        }
        return state if self.function is None else state | {"function": self.function}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Kernel":
        return cls(
            name=state["name"],
            gamma=float(state["gamma"]),
            coef0=float(state["coef0"]),
            degree=state["degree"],
            zero_sum=state["zero_sum"],
            function=state.get("function"),
        )

    def is_same_but_for_gamma(self, other: "Kernel") -> bool:
        mine = self.name, self.coef0, self.degree, self.function
        return mine == (other.name, other.coef0, other.degree, other.function)

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @cached_property
    def form(self) -> Form:
        kind = self.kind
        scale = sqrt(kind.scale_per_gamma * self.gamma) if kind.scale_per_gamma else 1.0
        return Form(kind.number, scale, self.coef0, self.degree, kind.is_radial, False)

    def magnitude(self, largest_norm: float) -> float:
        """How many units of rounding an entry may be off by, among rows with at most this squared norm."""
        form = self.form
        base = largest_norm * form.scale**2
        power = 0.5 if form.is_radial else 1.0
        if form.kind == POLY:
            base += abs(self.coef0)
            power = self.degree
        if base > 1 and power * log10(base) > _MOST_DIGITS:
            raise ValueError(OVERFLOW)
        return 1 + max(power, 1) * base**power
