"""Each full-size network, once, from the authors' checkpoint form to an FP16 engine."""

from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from helpers import assert_within_fp16_tolerance, golden_errors, stand_in

from panoexport import export, models
from panoexport.export.tracing import trace
from panoexport.runtime import Card, Engine
from panoexport.runtime.evaluation import differences

PUBLISHED = [name for name in models.ARCHITECTURES if name not in ("panolite", "panobase")]


def passes_fp16_check(tested, reference):
    rows = ({key: value[0] for key, value in outputs.items()} for outputs in (tested, reference))
    return differences.summarise([differences.measure(*rows)], differences.LIMITS["fp16"]).passed


def sampling_nearest(graph):
    wrong = graph.for_tensorrt()
    for node in wrong.model.graph:
        if node.op_type in ("GridSample", "Resize"):
            node.attributes["mode"] = ir.AttrString("mode", "nearest")
    return wrong


@pytest.mark.parametrize("name", PUBLISHED)
def test_matches_the_authors_outputs_and_builds(name, shared):
    picture, tolerance = shared / "reference/input.png", 3e-4 if name == "panoformer-original" else 1e-4
    model = models.load(stand_in(name, "weights.pt"), name)
    Path("weights.pt").unlink()
    card = model.card()
    graph = export.Graph(trace(model, card), card)
    for engine in (Engine(models.TorchBackend(model.network, card, models.choose_device("cpu"))), graph.run()):
        with engine:
            exact = engine.raw(picture)
        for output, error in golden_errors(name, exact).items():
            assert error.max() < tolerance, (engine.library, output)

    live = set(graph.model.graph.inputs)
    for node in graph.model.graph:
        if live.intersection(node.inputs):
            live.update(node.outputs)
        else:
            assert node.op_type not in ("MatMul", "Gemm", "Conv"), f"{node.name} works on weights alone"

    weights = sum(4 * parameter.numel() for parameter in model.network.parameters())
    assert len(graph.to_bytes()) < 1.1 * weights
    graph.to_half()
    data = graph.to_bytes()
    onnx.checker.check_model(data, full_check=True)
    assert len(data) < 1.1 * weights / 2
    with graph.run_like_gpu() as engine:
        half = engine.raw(picture)
    if name == "led2net":
        # FP16 weights and activations alone bring it to the tolerance's edge, and the order of a CPU's sums decides
        # on which side. So ONNX Runtime is held to the tolerance, and this run to a mean that FP16 sums double.
        assert_within_fp16_tolerance(name, graph.run().raw(picture))
        assert golden_errors(name, half)["horizon"].mean() < 0.003
    else:
        assert_within_fp16_tolerance(name, half)
    assert passes_fp16_check(half, exact)
    if card.has_layout:
        for spoil in (lambda x: x[..., ::-1], lambda x: np.roll(x, 1, axis=-1)):
            assert not passes_fp16_check({key: spoil(value) for key, value in half.items()}, exact)

    if name in ("horizonnet", "dopnet"):
        with sampling_nearest(graph).run() as engine:
            assert not passes_fp16_check(engine.raw(picture), exact)

    path = Path("full.engine")
    export.write_engine(graph, path)
    assert Card.read(path).weights == card.weights
    # A table that TensorRT expanded into the plan would be read from memory on every run.
    assert path.stat().st_size < weights / 2 + 50e6
    path.unlink()
