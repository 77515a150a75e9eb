"""The nodes for a committee, as it stands for the next row."""

from itertools import combinations

import numpy as np

from livesvm.export.onnx_graph import DOUBLE, Graph
from livesvm.export.onnx_svm import decision_values, encoded_rows, matern, scaled_numbers, squared_distances
from livesvm.export.portable import Portable, PortableCommittee
from livesvm.table.fitted import MISSING, FittedCommittee, Snapshot, Warp

_UNKNOWN = -1


def add_committee(add: Graph, part: PortableCommittee) -> None:
    fitted = part.inputs
    scaled = scaled_numbers(add, fitted) if fitted.numbers else None
    codes = [
        add.look_up(column, {str(name): int(code) for code, name in names.items()} | {"": int(MISSING)}, _UNKNOWN)
        for column, names in fitted.categories.items()
    ]
    shares = [_member(add, snapshot, scaled and _warped(add, scaled, warp), codes) for warp, snapshot in fitted.members]
    if part.archive is not None:
        shares.append(add("Mul", _archive(add, part.archive, fitted), fitted.archive_weight))
    outputs = add("Add", add("Sum", *shares), fitted.constant)
    if fitted.classes is None:
        values = add("Add", add("Mul", outputs, fitted.unit), fitted.shift)
        add.output(f"{part.name}_predicted", add("Squeeze", values, [1]), DOUBLE)
        return
    add.label_output(f"{part.name}_predicted", fitted.classes, outputs)
    # As one SVM's: for each pair, positive for its first class, or with two classes for the second.
    identity = np.eye(len(fitted.classes))
    pairs = [(identity[first] - identity[second]) / 2 for first, second in combinations(range(len(identity)), 2)]
    if pairs:
        margins = np.array(pairs).T * (-1 if len(pairs) == 1 else 1)
        add.output(f"{part.name}_decision", add("MatMul", outputs, margins), DOUBLE, len(pairs))


def _warped(add: Graph, scaled: str, warp: Warp) -> str:
    """A sum of ramps, one for each pair of neighbouring knots."""
    warped = add("Add", add("Mul", scaled, warp.slope), warp.heights[:, 0])
    for at in range(warp.knots.shape[1] - 1):
        low, high = warp.knots[:, at], warp.knots[:, at + 1]
        rise = warp.heights[:, at + 1] - warp.heights[:, at]
        if rise.any():
            ramp = add("Sub", add("Min", add("Max", scaled, low), high), low)
            warped = add("Add", warped, add("Mul", ramp, rise / np.where(high > low, high - low, np.inf)))
    return add("Concat", warped, scaled, axis=1) if warp.keeps_values else warped


def _member(add: Graph, snapshot: Snapshot, numbers: str | None, codes: list[str]) -> str:
    squares, terms = [], []
    if numbers is not None:
        sources = snapshot.scales * snapshot.sources.numbers
        squares.append(squared_distances(add, add("Mul", numbers, snapshot.scales), sources))
        terms.append(add("MatMul", numbers, snapshot.linear))
    for at, code in enumerate(codes):
        is_same = add("Cast", add("Equal", code, snapshot.sources.categories[:, at]), to=DOUBLE)
        squares.append(add("Mul", add("Sub", 1.0, is_same), snapshot.category_scales[at] ** 2))
        terms.append(add("MatMul", is_same, snapshot.offsets[at]))
    entries = matern(add, add("Sum", *squares, snapshot.apart), 1 / 6)
    return add("Add", add("Sum", add("MatMul", entries, snapshot.curved), *terms), snapshot.constant)


def _archive(add: Graph, svm: Portable, fitted: FittedCommittee) -> str:
    assert svm.inputs is not None
    decisions = decision_values(add, svm, encoded_rows(add, svm.inputs))
    if svm.classes is None or fitted.classes is None:
        return add("Div", add("Sub", decisions, fitted.shift), fitted.unit)
    pairs = np.array(list(combinations(range(len(svm.classes)), 2)))
    narrowest = []
    for number in range(len(svm.classes)):
        own, side = (pairs == number).nonzero()
        margins = add("Mul", add("Gather", decisions, own, axis=1), 1.0 - 2.0 * side)
        narrowest.append(add("ReduceMin", margins, axes=[1]))
    chances = add("Softmax", add("Mul", add("Concat", *narrowest, axis=1), fitted.sharpness), axis=1)
    places = np.array([[2.0 * (own == other) for other in fitted.classes] for own in svm.classes])
    return add("Sub", add("MatMul", chances, places), 1.0)
