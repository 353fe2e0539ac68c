"""Writing a screening network as the ONNX file that the runtime opens."""

import numpy as np
import onnx_ir as ir
import torch

from panoexport import export
from panoexport.runtime.screening.classifier import Classifier

#: Smaller weights stay in FP32. Among them are the depthwise convolutions, where rounding costs most.
_LEAST_ELEMENTS = 2**13


def _round_to_8_bits(graph: ir.Graph) -> None:
    for weight in list(graph.initializers.values()):
        assert weight.const_value is not None
        values = weight.const_value.numpy()
        if values.size >= _LEAST_ELEMENTS and values.ndim == 4:
            scale = np.abs(values).max(axis=(1, 2, 3), keepdims=True) / 127
            steps = np.round(values / scale).astype(np.int8)
            export.passes.pack(graph, weight, steps, scale, np.zeros_like(scale))


def save(network: torch.nn.Module, classifier: Classifier, in_8_bits: bool = False) -> None:
    """Replace a classifier's file with a network from [B, H, W, 3] uint8 RGB to [B, 2] log odds."""
    example = torch.zeros(2, *classifier.size[::-1], 3, dtype=torch.uint8)
    program = torch.onnx.export(
        network.eval(), (example,), dynamic_shapes=[{0: "batch"}], output_names=["odds"], verbose=False
    )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # they hold this machine's paths
    if in_8_bits:
        _round_to_8_bits(program.model.graph)
    program.save(classifier.weights)
