"""A camera's own frames straight into the graph: resizing, channel order and levelling as ONNX nodes.

It needs no torch, so it can be added on the robot to a file of any precision. It always computes in FP32.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from panoexport.runtime import Card, InputError, PanoexportError, Picture, read_picture
from panoexport.runtime.backends import host_inputs, ort
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures, resizing

from . import passes
from .graphs import Graph
from .ops import Ops

#: The most that the front end's picture may differ from the host's, on average, in grey levels.
_MEAN_LIMIT = 0.5


@dataclass(frozen=True)
class Frontend:
    """What the graph does to a frame before the network. The names are the card's.

    Attributes:
        frame_size: (width, height) of the frames to take and resize.
        level: take a `rotation` too, and level each frame by it.
        bgr: take frames in OpenCV's channel order.
    """

    frame_size: resizing.Size | None = None
    level: bool = False
    bgr: bool = False

    @classmethod
    def of(cls, card: Card) -> "Frontend":
        return cls(card.frame_size, card.level, card.bgr)

    def __bool__(self) -> bool:
        return self != Frontend()

    def describe(self, card: Card) -> Card:
        """The card that a model would have with this front end."""
        if not self:
            return card
        frame_size = None if self.frame_size == card.input_size else self.frame_size
        if frame_size:
            _check_size(frame_size, card.batch)
        wanted = replace(card, frame_size=frame_size, level=self.level, bgr=self.bgr)
        if Frontend.of(card) and wanted != card:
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
        inputs, nodes, pixels = _build(card)
        cast.outputs[0].replace_all_uses_with(pixels)
        body.insert_before(cast, nodes)
        body.remove(cast, safe=True)
        body.inputs[:] = inputs
        passes.tidy_frontend(result.model)
        return result


def _check_size(size: resizing.Size, batch: int) -> None:
    width, height = size
    if (
        not pictures.is_full_sphere(size)
        or not 32 <= height <= pictures.MAX_HEIGHT
        or 3 * batch * width * height >= 2**31
    ):
        raise InputError(
            f"the input size must be 2:1, from 64x32 to {pictures.MAX_WIDTH}x{pictures.MAX_HEIGHT}, "
            f"and under 2 GiB a batch; got {width}x{height}"
        )


def _build(card: Card) -> tuple[list[ir.Value], list[ir.Node], ir.Value]:
    """The graph's inputs, the front end's nodes, and their result: [B, H, W, 3] float32 RGB from 0 to 255."""
    op = Ops("frontend")
    width, height = card.graph_size
    inputs = [ir.val("image", ir.DataType.UINT8, [card.batch, height, width, 3])]
    pixels = op.Cast(inputs[0], to=ir.DataType.FLOAT)
    if card.frame_size:
        pixels = _resize(op, pixels, card)
    if card.bgr:
        pixels = op.Gather(pixels, [2, 1, 0], axis=3)
    if card.level:
        inputs.append(ir.val("rotation", ir.DataType.FLOAT, [card.batch, 3, 3]))
        pixels = _level(op, pixels, inputs[1], card.input_size)
    return inputs, op.nodes, pixels


def _resize(op: Ops, pixels: ir.Value, card: Card) -> ir.Value:
    """The host's own filter, one axis at a time, as a weighted sum of gathered pixels."""

    def along(x: ir.Value, axis: int) -> ir.Value:
        source, target = card.graph_size[2 - axis], card.input_size[2 - axis]
        indices, weights = resizing.filter_taps(source, target, card.resize)  # [K, target] each
        weights = weights.reshape(*weights.shape, *[1] * (3 - axis))
        taps = [op.Mul(op.Gather(x, at, axis=axis), weight) for at, weight in zip(indices, weights)]
        return reduce(op.Add, taps)

    if card.resize.startswith("pillow"):  # Pillow goes across, clips, and then goes down
        across = op.Clip(along(pixels, axis=2), 0.0, 255.0)
        resized = along(across, axis=1)
    else:  # rows first reads whole lines, which is cheaper
        resized = along(along(pixels, axis=1), axis=2)
    return op.Clip(op.Round(resized), 0.0, 255.0)


def _level(op: Ops, pixels: ir.Value, rotation: ir.Value, size: resizing.Size) -> ir.Value:
    """`sphere.rotate` for [B, H, W, 3] pixels and [B, 3, 3] rotations."""
    width, height = size
    lon, lat = sphere.longitudes(width), sphere.latitudes(height)[:, None]
    # Sums of products, as a matrix product may run in TF32 and move a ray by a tenth of a pixel.
    matrix = op.Unsqueeze(rotation, [3, 4])
    forward, left, up = (op.Gather(matrix, column, axis=2) for column in range(3))  # [B, 3, 1, 1] each
    heading = op.Add(op.Mul(forward, np.cos(lon)), op.Mul(left, np.sin(lon)))
    rays = op.Add(op.Mul(heading, np.cos(lat)), op.Mul(up, np.sin(lat)))  # [B, 3, H, W]
    x, y, z = (op.Gather(rays, axis, axis=1) for axis in range(3))

    reach = op.Sqrt(op.Add(op.Mul(x, x), op.Mul(y, y)))
    across = op.Mul(_atan2(op, y, x), -width / (width + 2) / math.pi)  # the map is a column wider on each side
    down = op.Mul(op.Atan(op.Div(z, op.Max(reach, 1e-9))), -2 / math.pi)
    grid = op.Concat(op.Unsqueeze(across, [3]), op.Unsqueeze(down, [3]), axis=3)

    maps = op.Transpose(pixels, perm=[0, 3, 1, 2])
    wrapped = op.Concat(op.slice(maps, 3, width - 1, width), maps, op.slice(maps, 3, 0, 1), axis=3)
    levelled = op.GridSample(wrapped, grid, padding_mode="border")
    return op.Transpose(levelled, perm=[0, 2, 3, 1])


def _atan2(op: Ops, y: ir.Value, x: ir.Value) -> ir.Value:
    angle = op.Atan(op.Div(y, op.Max(op.Abs(x), 1e-9)))
    half_turn = op.Where(op.Less(y, 0.0), -math.pi, math.pi)
    return op.Where(op.Less(x, 0.0), op.Sub(half_turn, angle), angle)


def run_alone(card: Card, frame: NDArray, rotation: NDArray) -> NDArray:
    """What the card's front end makes of one frame, in ONNX Runtime: [H, W, 3] float32 RGB."""
    card = replace(card, batch=1)
    inputs, nodes, pixels = _build(card)
    pixels.type = ir.TensorType(ir.DataType.FLOAT)
    body = ir.Graph(inputs, [pixels], nodes=nodes, opset_imports={"": passes.OPSET}, name="frontend")
    model = ir.Model(body, ir_version=passes.IR_VERSION)
    passes.tidy_frontend(model)
    session = ort.session(ir.to_proto(model).SerializeToString())
    return session.run(None, host_inputs(card, [frame], [rotation]))[0][0]


def _check_against_host(card: Card) -> None:
    rgb = read_picture(checks.ROOMS[0]).at(card.graph_size)
    rotation = sphere.level_frame(sphere.unit_up(checks.LEANING))
    expected = Picture(rgb).at(card.input_size, card.resize)
    if card.level:
        expected = sphere.rotate(expected, rotation)
    difference = np.abs(run_alone(card, rgb[..., ::-1] if card.bgr else rgb, rotation) - expected).mean()
    if not difference <= _MEAN_LIMIT:
        raise PanoexportError(
            f"nothing was written: the graph's preprocessing differs from the host's by {difference:.2f} grey levels"
        )
