"""The host's preprocessing as ONNX nodes: resizing or stitching, channel order, and levelling."""

import math
from functools import reduce

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from panoexport.runtime import Card, Lenses
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import resizing, stitching
from panoexport.runtime.inputs.resizing import Size

from .ops import Ops


def build(card: Card) -> tuple[list[ir.Value], list[ir.Node], ir.Value]:
    """The graph's inputs, the front end's nodes, and their result: [B, H, W, 3] float32 RGB from 0 to 255."""
    op = Ops("frontend")
    width, height = card.graph_size
    inputs = [ir.val("image", ir.DataType.UINT8, [card.batch, height, width, 3])]
    pixels = op.Cast(inputs[0], to=ir.DataType.FLOAT)
    if lenses := card.built_in_lenses:
        pixels = _stitch(op, pixels, lenses, card)
    elif card.frame_size:
        pixels = _resize(op, pixels, card.frame_size, card.input_size, card.resize)
    if card.bgr:
        pixels = op.Gather(pixels, [2, 1, 0], axis=3)
    if card.level:
        inputs.append(ir.val("rotation", ir.DataType.FLOAT, [card.batch, 3, 3]))
        pixels = _level(op, pixels, inputs[1], card.input_size)
    return inputs, op.nodes, pixels


def _resize(op: Ops, pixels: ir.Value, source: Size, target: Size, filter_name: str) -> ir.Value:
    """The host's own filter, one axis at a time, as a weighted sum of gathered pixels."""

    def along(x: ir.Value, axis: int) -> ir.Value:
        indices, weights = resizing.filter_taps(source[2 - axis], target[2 - axis], filter_name)  # [K, target] each
        weights = weights.reshape(*weights.shape, *[1] * (3 - axis))
        taps = [op.Mul(op.Gather(x, at, axis=axis), weight) for at, weight in zip(indices, weights)]
        return reduce(op.Add, taps)

    if filter_name.startswith("pillow"):  # Pillow goes across, clips, and then goes down
        across = op.Clip(along(pixels, axis=2), 0.0, 255.0)
        resized = along(across, axis=1)
    else:  # rows first reads whole lines, which is cheaper
        resized = along(along(pixels, axis=1), axis=2)
    return op.Clip(op.Round(resized), 0.0, 255.0)


def _stitch(op: Ops, pixels: ir.Value, lenses: Lenses, card: Card) -> ir.Value:
    """`stitching.stitch`: raw [B, h, w, 3] fisheye frames to [B, H, W, 3] panoramas."""
    tables = stitching.tables(lenses, card.graph_size, card.input_size)
    if tables.shrunk_size != card.graph_size:
        pixels = _resize(op, pixels, card.graph_size, tables.shrunk_size, "area")
    maps = op.Transpose(pixels, perm=[0, 3, 1, 2])

    def sample(xy: NDArray) -> ir.Value:
        """[B, 3, h, w] from [h, w, 2] positions in pixels."""
        grid = (2 * xy + 1) / tables.shrunk_size - 1
        return op.GridSample(maps, op.Expand(grid[None], [card.batch, 1, 1, 1]), padding_mode="border")

    views = [sample(xy) for xy in tables.xy]
    if tables.seam_xy.size:
        means = op.Add(op.ReduceMean(sample(tables.seam_xy), [3]), 1.0)  # [B, 3, 2, 1]
        first, second = op.slice(means, 2, 0, 1), op.slice(means, 2, 1, 2)
        gain = op.Clip(op.Sqrt(op.Div(second, first)), 1 / stitching.MAX_GAIN, stitching.MAX_GAIN)
        views = [op.Min(view, 255.0) for view in (op.Mul(views[0], gain), op.Div(views[1], gain))]
    blended = reduce(op.Add, [op.Mul(view, weight) for view, weight in zip(views, tables.weight)])
    return op.Transpose(blended, perm=[0, 2, 3, 1])


def _level(op: Ops, pixels: ir.Value, rotation: ir.Value, size: Size) -> ir.Value:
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
