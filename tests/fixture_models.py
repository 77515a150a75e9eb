"""Writes small models of simulated data, which later releases must open. Existing files are never replaced."""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

from livesvm import ClusteredSVR, IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR, retention
from livesvm.persist import FORMAT

FOLDER = Path(__file__).parent / "fixtures"


def rows(start, stop):
    """Formulas rather than a random generator, whose streams may change between NumPy versions."""
    number = np.arange(start, stop)
    X = np.column_stack([np.sin(number * rate) for rate in (1.3, 2.9, 0.7)])
    return X, X[:, 0] + X[:, 1] ** 2 + 0.2 * np.sin(number * 17.1)


def advance(name, model, start, stop):
    """Learn some rows, and return the outputs on others."""
    (X, y), probes, ids = rows(start, stop), rows(1000, 1010)[0], [f"row {number}" for number in range(start, stop)]
    X = sparse.csr_matrix(X) if "sparse" in name else X
    if isinstance(model, IncrementalSVC):
        return model.partial_fit(X, np.digitize(y, [0, 1]).astype(str), ids=ids).decision_function(probes).ravel()
    return getattr(model.partial_fit(X, y), "decision_function", model.predict)(probes)


def models():
    policies = [retention.Window(40), retention.Decay(5), retention.Budget(30), retention.FuzzyKKT(history=30)]
    policies += [retention.KKTFilter(error_driven=True), retention.Reserve(at_least=2)]
    policies += [retention.SupportVectors(), retention.DensityKKT(), retention.Hypersphere()]
    return {
        "svc": IncrementalSVC(class_weight="balanced"),
        "svr-sparse": IncrementalSVR(kernel="poly"),
        "one-class": IncrementalOneClassSVM(),
        "clustered": ClusteredSVR(half_life=50),
        **{type(policy).__name__.lower(): IncrementalSVC(retention=policy) for policy in policies},
    }


def kept_files():
    return sorted(path for name in models() for path in FOLDER.glob(f"format-*/{name}.lsvm"))


if __name__ == "__main__":
    (folder := FOLDER / f"format-{FORMAT}").mkdir(parents=True, exist_ok=True)
    for name, model in models().items():
        if not (path := folder / f"{name}.lsvm").exists():
            saved = advance(name, model, 0, 80)
            model.save(path)
            expected = {
                "saved": saved.round(5).tolist(),
                "after more rows": advance(name, model, 80, 100).round(5).tolist(),
            }
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
