"""Finding the lines at which a picture's contents decide a tensor's shape, or which Python code runs.

An engine has fixed shapes and no Python. The TorchScript exporter would record whatever its one picture did.
"""

import inspect
import logging
import traceback
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from panoexport.runtime import InputError

from .code import source_line

log = logging.getLogger("panoexport")


def _tensors(nested: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor) and leaf.layout == torch.strided]


def _running_line() -> str:
    return source_line(traceback.walk_stack(inspect.currentframe())) or "an unknown line"


class _Follower(TorchDispatchMode):
    """Follows a picture through a forward pass. Tensors are known by their storage, which covers their views.

    Attributes:
        reached: each storage that depends on the picture, with the line that gave it a varying shape, or "".
        reads: (line, number) for each number that Python took out of such a storage.
    """

    def __init__(self, image: Tensor) -> None:
        super().__init__()
        self.reached = WeakIdKeyDictionary({image.untyped_storage(): ""})
        self.reads: list[tuple[str, Any]] = []

    def lines(self, nested: Any) -> list[str]:
        """The entries in `reached` of the tensors in `nested`."""
        storages = [tensor.untyped_storage() for tensor in _tensors(nested)]
        return [self.reached[storage] for storage in storages if storage in self.reached]

    def _shape_varies(self, operator: Any, args: Any) -> bool:
        if operator is torch.ops.aten.index.Tensor:
            masks = [index for index in _tensors(args[1]) if index.dtype in (torch.bool, torch.uint8)]
            return bool(self.lines(masks))
        return torch.Tag.dynamic_output_shape in operator.tags

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        name = operator.overloadpacket.__name__
        takes_only_the_shape = name.endswith("_like") or name.startswith("new_")
        if (lines := self.lines([args, kwargs])) and not takes_only_the_shape:
            line = max(lines) or (_running_line() if self._shape_varies(operator, args) else "")
            for tensor in _tensors(result):
                self.reached[tensor.untyped_storage()] = line
            if torch.Tag.data_dependent_output in operator.tags:
                self.reads.append((_running_line(), result))
        return result


def _reads(network: nn.Module, image: Tensor) -> list[tuple[str, Any]]:
    with torch.no_grad(), _Follower(image) as follower:
        outputs = network(image)
    if line := max(follower.lines(outputs), default=""):
        raise InputError(
            f"a tensor's shape depends on the picture at {line}, which exports as NonZero or the like, and "
            "an engine needs fixed shapes: keep the whole tensor, as torch.where(mask, a, b) does"
        )
    return follower.reads


def require_static(network: nn.Module, image: Tensor) -> None:
    """Refuse a network that a recording on `image`, [B, H, W, 3] uint8, would not describe for other pictures.

    A test such as `assert not x.isnan().any()` may stay, as it comes out the same for very different pictures.
    """
    if not (reads := _reads(network, image)):
        return
    for other in (image // 16, 255 - image // 16):
        for (line, number), other_read in zip(reads, _reads(network, other)):
            if (line, number) != other_read:
                raise InputError(
                    f"Python reads a value that depends on the picture at {line}, and a graph cannot: "
                    "keep it in a tensor, and choose with torch.where"
                )
    log.warning("the export assumes that the test at %s always comes out as it did on three pictures", reads[0][0])
