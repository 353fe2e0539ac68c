"""Before: a LayerNormalization with a scale and no bias.
After: it has a bias of zeros.

TensorRT 10.1's parser would make up a scalar bias, and the layer is documented to take one of the scale's shape.
"""

import numpy as np
import onnx_ir as ir


class AddNormBias(ir.passes.InPlacePass):
    def call(self, model: ir.Model) -> ir.passes.PassResult:
        changed = False
        for node in model.graph:
            if node.op_type != "LayerNormalization" or (len(node.inputs) == 3 and node.inputs[2] is not None):
                continue
            scale = node.inputs[1]
            assert scale is not None and scale.shape is not None and scale.dtype is not None
            zeros = ir.tensor(np.zeros(scale.shape.numpy(), scale.dtype.numpy()), name=f"{node.name}.bias")
            bias = ir.val(zeros.name, scale.dtype, scale.shape, const_value=zeros)
            model.graph.register_initializer(bias)
            node.resize_inputs(3)
            node.replace_input_with(2, bias)
            changed = True
        return ir.passes.PassResult(model, changed)
