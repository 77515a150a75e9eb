"""Windows on drifting real data, and the cost of bounded policies over a simulated million rows."""

import argparse
import pickle
from time import perf_counter

import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.datasets import read, standardised
from livesvm import IncrementalSVC, IncrementalSVR
from livesvm.evaluate import replay
from livesvm.retention import Budget, Window


def drift() -> pd.DataFrame:
    """Rows 500 to 10,000, predicted before they are learned, and scaled by the first 500."""
    table = {}
    for name, window, batch in (("noaa_weather", 3000, 50), ("elec2", 3000, 50), ("elec2", 200, 1)):
        X, y = read(name)
        X = standardised(X[:10_000, 1:] if name == "elec2" else X[:10_000], 500)  # elec2's first column is the date
        for gamma in (1 / 8, "scale"):  # both files have 8 features
            model = IncrementalSVC(C=10, gamma=gamma, retention=Window(window))
            scores = replay(model, X, y[:10_000], start=500, batch=batch).scores
            table[name, f"Window({window}), batch {batch}, gamma {gamma}"] = {
                who: 100 * each["accuracy"] for who, each in scores.items()
            }
    return pd.DataFrame(table).T.round(1)


def long_streams(rows: int, batch: int) -> pd.DataFrame:
    """Friedman #1 with noise, and its target cut at the median for classification. Figures are for each fifth."""
    X, target = make_friedman1(rows + 5000, noise=1.0, random_state=0)
    X, target = standardised(X, 1000), standardised(target, 1000)
    table = {}
    for policy in (Window(2000), Budget(1000)):
        for estimator, y in ((IncrementalSVC, target > 0), (IncrementalSVR, target)):
            model, name = estimator(gamma="auto", retention=policy), f"{estimator.__name__}, {policy!r}"
            for fifth in range(5):
                started = perf_counter()
                for first in range(fifth * rows // 5, (fifth + 1) * rows // 5, batch):
                    model.partial_fit(X[first : first + batch], y[first : first + batch])
                figures = {
                    "µs a row": (perf_counter() - started) * 5e6 / rows,
                    "pickled kB": len(pickle.dumps(model)) / 1e3,
                }
                for measure, value in (figures | {"test score, %": 100 * model.score(X[rows:], y[rows:])}).items():
                    table.setdefault((name, measure), {})[fifth + 1] = value
    return pd.DataFrame(table).T.round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--batch", type=int, default=1000)
    options = parser.parse_args()
    print(drift().to_string(), long_streams(options.rows, options.batch).to_string(), sep="\n\n")
