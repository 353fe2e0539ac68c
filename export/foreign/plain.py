"""A plain ONNX file, which takes a normalised float picture, as one of our graphs or as the reference for one."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes import common

from panoexport.runtime import InputError, backends, output_choice
from panoexport.runtime.backends import ort
from panoexport.runtime.description import Description
from panoexport.runtime.errors import first_line

from ..graphs import Graph
from ..ops import Ops
from . import plain_file
from .opset import raise_opset
from .tidy import tidy


class PlainModel(backends.Backend):
    """Runs the file as it is, on the CPU, with NumPy before and after. `graph` moves those steps into it.

    Args:
        batch: used only if the file leaves its batch open.
    """

    library = f"{ort.LIBRARY} on the plain file"

    def __init__(self, path: Path, description: Description, batch: int = 1) -> None:
        self._proto = plain_file.read(path)
        if description.arch or description.options or description.key:
            raise InputError(f"{path} is an ONNX file, which holds its network: leave out --arch and --key")
        self._input = plain_file.picture_input(self._proto, path, description.size, batch)
        self._description = replace(description, size=self._input.size)
        self._description.require_input(str(path))
        self._session = ort.session(path)

        batch, (width, height) = self._input.batch, self._input.size
        ramp = np.linspace(0, 255, width).astype(np.uint8)
        try:
            results = self._run(np.tile(ramp[:, None], (batch, height, 1, 3)))
        except Exception as error:  # ONNX Runtime's exceptions share no base class
            raise InputError(
                f"{path} fails on {batch} of {width}x{height} ({first_line(error)}): check --size and --batch"
            ) from error
        shapes = {name: value.shape for name, value in results.items() if isinstance(value, np.ndarray)}
        self._sources = output_choice.choose(self._description, shapes, batch)
        taken = {ours: source.name for ours, source in self._sources.items()}
        digest = hashlib.sha256(self._proto.graph.SerializeToString()).hexdigest()
        self.card = replace(self._description.card("onnx", taken, f"sha256:{digest}"), batch=batch)

    def _run(self, image: NDArray) -> dict[str, NDArray]:
        """The file's own outputs for [B, H, W, 3] uint8 RGB."""
        mean, std = self._description.mean_and_std
        pixels = ((image / 255 - mean) / std).astype(np.float32)
        if not self._input.channels_last:
            pixels = pixels.transpose(0, 3, 1, 2)
        results = self._session.run(None, {self._input.name: pixels})
        return {output.name: result for output, result in zip(self._session.get_outputs(), results)}

    def submit(self, frames: Sequence[backends.Frame], rotations: Sequence[NDArray]) -> Callable[[], backends.Outputs]:
        results = self._run(backends.host_inputs(self.card, frames, rotations)["image"])
        outputs = {}
        for ours, source in self._sources.items():
            maps = results[source.name].astype(np.float32).reshape(-1, *source.maps[1:])
            if source.resized:
                maps = np.array([cv2.resize(each, source.resized[::-1]) for each in maps])
            outputs[ours] = maps.reshape(-1, *source.shape)[: len(frames)]
        return lambda: outputs

    def graph(self) -> Graph:
        """The file with our input, normalisation, outputs and card."""
        model = ir.from_proto(raise_opset(self._proto))
        common.RemoveInitializersFromInputsPass()(model)
        for node in model.graph.all_nodes():
            for value in node.outputs:
                value.shape = None  # what the file says may be for any size
        self._add_outputs(model.graph)
        self._add_input(model.graph)
        graph = Graph(tidy(model), self.card)
        graph.stamp()
        return graph

    def _add_input(self, body: ir.Graph) -> None:
        op, (width, height) = Ops("input"), self.card.input_size
        mean, std = map(np.array, self._description.mean_and_std)
        image = ir.val("image", ir.DataType.UINT8, [self.card.batch, height, width, 3])
        pixels = op.Cast(image, to=ir.DataType.FLOAT)
        if not self._input.channels_last:
            pixels = op.Transpose(pixels, perm=[0, 3, 1, 2])
            mean, std = mean.reshape(3, 1, 1), std.reshape(3, 1, 1)
        pixels = op.Mul(pixels, 1 / (255 * std))
        if mean.any():
            pixels = op.Sub(pixels, mean / std)
        body.inputs[0].replace_all_uses_with(pixels)
        body.inputs[:] = [image]
        body.insert_before(body[0], op.nodes)

    def _add_outputs(self, body: ir.Graph) -> None:
        op, batch = Ops("output"), self.card.batch
        results = {value.name: value for value in body.outputs}
        body.outputs.clear()
        for ours, source in self._sources.items():
            maps = op.Reshape(op.Cast(results[source.name], to=ir.DataType.FLOAT), [batch, *source.maps])
            if source.resized:
                maps = op.Resize(maps, None, None, [batch, source.maps[0], *source.resized], mode="linear")
            output = op.Reshape(maps, [batch, *source.shape])
            output.name = ours  # any other value of that name is renamed by `tidy`
            body.outputs.append(output)
        body.extend(op.nodes)
