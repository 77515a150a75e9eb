"""The nodes for a table's columns, and for one SVM."""

from itertools import combinations

import numpy as np
from scipy import sparse

from livesvm.export.onnx_graph import FLOAT, Graph
from livesvm.export.portable import Portable
from livesvm.table.fitted import FittedCommittee, FittedTarget

_MOST_NUMBERS = 2e8  # a file holds at most 2 GB


def scaled_numbers(add: Graph, inputs: FittedTarget | FittedCommittee) -> str:
    numbers = add("Concat", *(add.input(name, FLOAT, 1) for name in inputs.numbers), axis=1)
    readings = inputs.readings
    is_reading = add("And", add("GreaterOrEqual", numbers, readings.low), add("LessOrEqual", numbers, readings.high))
    with np.errstate(over="ignore"):
        codes = readings.codes.astype(np.float32).astype(np.float64)  # as they come in
    for code in codes:
        is_reading = add("And", is_reading, add("Not", add("Equal", numbers, code)))
    scaled = add("Mul", add("Sub", numbers, inputs.scale.shift), inputs.scale.factor)
    return add("Clip", add("Where", is_reading, scaled, 0.0), -inputs.clip, inputs.clip)


def encoded_rows(add: Graph, inputs: FittedTarget) -> str:
    pieces = [scaled_numbers(add, inputs)] if inputs.numbers else []
    pieces += [add.look_up(name, {str(category): int(category is not None)}, 0) for name, category in inputs.indicators]
    return add("Concat", *pieces, axis=1)


def decision_values(add: Graph, part: Portable, X: str) -> str:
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
        entries = add("Exp", add("Mul", squared_distances(add, X, vectors), -kernel.gamma))
    elif kernel.name == "matern":
        entries = matern(add, squared_distances(add, X, vectors), kernel.gamma)
    else:
        inner = add("Add", add("MatMul", X, kernel.gamma * vectors.T), kernel.coef0)
        entries = add("Tanh", inner) if kernel.name == "sigmoid" else add("Pow", inner, float(kernel.degree))
    return add("Add", add("MatMul", entries, coefs), part.intercepts)


def squared_distances(add: Graph, X: str, vectors: np.ndarray) -> str:
    centre = vectors.mean(axis=0)  # measured from here, the norms cancel less
    X = add("Sub", X, centre)
    vectors = vectors - centre
    norms = add("Add", add("ReduceSum", add("Mul", X, X), [1]), (vectors**2).sum(axis=1))
    return add("Sub", norms, add("MatMul", X, 2 * vectors.T))


def matern(add: Graph, squares: str, gamma: float) -> str:
    """(1 + r)·exp(−r), where r² = 6·gamma·‖x − y‖²."""
    r = add("Sqrt", add("Mul", add("Abs", squares), 6.0 * gamma))  # rounding can take a zero below zero
    return add("Mul", add("Add", r, 1.0), add("Exp", add("Neg", r)))
