"""The four ways to call livesvm, behind one face, so that the same code times each of them."""

import json
import os
import subprocess
import sys
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import Case
from benchmarks.server import running
from livesvm import IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR, TableModel, load
from livesvm.limits import MOST_REQUEST_ROWS
from livesvm.retention import Window

ESTIMATORS = {"classification": IncrementalSVC, "regression": IncrementalSVR, "one-class": IncrementalOneClassSVM}
_WITH_PEAK = """
import sys; from livesvm.cli import main; main(sys.argv[1:])
print(open("/proc/self/status").read())
"""


def python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def command(*arguments: object) -> float:
    """Run `livesvm`, and return the process's peak memory in MB."""
    return _peak(python("-c", _WITH_PEAK, *arguments))


def _peak(status: str) -> float:
    return next(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM")) / 1024


class InPython(ExitStack):
    """`rows` puts arrays in the form that the other methods take. That is not timed."""

    steps = 200
    can_fit = True

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case

    def rows(self, X: Any, y: np.ndarray) -> Any:
        return X, y

    def fit(self, rows: Any, window: int | None = None) -> None:
        retention = Window(window) if window else None
        self.model = ESTIMATORS[self.case.task](**self.case.settings, retention=retention).fit(*rows)

    def learn(self, rows: Any) -> None:
        self.model.partial_fit(*rows)

    def forget(self, row: int) -> None:
        self.model.forget([row])

    def predict(self, rows: Any) -> None:
        self.model.predict(rows[0])

    def estimator(self) -> Any:
        return self.model

    def peak(self, rows: Any) -> float:
        tracemalloc.start()
        self.fit(rows)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        return peak


class InTable(InPython):
    def rows(self, X: Any, y: np.ndarray) -> Any:
        return pd.DataFrame(X).add_prefix("x").assign(y=y)

    def settings(self, window: int | None) -> dict[str, Any]:
        """The same problem as the estimator's, since the rows are standardised already."""
        method = {"method": "window", "size": window} if window else {"method": "exact"}
        return method | {"kernel": self.case.kernel, "C": self.case.C, "gamma": 1 / self.width, "epsilon": 0.1}

    def __enter__(self) -> Any:
        self.width, self.folder = self.case.load()[0].shape[1], Path(self.enter_context(TemporaryDirectory()))
        self.path = self.folder / "model.lsvm"
        return self

    def fit(self, rows: Any, window: int | None = None) -> None:
        self.model = TableModel("y", **self.settings(window)).fit(rows)

    def learn(self, rows: Any) -> None:
        self.model.partial_fit(rows)

    def predict(self, rows: Any) -> None:
        self.model.predict(rows)

    def estimator(self) -> Any:
        return self.model.fitted_targets()["y"].estimator


class OnCommandLine(InTable):
    """Each call is a new process that reads and writes files."""

    steps = 3

    def rows(self, X: Any, y: np.ndarray) -> Any:
        super().rows(X, y).to_csv(path := self.folder / f"{len(list(self.folder.iterdir()))}.csv", index=False)
        return path

    def fit(self, rows: Any, window: int | None = None) -> None:
        options = [f"--{name}={value}" for name, value in self.settings(window).items()]
        self._peak = command("fit", rows, "--target=y", "--force", "--model", self.path, *options)

    def learn(self, rows: Any) -> None:
        command("update", rows, "--model", self.path)

    def forget(self, row: int) -> None:
        command("forget", row, "--model", self.path)

    def predict(self, rows: Any) -> None:
        command("predict", rows, "--model", self.path, "--output", self.folder / "out.csv")

    def estimator(self) -> Any:
        return load(self.path).fitted_targets()["y"].estimator

    def peak(self, rows: Any) -> float:
        return self._peak


class OverHttp(OnCommandLine):
    """Each change is on disk before its answer comes."""

    steps = 200
    can_fit = False

    def rows(self, X: Any, y: np.ndarray) -> Any:
        table = InTable.rows(self, X, y)
        parts = (
            table[start : start + MOST_REQUEST_ROWS].to_dict("records")
            for start in range(0, len(table), MOST_REQUEST_ROWS)
        )
        return table, [json.dumps({"rows": part}) for part in parts]

    def __enter__(self) -> Any:
        super().__enter__()
        self._server = self.enter_context(ExitStack())
        return self

    def fit(self, rows: Any, window: int | None = None) -> None:
        self._server.close()
        InTable.fit(self, rows[0], window)
        self.model.save(self.path)
        self._process, self._client = self._server.enter_context(running(self.path))

    def learn(self, rows: Any) -> None:
        self._post("/learn", rows[1])

    def forget(self, row: int) -> None:
        self._post("/forget", [json.dumps({"ids": [row]})])

    def predict(self, rows: Any) -> None:
        self._post("/predict", rows[1])

    def peak(self, rows: Any) -> float:
        return _peak(Path(f"/proc/{self._process.pid}/status").read_text())

    def _post(self, route: str, bodies: list[str]) -> None:
        for body in bodies:
            self._client.post(route, content=body, headers={"Content-Type": "application/json"}).raise_for_status()


WAYS = {"Python": InPython, "TableModel": InTable, "command line": OnCommandLine, "HTTP": OverHttp}
