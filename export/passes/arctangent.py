"""Before: Atan, which levelling needs and ONNX Runtime has no CUDA kernel for; one such node costs the CUDA graph.
After: the half-angle formula and an odd polynomial, good to a millionth of a radian.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from onnxscript import rewriter

_NODES = np.cos(np.linspace(0, np.pi / 2, 64, endpoint=False))
#: 2 atan(t) / t as a polynomial in t squared, highest power first.
_COEFFICIENTS = np.polyfit(_NODES**2, 2 * np.arctan(_NODES) / _NODES, 7)


def _polynomial(op: Any, x: ir.Value) -> ir.Value:
    def number(value: float) -> ir.Value:
        return op.Constant(value_float=float(value))

    x = op.Clip(x, number(-1e9), number(1e9))
    t = op.Div(x, op.Add(op.Sqrt(op.Add(op.Mul(x, x), number(1))), number(1)))
    square, total = op.Mul(t, t), number(_COEFFICIENTS[0])
    for coefficient in _COEFFICIENTS[1:]:
        total = op.Add(op.Mul(total, square), number(coefficient))
    return op.Mul(total, t)


EXPAND_ATAN = rewriter.RewriteRule(lambda op, x: op.Atan(x), _polynomial)
