"""The CPU run of an FP16 graph that rounds as a GPU does."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
from helpers import refused, small_model

from panoexport import export, models
from panoexport.export import passes, tracing
from panoexport.models.layers.precision import to_float, to_half
from panoexport.runtime import backends
from panoexport.runtime.backends import ort


def run_rounded(module, x):
    model = tracing._trace(module, (x,), input_names=["x"])
    passes.ToHalf()(model)
    passes.flatten(model)
    passes.round_like_gpu(model)
    return ort.session(ir.to_proto(model).SerializeToString()).run(None, {"x": x.numpy()})[0]


def test_every_result_is_rounded_and_may_overflow():
    class Steps(torch.nn.Module):
        def forward(self, x):
            return to_float(((to_half(x) + 1000) - 1000) * 300 / 7)

    x = torch.tensor([0.1, 0.3, 1.26, 77.7, 300])
    expected = (((x.half() + 1000) - 1000) * 300 / 7).float().numpy()
    assert expected[0] == 0 and np.isinf(expected[-1])
    np.testing.assert_array_equal(run_rounded(Steps(), x), expected)


@pytest.mark.parametrize("terms", [64, 4096])
def test_a_long_sum_drifts_as_far_as_one_that_is_kept_in_fp16(terms):
    class Product(torch.nn.Linear):
        def forward(self, x):
            return to_float(super().forward(to_half(x)))

    torch.manual_seed(0)
    layer, x = Product(terms, 64, bias=False).half().float(), torch.randn(64, terms).half().float()
    weight, running = layer.weight.detach(), torch.zeros(64, 64)
    for start in range(0, terms, 16):
        running = (running + x[:, start : start + 16] @ weight[:, start : start + 16].T).half().float()
    exact = (x @ weight.T).numpy()
    assert np.std(run_rounded(layer, x) - exact) == pytest.approx(np.std(running.numpy() - exact), rel=0.25)


def test_fp32_products_of_an_fp16_graph_read_their_inputs_as_tf32():
    layer, x = torch.nn.Linear(1, 1, bias=False), torch.tensor([[1.0004], [3.14159], [2.0**20 + 300]])
    torch.nn.init.ones_(layer.weight)
    np.testing.assert_array_equal(run_rounded(layer, x)[:, 0], [1, np.float16(3.14159), 2**20])


def test_an_lstm_is_rounded_at_every_step():
    class Sequence(torch.nn.LSTM):
        def forward(self, x):
            return to_float(super().forward(to_half(x))[0])

    torch.manual_seed(0)
    network, x = Sequence(8, 16, num_layers=2, bidirectional=True), torch.randn(40, 2, 8)
    exact = network(x).detach().numpy()
    assert 1e-5 < np.abs(run_rounded(network, x) - exact).max() < 2e-3


def test_marks_can_put_any_nodes_in_fp16(lite, room):
    graph = export.read_graph("panolite")
    stem = [node.name for node in graph.model.graph if node.name.startswith("encoder.conv1")]
    passes.mark_half(graph.model, stem)
    graph.to_half()
    onnx.checker.check_model(graph.to_bytes(), full_check=True)
    halved = {node.name for node in graph.model.graph if node.outputs[0].dtype == ir.DataType.FLOAT16}
    assert {name for name in halved if not name.startswith("narrow.")} == set(stem)
    assert 0 < np.abs(graph.run_like_gpu().raw(room)["depth"] / lite.raw(room)["depth"] - 1).mean() < 1e-3


@pytest.mark.skipif(backends.cuda.gpu_count() > 0, reason="a GPU checks the engine itself")
def test_trt_refuses_what_only_a_gpus_rounding_would_spoil():
    model = small_model("panolite")
    # The same function in FP32, by way of a sum that FP16 cannot hold to better than half a unit.
    model.network.merge4.coarse.bias.data += 1500
    model.network.merge4.fine.bias.data -= 1500
    models.save(model, "net.pt")
    export.export_onnx("net.pt")
    assert "with a GPU's rounding does not match" in refused("trt", "--fp16")
