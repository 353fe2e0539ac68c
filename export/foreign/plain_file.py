"""Reading a plain ONNX file, and finding what it takes."""

from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError

from panoexport.runtime import InputError
from panoexport.runtime.errors import first_line
from panoexport.runtime.inputs.resizing import Size

#: Our exports are one file, and protobuf stops here.
_MOST_BYTES = 2**31


class PictureInput(NamedTuple):
    name: str
    #: Whether it is [B, H, W, 3] and not [B, 3, H, W].
    channels_last: bool
    batch: int
    size: Size


def read(path: Path) -> onnx.ModelProto:
    """The model, with any weights that it keeps in files beside it."""
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} has no panoexport model card, and is cut short or is not an ONNX file") from error
    if not proto.graph.node:
        raise InputError(f"{path} has no panoexport model card, and holds no ONNX graph")
    entries = [entry for tensor in proto.graph.initializer for entry in tensor.external_data]
    parts = {path.parent / entry.value for entry in entries if entry.key == "location"}
    if missing := sorted(part for part in parts if not part.is_file()):
        raise InputError(f"{path} keeps its weights in {missing[0]}, which is not there: copy the two together")
    if sum(part.stat().st_size for part in (path, *parts)) >= _MOST_BYTES:
        raise InputError(f"{path} has over 2 GiB of weights, which one ONNX file cannot hold")
    try:
        onnx.load_external_data_for_model(proto, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"the weights beside {path} cannot be read: {first_line(error)}") from error
    is_quantised = any(node.op_type == "DequantizeLinear" for node in proto.graph.node)
    if is_quantised or any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in proto.graph.initializer):
        raise InputError(f"{path} is already FP16 or INT8: give the FP32 export, which results are checked against")
    return proto


def picture_input(proto: onnx.ModelProto, path: Path, size: Size | None, batch: int) -> PictureInput:
    """The model's one input. `size` and `batch` fill the axes that it leaves open."""
    weights = {tensor.name for tensor in proto.graph.initializer}
    inputs = [value for value in proto.graph.input if value.name not in weights]
    if len(inputs) != 1:
        names = ", ".join(value.name for value in inputs) or "nothing"
        raise InputError(f"{path} takes {names}: export it with the picture as its only input")
    tensor = inputs[0].type.tensor_type
    shape = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    channels_last = shape[3:] == [3]
    if tensor.elem_type != onnx.TensorProto.FLOAT or len(shape) != 4 or not (channels_last or shape[1] in (3, None)):
        found = onnx.helper.printable_type(inputs[0].type)
        raise InputError(
            f"{path} has no panoexport model card, and takes {found}: "
            "export it to take float32 [B, 3, H, W] or [B, H, W, 3]"
        )
    if batch != 1 and shape[0] not in (None, batch):
        raise InputError(f"{path} has a fixed batch of {shape[0]}: leave out --batch")

    height, width = shape[1:3] if channels_last else shape[2:]
    if height is not None and width is not None:
        if width != 2 * height:
            raise InputError(f"{path} takes {width}x{height} pictures: export it for a whole panorama, which is 2:1")
        if size not in (None, (width, height)):
            raise InputError(f"{path} takes {width}x{height} pictures: pass --size {width}x{height}, or leave it out")
        size = width, height
    if size is None:
        raise InputError(f"{path} has a dynamic height or width: pass --size WxH, the size that it was trained at")
    return PictureInput(inputs[0].name, channels_last, shape[0] or batch, size)
