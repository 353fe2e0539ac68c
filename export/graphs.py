"""An ONNX graph together with its card."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from panoexport.runtime import Card, Engine, InputError, backends, model_files, progress
from panoexport.runtime import card as cards
from panoexport.runtime.evaluation import checks, differences

from . import passes
from .placement import place_precision


@dataclass
class Graph:
    model: ir.Model
    card: Card

    @classmethod
    def read(cls, path: Path) -> "Graph":
        card = model_files.read_card(path)
        if card.is_engine:
            raise InputError(f"{path} is already a TensorRT engine; give the ONNX file")
        try:
            model = ir.from_proto(onnx.load(path, format="protobuf", load_external_data=False))
        except DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from error
        passes.unpack(model)
        return cls(model, card)

    def copy(self) -> "Graph":
        """A graph that can be rewritten without changing this one. The weights are shared."""
        return Graph(self.model.clone(), self.card)

    def stamp(self, *packages: str) -> None:
        """Record what built it."""
        versions = {name: version(name) for name in ("panoexport", *packages)}
        self.card = replace(self.card, built_with={**self.card.built_with, **versions})

    def mark_precision(self) -> differences.Difference | None:
        """Decide what an FP32 graph would run in FP16, unless its network has said so. This takes several runs.

        Returns:
            What FP16 costs, if that had to be measured.
        """
        is_marked = any(str(node.name).startswith(passes.marks.HALF_MARK) for node in self.model.graph)
        return None if is_marked else place_precision(self)

    def to_half(self) -> None:
        self.mark_precision()
        self.to_half_as_marked()

    def to_checked_half(self) -> differences.Difference:
        """`to_half`, which fails if the result is too far from this graph with a GPU's rounding."""
        measured, full = self.mark_precision(), self.copy()
        self.to_half_as_marked()
        if measured and measured.passed:
            return measured
        progress.log.info("Checking FP16 on the CPU, with a GPU's rounding")
        return checks.require_match(self.run_like_gpu(), full.run())

    def to_half_as_marked(self) -> None:
        passes.ToHalf()(self.model)
        self.card = replace(self.card, precision="fp16")

    def to_bytes(self) -> bytes:
        self.model.producer_name, self.model.producer_version = "panoexport", version("panoexport")
        self.model.metadata_props[cards.KEY] = self.card.to_json()
        return ir.to_proto(self.model).SerializeToString()

    def for_tensorrt(self) -> "Graph":
        """The graph as the builder is given it."""
        graph = self.copy()
        passes.flatten(graph.model)
        passes.sum_in_float(graph.model, graph.card.architecture)
        return graph

    def run(self, device: str = "cpu") -> Engine:
        return Engine(backends.open_onnx(self.to_bytes(), self.card, device))

    def run_like_gpu(self) -> Engine:
        """On the CPU, with FP16 rounded wherever a GPU would round it."""
        if self.card.precision == "fp32":
            return self.run()
        rounded = self.for_tensorrt()
        passes.round_like_gpu(rounded.model)
        engine = rounded.run()
        engine.library += " with a GPU's rounding"
        return engine
