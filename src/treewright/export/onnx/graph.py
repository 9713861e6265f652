"""An ONNX graph under construction."""

from typing import Any

import numpy as np

from treewright._runtime.lazy import Extra

onnx = Extra("onnx", "onnx")

ML = "ai.onnx.ml"


class Graph:
    def __init__(self, input_names: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in input_names):
            self._prefix += "_"

    def _fresh(self) -> str:
        return f"{self._prefix}{len(self.nodes) + len(self.constants)}"

    def constant(self, values: Any) -> str:
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values), self._fresh()))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: Any, output: str = "", domain: str = "", **attributes: Any) -> str:
        """Add a node, and name its output. An input that is not a name is a constant; an array is a tensor."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        node = onnx.helper.make_node(operator, names, [output or self._fresh()], domain=domain)
        for name, value in attributes.items():
            if isinstance(value, list) and isinstance(value[0], int):
                # make_attribute would look at the type of every item.
                node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value)
            elif isinstance(value, list) and isinstance(value[0], bytes):
                node.attribute.add(name=name, type=onnx.AttributeProto.STRINGS, strings=value)
            else:
                tensor = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(onnx.helper.make_attribute(name, tensor))
        self.nodes.append(node)
        return node.output[0]

    def cast(self, name: str, dtype: type) -> str:
        return self.add("Cast", name, to=element_type(dtype))


def element_type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
