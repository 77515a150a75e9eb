"""One target's method and settings, and the estimator that they describe."""

from typing import Any, NamedTuple

from livesvm import retention
from livesvm.estimators.clustered import ClusteredSVR
from livesvm.estimators.svc import IncrementalSVC
from livesvm.estimators.svr import IncrementalSVR

DEFAULT_SIZES = {"window": 1000, "decay": 200, "budget": 1000}


class Settings(NamedTuple):
    """C, gamma and epsilon are for standardised features and labels."""

    method: str = "exact"
    size: int | None = None  # a window's or budget's rows, or a half-life
    kernel: str = "rbf"
    C: float = 10.0
    gamma: float = 1.0
    epsilon: float = 0.1
    lags: int = 0

    def estimator(self, is_classification: bool) -> Any:
        shared: dict[str, Any] = {
            "kernel": self.kernel,
            "C": self.C,
            "gamma": self.gamma,
            "coef0": float(self.kernel == "poly"),
        }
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
        size = self.size or DEFAULT_SIZES.get(self.method, 0)
        return {
            "exact": None,
            "window": retention.Window(size),
            "decay": retention.Decay(size),
            "budget": retention.Budget(size),
            "reserve": retention.Reserve(),
            "support-vectors": retention.SupportVectors(),
            "kkt": retention.KKTFilter(),
            "error-driven": retention.KKTFilter(error_driven=True),
            "fuzzy-kkt": retention.FuzzyKKT(),
            "density-kkt": retention.DensityKKT(),
            "hypersphere": retention.Hypersphere(),
        }[self.method]
