"""Questions about how values flow through a graph."""

from collections.abc import Callable, Iterable

import onnx_ir as ir


def inputs_of(node: ir.Node) -> list[ir.Value]:
    """Without the optional inputs that are absent."""
    return [value for value in node.inputs if value is not None]


def shape_of(value: ir.Value | None) -> tuple[int, ...]:
    assert value is not None and value.shape is not None
    return value.shape.numpy()


def varying_values(graph: ir.Graph) -> set[ir.Value]:
    """The values that depend on the graph's inputs. All others are the same in every run."""
    varying = set(graph.inputs)
    for node in graph:
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    return varying


def upstream(values: Iterable[ir.Value | None], stop_at: Callable[[ir.Node], bool]) -> set[ir.Node]:
    """The nodes that `values` come from, back to and including those for which `stop_at` is true."""
    pending, found = list(values), set()
    while pending:
        value = pending.pop()
        node = None if value is None else value.producer()
        if node is not None and node not in found:
            found.add(node)
            if not stop_at(node):
                pending += node.inputs
    return found


def replace_node(node: ir.Node, nodes: list[ir.Node], result: ir.Value) -> None:
    """Put `nodes` in the place of `node`, whose one output `result` stands in for."""
    assert node.graph is not None
    ir.convenience.replace_nodes_and_values(node.graph, node, [node], nodes, node.outputs, [result])
