"""Which layers of a graph may run in INT8."""

from dataclasses import dataclass

import onnx_ir as ir

from panoexport import export

_WEIGHTED = "Conv", "MatMul"
#: Which input of each sampling operator holds coordinates.
_COORDINATES = {"SphericalSample": 2, "GridSample": 1}


@dataclass(frozen=True)
class Layer:
    """A convolution or a linear layer. Names are those of nodes and values, in either precision.

    Attributes:
        source: the activation that sets its input's range: the input itself, before any wrap padding.
        shortcut: the (Add node, value) of a residual that joins its output.
    """

    node: str
    source: str
    shortcut: tuple[str, str] | None
    multiply_adds: int


def _is_weighted(node: ir.Node) -> bool:
    return node.op_type in _WEIGHTED and node.inputs[1] is not None and node.inputs[1].is_initializer()


def _offset_layers(graph: ir.Graph) -> set[ir.Node]:
    """The layers whose outputs become sampling coordinates."""
    coordinates = [node.inputs[_COORDINATES[node.op_type]] for node in graph if node.op_type in _COORDINATES]
    return export.flow.upstream(coordinates, stop_at=_is_weighted)


def _unwrapped(value: ir.Value) -> ir.Value:
    node = value.producer()
    if node is not None and node.op_type == "Concat" and len(node.inputs) == 3:
        left, middle, right = node.inputs
        edges = [edge and edge.producer() for edge in (left, right)]
        if middle is not None and all(edge and edge.op_type == "Slice" and edge.inputs[0] is middle for edge in edges):
            return middle
    return value


def _shortcut(conv: ir.Node) -> tuple[str, str] | None:
    """TensorRT fuses a residual Add into an INT8 convolution only if the other branch is quantised too."""
    users = conv.outputs[0].consumers()
    if conv.op_type != "Conv" or len(users) != 1 or users[0].op_type != "Add":
        return None
    first, second = users[0].inputs
    other = second if first is conv.outputs[0] else first
    producer = None if other is None else other.producer()
    if other is None or producer is None or other.shape != conv.outputs[0].shape:
        return None
    if producer.op_type == "Conv" and first is not conv.outputs[0]:
        return None  # of two convolutions that meet, only the first absorbs the Add
    return str(users[0].name), str(other.name)


def find_layers(half: ir.Graph) -> list[Layer]:
    """The candidates of an FP16 graph.

    Whatever the FP16 conversion kept in FP32 is no candidate: score normalisation, DOPNet's mask logit
    and the heads. Nor are the layers that steer sampling, or depthwise convolutions, which gain nothing.
    """
    offset_layers, layers = _offset_layers(half), []
    for node in half:
        if _is_weighted(node) and node not in offset_layers and node.attributes.get_int("group", 1) == 1:
            source = node.inputs[0]
            if source is not None and source.dtype == ir.DataType.FLOAT16:
                layers.append(
                    Layer(str(node.name), str(_unwrapped(source).name), _shortcut(node), export.multiply_adds(node))
                )
    return layers
