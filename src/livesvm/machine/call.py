"""One call that changes a model: its options, its threads, its way back, and its progress."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.machine.formulations import Formulation
from livesvm.retention import Policy


@dataclass
class Call:
    formulation: Formulation
    retention: Policy | None
    kernel: str | Callable[[Any, Any], Any]
    gamma: float | str
    coef0: float
    degree: int
    tol: float
    most_steps: float
    cache_bytes: float
    probability: bool
    verbose: bool
    workers: Workers
    undo: Undo

    def __post_init__(self) -> None:
        self._started = self._reported = monotonic()
        self.solved = self.to_solve = 0

    def report(self, gap: float) -> None:
        """With `verbose`, print a line about once a second."""
        if self.verbose and monotonic() > self._reported + 1:
            self._reported = monotonic()
            pairs = f", {self.solved} of {self.to_solve} class pairs done" if self.to_solve > 1 else ""
            self._say(f"KKT gap {gap:.3g}, aiming for {self.tol:g}{pairs}")

    def report_end(self, rows: int, gap: float) -> None:
        if self.verbose:
            self._say(f"done, holding {rows} rows at a KKT gap of {gap:.3g}")

    def _say(self, text: str) -> None:
        print(f"[livesvm {monotonic() - self._started:.1f} s] {text}", file=sys.stderr, flush=True)
