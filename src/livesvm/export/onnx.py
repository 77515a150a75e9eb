"""An ONNX graph with float32 inputs and float64 arithmetic. ONNX's own SVM operators are float32 throughout."""

import warnings
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from livesvm._extras import needs_extra
from livesvm._files import replacing
from livesvm.export.portable import Portable
from livesvm.export.scaling import Scaling, unscaled
from livesvm.table.model import TableModel
from livesvm.table.views import FittedTarget

with needs_extra("onnx"):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

_KERNELS = ("linear", "poly", "rbf", "sigmoid", "matern")
_ALLOWED_ERROR = 1e-4  # of the output's spread
_CHECKED_ROWS = 2000
_MOST_NUMBERS = 2e8  # a file holds at most 2 GB


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: dict[str, Any] = {}
        self.outputs: list[Any] = []

    def __call__(self, operator: str, *operands: Any, name: str | None = None, **attributes: Any) -> str:
        """Add a node. An operand is the name of a value, or else a constant."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                constant = numpy_helper.from_array(np.asarray(operand), f"livesvm/constant{len(self.constants)}")
                self.constants.append(constant)
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        name = name or f"livesvm/value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def input(self, name: str, kind: int, width: int) -> str:
        self.inputs[name] = helper.make_tensor_value_info(name, kind, ["rows", width])
        return self("Cast", name, to=TensorProto.DOUBLE) if kind == TensorProto.FLOAT else name

    def output(self, name: str, value: str, kind: int, *width: int) -> None:
        self.outputs.append(helper.make_tensor_value_info(self("Identity", value, name=name), kind, ["rows", *width]))

    def serialised(self) -> bytes:
        graph = helper.make_graph(self.nodes, "livesvm", list(self.inputs.values()), self.outputs, self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8, producer_name="livesvm")
        return model.SerializeToString()


def write_onnx(model: Any, parts: list[Portable], path: Path) -> list[Path]:
    graph = _Graph()
    for part in parts:
        part.require_kernel(_KERNELS, "onnx")
        if part.inputs is None:
            X = _scaled(graph, graph.input("X", TensorProto.FLOAT, part.estimator.n_features_in_), part.scalings)
        else:
            X = _encoded(graph, part.inputs)
        _add_outputs(graph, part, _decisions(graph, part, X))
    _check(content := graph.serialised(), model, parts)
    with replacing(path) as file:
        file.write(content)
    return [path]


def _scaled(add: _Graph, X: str, scalings: tuple[Scaling, ...]) -> str:
    for scaling in scalings:
        if scaling.fill is not None:
            X = add("Where", add("Equal", X, X), X, scaling.fill)
        X = add("Mul", add("Sub", X, scaling.shift), scaling.factor)
        if scaling.limits is not None:
            X = add("Clip", X, *map(float, scaling.limits))
    return X


def _encoded(add: _Graph, inputs: FittedTarget) -> str:
    pieces = []
    if inputs.numbers:
        numbers = add("Concat", *(add.input(name, TensorProto.FLOAT, 1) for name in inputs.numbers), axis=1)
        scaled = add("Mul", add("Sub", numbers, inputs.scale.shift), inputs.scale.factor)
        pieces.append(add("Clip", add("Where", add("Equal", numbers, numbers), scaled, 0.0), -inputs.clip, inputs.clip))
    for name, category in inputs.indicators:
        keys: dict[str, Any] = {
            "keys_strings": [str(category)],
            "values_int64s": [int(category is not None)],
            "default_int64": 0,
        }
        found = add("LabelEncoder", add.input(name, TensorProto.STRING, 1), domain="ai.onnx.ml", **keys)
        pieces.append(add("Cast", found, to=TensorProto.DOUBLE))
    return add("Concat", *pieces, axis=1)


def _decisions(add: _Graph, part: Portable, X: str) -> str:
    estimator = part.estimator
    kernel, vectors, coefs = estimator.kernel_, estimator.support_vectors_, part.coefs.T
    if vectors.shape[0] * (vectors.shape[1] + len(part.intercepts)) > _MOST_NUMBERS:
        raise ValueError("The support vectors are too large for an ONNX file. Export as libsvm.")
    vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
    if part.classes is not None:
        owner = np.repeat(np.arange(len(part.classes)), estimator.n_support_)
        coefs = np.zeros((len(vectors), len(part.intercepts)))
        for pair, (first, second) in enumerate(combinations(range(len(part.classes)), 2)):
            coefs[:, pair] = (owner == first) * part.coefs[second - 1] + (owner == second) * part.coefs[first]
    if len(vectors) == 0:
        vectors, coefs = np.zeros((1, vectors.shape[1])), np.zeros((1, len(part.intercepts)))

    if kernel.name == "linear":
        return add("Add", add("MatMul", X, vectors.T @ coefs), part.intercepts)
    if kernel.name == "rbf":
        entries = add("Exp", add("Mul", _squared_distances(add, X, vectors), -kernel.gamma))
    elif kernel.name == "matern":
        entries = _matern(add, _squared_distances(add, X, vectors), kernel.gamma)
    else:
        inner = add("Add", add("MatMul", X, kernel.gamma * vectors.T), kernel.coef0)
        entries = add("Tanh", inner) if kernel.name == "sigmoid" else add("Pow", inner, float(kernel.degree))
    return add("Add", add("MatMul", entries, coefs), part.intercepts)


def _squared_distances(add: _Graph, X: str, vectors: np.ndarray) -> str:
    centre = vectors.mean(axis=0)  # measured from here, the norms cancel less
    X = add("Sub", X, centre)
    vectors = vectors - centre
    norms = add("Add", add("ReduceSum", add("Mul", X, X), [1]), (vectors**2).sum(axis=1))
    return add("Sub", norms, add("MatMul", X, 2 * vectors.T))


def _matern(add: _Graph, squared_distances: str, gamma: float) -> str:
    """(1 + r)·exp(−r), where r² = 6·gamma·‖x − y‖²."""
    r = add("Sqrt", add("Mul", add("Abs", squared_distances), 6.0 * gamma))  # rounding can take a zero below zero
    return add("Mul", add("Add", r, 1.0), add("Exp", add("Neg", r)))


def _add_outputs(add: _Graph, part: Portable, decisions: str) -> None:
    if part.classes is None and not part.is_one_class:
        return add.output(f"{part.name}_predicted", add("Squeeze", decisions, [1]), TensorProto.DOUBLE)
    classes = part.classes or [1, -1]
    pairs, identity = np.array(list(combinations(range(len(classes)), 2))), np.eye(len(classes))
    wins = add("Cast", add("Greater", decisions, 0.0), to=TensorProto.DOUBLE)
    firsts, seconds = identity[pairs.T]
    votes = add("Add", add("MatMul", wins, firsts - seconds), seconds.sum(axis=0))
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    winners = add("Gather", labels, add("ArgMax", votes, axis=1, keepdims=0))
    add.output(f"{part.name}_predicted", winners, helper.np_dtype_to_tensor_dtype(labels.dtype))
    sign = -1.0 if part.classes and len(classes) == 2 else 1.0  # scikit-learn's
    add.output(f"{part.name}_decision", add("Mul", decisions, sign), TensorProto.DOUBLE, len(pairs))


def _expected_inputs(cells: dict[str, np.ndarray], count: int, inputs: FittedTarget) -> np.ndarray:
    numbers = np.array([cells[name] for name in inputs.numbers]).reshape(-1, count).T
    indicators = [(cells[name] == str(category)) & (category is not None) for name, category in inputs.indicators]
    return np.column_stack((inputs.scale.apply(numbers), *indicators))


def _check(content: bytes, model: Any, parts: list[Portable]) -> None:
    """Run the file on a spread of the rows held, and compare with the model."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    if isinstance(model, TableModel):
        rows = model.rows()
        rows = rows[:: 1 + len(rows) // _CHECKED_ROWS]
        cells = {
            name: rows[name].map(str).to_numpy(object) if kind == "category" else rows[name].to_numpy(np.float64)
            for name, kind in model.kinds_.items()
            if kind != "date"
        }
        encoded = {part.name: _expected_inputs(cells, len(rows), part.inputs) for part in parts if part.inputs}
        with np.errstate(over="ignore"):
            feed = {name: each if each.dtype == object else each.astype(np.float32) for name, each in cells.items()}
        feed = {each.name: feed[each.name][:, None] for each in session.get_inputs()}
    else:
        X = parts[0].estimator.held_rows()[0]
        X = X[:: 1 + X.shape[0] // _CHECKED_ROWS]
        raw = unscaled(X.toarray() if sparse.issparse(X) else X, parts[0].scalings)
        feed = {"X": raw.astype(np.float32)}
        if parts[0].scalings:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about feature names
                X = model[:-1].transform(raw)
        encoded = {"y": X}
    for part in parts:
        name = f"{part.name}_decision" if part.classes or part.is_one_class else f"{part.name}_predicted"
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # held rows carry no feature names
            expected = part.decisions(encoded[part.name])
        error = np.abs(session.run([name], feed)[0].reshape(expected.shape) - expected).max()
        if not error <= _ALLOWED_ERROR * np.ptp(expected) + 1e-9 * np.abs(expected).max():
            raise ValueError(
                f"With float32 inputs, the ONNX model of {part.name!r} is off by {error:.2g}, where outputs span "
                f"{np.ptp(expected):.2g}. Remove large offsets from the inputs, or export as libsvm."
            )
