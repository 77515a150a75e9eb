"""Runs scikit-learn's own tests of its SVMs, from the installed package, with our five classes in place of its."""

import inspect
import os
import re
import sys
from collections import Counter
from typing import Any

import pytest
import sklearn.svm

import livesvm

NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
OURS = re.compile(rf"\b({'|'.join(NAMES)})\b")
MODULES = ("sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse")


class Tally:
    """A pytest plugin. It leaves out the tests of `LinearSVC` and `LinearSVR` alone, which would pass anyway."""

    def __init__(self) -> None:
        self.passed = 0
        self.failed: Counter[str] = Counter()

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if OURS.search(re.sub("#.*", "", inspect.getsource(item.function)))]

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" and report.passed:
            self.passed += 1
        elif not report.passed:
            self.failed[report.nodeid.partition("::")[2].partition("[")[0]] += 1


def main() -> None:
    for name in NAMES:
        setattr(sklearn.svm, name, getattr(livesvm, f"Incremental{name}"))
    tally = Tally()
    # None of our own pytest settings, and the fixtures that the tests expect.
    options = [
        "-c",
        os.devnull,
        "-p",
        "sklearn.conftest",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        "-q",
        "--tb=no",
        "-rN",
    ]
    pytest.main([*options, "--disable-warnings", "--pyargs", *MODULES, *sys.argv[1:]], [tally])
    for test, count in tally.failed.most_common():
        print(f"{count:3} {test}")
    total = tally.passed + tally.failed.total()
    print(f"{tally.passed} of {total} pass ({tally.passed / total:.1%}), with scikit-learn {sklearn.__version__}")


if __name__ == "__main__":
    main()
