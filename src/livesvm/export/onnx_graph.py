"""Builds an ONNX graph a node at a time."""

from typing import Any

import numpy as np

from livesvm._extras import needs_extra

with needs_extra("onnx"):
    from onnx import TensorProto, helper, numpy_helper

DOUBLE, FLOAT, STRING = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.STRING


class Graph:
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
        return self("Cast", name, to=DOUBLE) if kind == FLOAT else name

    def output(self, name: str, value: str, kind: int, *width: int) -> None:
        self.outputs.append(helper.make_tensor_value_info(self("Identity", value, name=name), kind, ["rows", *width]))

    def label_output(self, name: str, labels: list[Any], scores: str) -> None:
        """The label with the highest score."""
        array = np.array(labels, object if isinstance(labels[0], str) else None)
        winners = self("Gather", array, self("ArgMax", scores, axis=1, keepdims=0))
        self.output(name, winners, helper.np_dtype_to_tensor_dtype(array.dtype))

    def look_up(self, column: str, numbers: dict[str, int], default: int) -> str:
        """The number of each cell's text."""
        table: dict[str, Any] = {"keys_strings": list(numbers), "values_int64s": list(numbers.values())}
        found = self("LabelEncoder", self.input(column, STRING, 1), domain="ai.onnx.ml", default_int64=default, **table)
        return self("Cast", found, to=DOUBLE)

    def serialised(self) -> bytes:
        graph = helper.make_graph(self.nodes, "livesvm", list(self.inputs.values()), self.outputs, self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8, producer_name="livesvm")
        return model.SerializeToString()
