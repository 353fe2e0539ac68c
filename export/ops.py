"""Writing ONNX nodes as function calls, such as `op.Mul(x, 0.5)`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir


class Ops:
    """Collects the nodes that its attributes make. Numbers, lists and arrays become float32 or int64 constants."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[ir.Node] = []

    def __getattr__(self, kind: str) -> Callable[..., ir.Value]:
        def add(*inputs: Any, **attributes: Any) -> ir.Value:
            return self.node(kind, inputs, attributes).outputs[0]

        return add

    def node(self, kind: str, inputs: Any, attributes: dict[str, Any], num_outputs: int = 1) -> ir.Node:
        values = [each if isinstance(each, ir.Value | None) else self._constant(each) for each in inputs]
        name = f"{self.prefix}/{kind}_{len(self.nodes)}"
        outputs = [ir.Value(name=f"{name}.{n}") for n in range(num_outputs)]
        self.nodes.append(ir.node(kind, values, attributes, outputs=outputs, name=name))
        return self.nodes[-1]

    def _constant(self, numbers: Any) -> ir.Value:
        array = np.asarray(numbers)
        return self.Constant(value=ir.tensor(array.astype(np.float32 if array.dtype.kind == "f" else np.int64)))

    def slice(self, x: ir.Value, axis: int, start: int, stop: int) -> ir.Value:
        return self.Slice(x, [start], [stop], [axis])
