"""The shapes of data that the solver is timed on. Rows are shuffled and standardised; sparse ones are as given."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks.datasets import halved, read, shuffled, standardised


class Case(NamedTuple):
    data: str
    task: str = "classification"
    group: str = "narrow"
    C: float = 1
    kernel: str = "rbf"
    halve: bool = False
    rows: int | None = None
    set_aside: bool = False  # never used while tuning
    via: str = "Python"
    gamma: float | str = "auto"

    @property
    def name(self) -> str:
        notes = [self.data, "halved" * self.halve, "one-class" * (self.task == "one-class")]
        notes += [
            self.kernel * (self.kernel != "rbf"),
            f"C={self.C:g}" * (self.C != 1),
            f"{self.rows}" * bool(self.rows),
        ]
        return " ".join(filter(None, notes)) + f", {self.via}" * (self.via != "Python")

    @property
    def settings(self) -> dict[str, Any]:
        own = {"nu": 0.1} if self.task == "one-class" else {"C": self.C}
        return own | {"kernel": self.kernel, "gamma": self.gamma}

    def load(self) -> tuple[Any, np.ndarray]:
        if self.data == "friedman":
            X, y = make_friedman1(20_000, noise=1.0, random_state=0)
        elif self.data == "simulated":  # nearly separable
            X = np.random.default_rng(0).normal(size=(self.rows or 0, 3))
            y = (np.sin(2 * X[:, 0]) + X[:, 1] > 0).astype(int)
            X[:, 1] += 0.2 * (2 * y - 1)
        else:
            X, y = shuffled(*read(self.data))
        X, y = X[: self.rows], y[: self.rows]
        X = standardised(X) if isinstance(X, np.ndarray) else X
        if self.task == "regression":
            return X, standardised(y)
        return X, halved(y) if self.halve else np.unique(y, return_inverse=True)[1]


CORE = [
    Case("magic", gamma="scale"),
    Case("letter", halve=True, gamma="scale"),
    Case("elec2", gamma="scale"),
    Case("california_housing", "regression", gamma="scale"),
    Case("gas_turbine_nox", "regression", gamma="scale"),
]
SHAPES = [
    *(Case(name, group="multiclass") for name in ("letter", "shuttle", "pendigits")),
    Case("mnist_5k", group="wide or sparse", halve=True),
    *(Case(name, group="wide or sparse") for name in ("mnist_5k", "a9a")),
    Case("reuters", group="wide or sparse", gamma=1.0),
]
_ASIDE = [
    Case("cod_rna_scaled"),
    Case("noaa_weather"),
    Case("sru_y1", "regression"),
    Case("debutanizer", "regression", "other"),
    Case("spambase", group="other"),
]
CASES = [
    *CORE,
    *SHAPES,
    *(case._replace(C=10, gamma="auto") for case in CORE),
    Case("skin"),
    Case("magic", "one-class"),
    Case("friedman", "regression", "many free", C=10),
    Case("magic", group="other", C=100),
    Case("magic", group="other", kernel="sigmoid", rows=5000),
    Case("simulated", group="other", rows=1_000_000),
    Case("magic", group="small, linear or polynomial", kernel="linear"),
    Case("magic", group="small, linear or polynomial", kernel="poly"),
    Case("magic", group="small, linear or polynomial", rows=200),
    Case("steel_guo_1000", "regression", "small, linear or polynomial"),
    *(
        Case(name, "regression", "interfaces", via=via)
        for name in ("gas_turbine_nox", "steel_guo_1000")
        for via in ("TableModel", "command line", "HTTP")
    ),
    *(case._replace(set_aside=True) for case in _ASIDE),
    Case("noaa_weather", C=10, set_aside=True),
    Case("svmguide3", group="small, linear or polynomial", set_aside=True),
    Case("steel_fatigue", "regression", "small, linear or polynomial", set_aside=True),
    Case("steel_low_alloy", "regression", "small, linear or polynomial", kernel="poly", set_aside=True),
    Case("svmguide1", group="small, linear or polynomial", kernel="linear", set_aside=True),
]
