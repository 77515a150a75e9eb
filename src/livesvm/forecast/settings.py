"""One target's method and settings, and the estimator that they describe."""

from typing import Any, NamedTuple

from livesvm import retention
from livesvm.estimators.clustered import ClusteredSVR
from livesvm.estimators.svc import IncrementalSVC
from livesvm.estimators.svr import IncrementalSVR
from livesvm.retention.age import HALF_LIVES_KEPT

DEFAULT_SIZES = {"window": 1000, "decay": 200, "budget": 1000}
_MOST_ROWS, _AT_WIDTH = 50_000, 50  # wider rows get fewer
EXACT_METHODS = ("exact", "window", "decay")  # their models do not depend on how the rows came
# By the fewest rows: two solutions within this of the optimum agree to a thousandth of the target's deviation.
# Few rows pin a function down less, and cost little.
_TOLERANCES = ((8192, 5e-4), (2048, 3e-4), (256, 1e-4), (0, 1e-5))


class Settings(NamedTuple):
    """C, gamma and epsilon are for standardised features and labels."""

    method: str = "exact"
    size: int | None = None  # a window's or budget's rows, or a half-life
    kernel: str = "rbf"
    C: float = 10.0
    gamma: float = 1.0
    epsilon: float = 0.1
    lags: int = 0
    scales: tuple[float, ...] = ()  # for a committee's archive: a factor on each standardised number

    @property
    def is_exact(self) -> bool:
        return self.method in EXACT_METHODS

    @property
    def reach(self) -> int | None:
        """How many of the newest rows are learned, if not all."""
        if self.method == "decay":
            return HALF_LIVES_KEPT * (self.size or 0) + 1
        return self.size if self.method == "window" else None

    def plain(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "size": self.size,
            "kernel": self.kernel,
            "C": self.C,
            "gamma": self.gamma,
            "epsilon": self.epsilon,
            "lags": self.lags,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Settings":
        return cls(*(plain[name] for name in ("method", "size", "kernel", "C", "gamma", "epsilon", "lags")))

    def estimator(self, is_classification: bool, **solver_options: Any) -> Any:
        shared: dict[str, Any] = {
            "kernel": self.kernel,
            "C": self.C,
            "gamma": self.gamma,
            "coef0": float(self.kernel == "poly"),
        }
        shared |= solver_options
        if self.method == "clustered":
            if is_classification:
                raise ValueError("The clustered method is for regression only.")
            return ClusteredSVR(**shared, epsilon=self.epsilon, half_life=self.size)
        if is_classification:
            return IncrementalSVC(**shared, retention=self._policy())
        return IncrementalSVR(**shared, retention=self._policy(), epsilon=self.epsilon)

    def describe(self, is_classification: bool) -> str:
        parts = [f"{self.method} {self.size}" if self.size else self.method, f"{self.kernel} kernel", f"C {self.C:.3g}"]
        if self.kernel != "linear":
            parts.append(f"gamma {self.gamma:.3g}")
        if not is_classification:
            parts.append(f"epsilon {self.epsilon:.3g}")
        if self.lags:
            parts.append(f"{self.lags} lag{'s' * (self.lags > 1)}")
        return ", ".join(parts)

    def _policy(self) -> retention.Policy | None:
        """A member picks and weighs the rows of a window or a decay itself, by their place in the series."""
        return {
            "budget": retention.Budget(self.size or 1),
            "reserve": retention.Reserve(),
            "support-vectors": retention.SupportVectors(),
            "kkt": retention.KKTFilter(),
            "error-driven": retention.KKTFilter(error_driven=True),
            "fuzzy-kkt": retention.FuzzyKKT(),
            "density-kkt": retention.DensityKKT(),
            "hypersphere": retention.Hypersphere(),
        }.get(self.method)


def most_rows(width: int) -> int:
    """That the automatic method gives to an SVM."""
    return int(_MOST_ROWS * min(_AT_WIDTH / max(width, 1), 1) ** 0.5)


def tolerance(rows: int) -> float:
    """For the exact methods."""
    return next(tol for fewest, tol in _TOLERANCES if rows >= fewest)


class Options(NamedTuple):
    """What the user has said about how to learn."""

    fixed: dict[str, Any]  # the settings that are not to be searched
    ordered: bool
    delay: int
    batch: int
    level: float
    work: float  # for each target's search, in seconds of a typical core
    exportable: bool

    @property
    def is_committee(self) -> bool:
        """Any other fixed setting describes one SVM."""
        return not self.exportable and self.fixed in ({}, {"lags": 0})
