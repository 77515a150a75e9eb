"""An ONNX graph with float32 inputs and float64 arithmetic. ONNX's own SVM operators are float32 throughout."""

import warnings
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from livesvm._extras import needs_extra
from livesvm._files import replacing
from livesvm.export.onnx_committee import add_committee
from livesvm.export.onnx_graph import DOUBLE, FLOAT, Graph
from livesvm.export.onnx_svm import decision_values, encoded_rows
from livesvm.export.portable import Portable, PortableCommittee
from livesvm.export.scaling import Scaling, unscaled
from livesvm.table.fitted import FittedTarget
from livesvm.table.model import TableModel

with needs_extra("onnx"):
    import onnxruntime

_KERNELS = ("linear", "poly", "rbf", "sigmoid", "matern")
_ALLOWED_ERROR = 1e-4  # of the output's spread
_ALLOWED_FLIPS = 0.002  # of the rows, whose two best classes may be all but tied
_CHECKED_ROWS = 2000
_OFFSETS = "Remove large offsets from the inputs, or export as libsvm."


def write_onnx(model: Any, parts: list[Portable | PortableCommittee], path: Path) -> list[Path]:
    graph = Graph()
    for part in parts:
        if isinstance(part, PortableCommittee):
            add_committee(graph, part)
            continue
        part.require_kernel(_KERNELS, "onnx")
        if part.inputs is None:
            X = _scaled(graph, graph.input("X", FLOAT, part.estimator.n_features_in_), part.scalings)
        else:
            X = encoded_rows(graph, part.inputs)
        _add_outputs(graph, part, decision_values(graph, part, X))
    _check(content := graph.serialised(), model, parts)
    with replacing(path) as file:
        file.write(content)
    return [path]


def _scaled(add: Graph, X: str, scalings: tuple[Scaling, ...]) -> str:
    for scaling in scalings:
        if scaling.fill is not None:
            X = add("Where", add("Equal", X, X), X, scaling.fill)
        X = add("Mul", add("Sub", X, scaling.shift), scaling.factor)
        if scaling.limits is not None:
            X = add("Clip", X, *map(float, scaling.limits))
    return X


def _add_outputs(add: Graph, part: Portable, decisions: str) -> None:
    if part.classes is None and not part.is_one_class:
        return add.output(f"{part.name}_predicted", add("Squeeze", decisions, [1]), DOUBLE)
    classes = part.classes or [1, -1]
    pairs, identity = np.array(list(combinations(range(len(classes)), 2))), np.eye(len(classes))
    wins = add("Cast", add("Greater", decisions, 0.0), to=DOUBLE)
    firsts, seconds = identity[pairs.T]
    votes = add("Add", add("MatMul", wins, firsts - seconds), seconds.sum(axis=0))
    add.label_output(f"{part.name}_predicted", classes, votes)
    sign = -1.0 if part.classes and len(classes) == 2 else 1.0  # scikit-learn's
    add.output(f"{part.name}_decision", add("Mul", decisions, sign), DOUBLE, len(pairs))


def _check(content: bytes, model: Any, parts: list[Portable | PortableCommittee]) -> None:
    """Run the file on a spread of the rows held, and compare with the model."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # held rows carry no feature names
        feed, expected = (
            _table_outputs(model, parts) if isinstance(model, TableModel) else _bare_outputs(model, parts[0])
        )
    feed = {each.name: feed[each.name] for each in session.get_inputs()}
    for name, wanted in expected.items():
        found = session.run([name], feed)[0].reshape(wanted.shape)
        if wanted.dtype.kind != "f":
            if np.mean(found != wanted) > _ALLOWED_FLIPS:
                raise ValueError(f"With float32 inputs, {name!r} differs from the model's classes. {_OFFSETS}")
            continue
        error = np.abs(found - wanted).max()
        if not error <= _ALLOWED_ERROR * np.ptp(wanted) + 1e-9 * np.abs(wanted).max():
            raise ValueError(
                f"With float32 inputs, {name!r} is off by {error:.2g}, where it spans {np.ptp(wanted):.2g}. {_OFFSETS}"
            )


def _output_name(part: Portable) -> str:
    return f"{part.name}_decision" if part.classes or part.is_one_class else f"{part.name}_predicted"


def _bare_outputs(model: Any, part: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The file's inputs, and the outputs that it should give."""
    X = part.estimator.held_rows()[0]
    X = X[:: 1 + X.shape[0] // _CHECKED_ROWS]
    raw = unscaled(X.toarray() if sparse.issparse(X) else X, part.scalings)
    if part.scalings:
        X = model[:-1].transform(raw)
    return {"X": raw.astype(np.float32)}, {_output_name(part): part.decisions(X)}


def _table_outputs(
    model: TableModel, parts: list[Portable | PortableCommittee]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    rows = model.rows()
    rows = rows[:: 1 + len(rows) // _CHECKED_ROWS]
    times = [each["name"] for each in model.columns() if each["role"] == "time" and not each["is_input"]]
    rows = rows.assign(**dict.fromkeys(times))
    cells = {}
    for name, kind in model.kinds_.items():
        if kind == "date":
            rows = rows.assign(**{name: None})  # the file knows no time but that of the next row
        elif kind == "category":
            cells[name] = np.array(["" if pd.isna(cell) else str(cell) for cell in rows[name].astype(object)], object)
        else:
            cells[name] = rows[name].to_numpy(np.float64)
    expected = {}
    for part in parts:
        if isinstance(part, PortableCommittee):
            predicted = model.predict(rows)[f"{part.name}_predicted"]
            expected[f"{part.name}_predicted"] = predicted.to_numpy(object if part.inputs.classes else np.float64)
        elif part.inputs is not None:
            expected[_output_name(part)] = part.decisions(_expected_inputs(cells, len(rows), part.inputs))
    with np.errstate(over="ignore"):
        feed = {name: each if each.dtype == object else each.astype(np.float32) for name, each in cells.items()}
    return {name: each[:, None] for name, each in feed.items()}, expected


def _expected_inputs(cells: dict[str, np.ndarray], count: int, inputs: FittedTarget) -> np.ndarray:
    numbers = inputs.readings.cleaned(np.array([cells[name] for name in inputs.numbers]).reshape(-1, count).T)
    indicators = [(cells[name] == str(category)) & (category is not None) for name, category in inputs.indicators]
    return np.column_stack((inputs.scale.apply(numbers), *indicators))
