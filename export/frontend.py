"""A camera's own frames straight into the graph: resizing or stitching, channel order, and levelling.

It needs no torch, so it can be added on the robot to a file of any precision. It always computes in FP32.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from panoexport.runtime import Card, InputError, Lenses, PanoexportError, Picture, files, read_picture
from panoexport.runtime.backends import host_inputs, ort
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures, resizing

from . import frontend_nodes, passes
from .graphs import Graph

#: The most that the front end's picture may differ from the host's, on average, in grey levels.
_MEAN_LIMIT = 0.5


@dataclass(frozen=True)
class Frontend:
    """What the graph does to a frame before the network.

    Attributes:
        frame_size: (width, height) of the frames to take and resize.
        level: take a `rotation` too, and level each frame by it.
        bgr: take frames in OpenCV's channel order.
        lenses: take raw fisheye frames from these lenses, by default at their own size, and stitch and level them.
    """

    frame_size: resizing.Size | None = None
    level: bool = False
    bgr: bool = False
    lenses: files.PathLike | Lenses | None = None

    def __bool__(self) -> bool:
        return self != Frontend()

    def describe(self, card: Card) -> Card:
        """The card that a model would have with this front end."""
        if not self:
            return card
        frame_size, lenses = self.frame_size, None if self.lenses is None else Lenses.read(self.lenses)
        if lenses:
            frame_size = frame_size or lenses.frame_size
            lenses.check_frame(frame_size, "the input size")
        elif frame_size and not pictures.is_full_sphere(frame_size):
            raise InputError("the input size of a panorama must be 2:1; got {}x{}".format(*frame_size))
        if frame_size:
            _check_limits(frame_size, card.batch)
        wanted = replace(
            card,
            frame_size=None if frame_size == card.input_size else frame_size,
            level=self.level or lenses is not None,  # a raw frame cannot be levelled before it is stitched
            bgr=self.bgr,
            lenses=None if lenses is None else lenses.to_dict(),
        )
        if (card.frame_size or card.level or card.bgr) and wanted != card:
            raise InputError("this file was already made for a camera's frames: start from a plain export")
        return wanted

    def add_to(self, graph: Graph) -> Graph:
        """A copy of `graph` with this front end, which has been checked against the host's preprocessing."""
        card = self.describe(graph.card)
        if card == graph.card:
            return graph
        _check_against_host(card)
        result = Graph(graph.model.clone(), card)
        body = result.model.graph
        (old_input,) = body.inputs
        (cast,) = old_input.consumers()
        inputs, nodes, pixels = frontend_nodes.build(card)
        cast.outputs[0].replace_all_uses_with(pixels)
        body.insert_before(cast, nodes)
        body.remove(cast, safe=True)
        body.inputs[:] = inputs
        passes.tidy_frontend(result.model)
        return result


def _check_limits(size: resizing.Size, batch: int) -> None:
    width, height = size
    fits = 64 <= width <= pictures.MAX_WIDTH and 32 <= height <= pictures.MAX_HEIGHT
    if not fits or 3 * batch * width * height >= 2**31:
        raise InputError(
            f"the input size must be from 64x32 to {pictures.MAX_WIDTH}x{pictures.MAX_HEIGHT}, "
            f"and under 2 GiB a batch; got {width}x{height}"
        )


def run_alone(card: Card, frame: NDArray, rotation: NDArray) -> NDArray:
    """What the card's front end makes of one frame, in ONNX Runtime: [H, W, 3] float32 RGB."""
    card = replace(card, batch=1)
    inputs, nodes, pixels = frontend_nodes.build(card)
    pixels.type = ir.TensorType(ir.DataType.FLOAT)
    body = ir.Graph(inputs, [pixels], nodes=nodes, opset_imports={"": passes.OPSET}, name="frontend")
    model = ir.Model(body, ir_version=passes.IR_VERSION)
    passes.tidy_frontend(model)
    session = ort.session(ir.to_proto(model).SerializeToString())
    return session.run(None, host_inputs(card, [frame], [rotation]))[0][0]


def _check_against_host(card: Card) -> None:
    rgb = read_picture(checks.ROOMS[0]).at(card.graph_size)
    rotation = sphere.level_frame(sphere.unit_up(checks.LEANING))
    expected = Picture(rgb, lenses=card.built_in_lenses).at(card.input_size, card.resize)
    if card.level:
        expected = sphere.rotate(expected, rotation)
    difference = np.abs(run_alone(card, rgb[..., ::-1] if card.bgr else rgb, rotation) - expected).mean()
    if not difference <= _MEAN_LIMIT:
        raise PanoexportError(
            f"nothing was written: the graph's preprocessing differs from the host's by {difference:.2f} grey levels"
        )
