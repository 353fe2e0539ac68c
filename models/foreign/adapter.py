"""A user's network behind the interface of ours: RGB in [0, 1] goes in, and outputs come out by our names."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from panoexport.runtime import output_choice
from panoexport.runtime.description import Description

from .code import user_code


def _cpu_for_cuda(value: Any) -> Any:
    is_device = isinstance(value, str | torch.device)
    return torch.device("cpu") if is_device and str(value).startswith("cuda") else value


class _OnCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.cuda:
            return args[0]
        if func is Tensor.type and len(args) == 2 and getattr(args[1], "is_cuda", False):
            return args[0].to(args[1].dtype)  # x.type(torch.cuda.FloatTensor)
        kwargs = {name: _cpu_for_cuda(value) for name, value in (kwargs or {}).items()}
        return func(*map(_cpu_for_cuda, args), **kwargs)


def on_cpu() -> TorchFunctionMode:
    """A block, in this thread only, in which `.cuda()`, `.to("cuda")` and `device="cuda"` all mean the CPU."""
    return _OnCpu()


def _named_tensors(result: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Every tensor in nested tuples, lists, dicts and dataclasses, with names such as "2" and "aux.depth"."""
    if isinstance(result, Tensor):
        yield name or "0", result
        return
    if hasattr(result, "_asdict"):
        result = result._asdict()
    elif isinstance(result, tuple | list):
        result = dict(enumerate(result))
    elif is_dataclass(result):
        result = vars(result)
    if isinstance(result, Mapping):
        for key, value in result.items():
            part = ".".join(map(str, key)) if isinstance(key, tuple) else str(key)
            yield from _named_tensors(value, f"{name}.{part}" if name else part)


def _map_tensors(function: Callable[[Tensor], Tensor], value: Any) -> Any:
    """Apply `function` to a tensor, or in place to those in nested lists and dicts."""
    if type(value) is Tensor:
        return function(value)
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            if (mapped := _map_tensors(function, value[key])) is not value[key]:
                value[key] = mapped
    return value


class Adapter(nn.Module):
    """Normalises [B, 3, H, W] pictures for `network`, and gives its outputs our names and shapes."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, description: Description) -> None:
        super().__init__()
        self.network, self.description = network, description
        mean, std = description.mean_and_std
        self.register_buffer("mean", torch.tensor(mean).reshape(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).reshape(3, 1, 1), persistent=False)
        self._normalises = mean + std != [0, 0, 0, 1, 1, 1]
        self._sources: dict[str, output_choice.Source] = {}

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        if self._normalises:
            image = (image - self.mean) / self.std
        image = image.contiguous()  # ours are channels-last, on which research code's `view` fails
        with torch.cuda.device(image.device) if image.is_cuda else on_cpu():
            results = dict(_named_tensors(self.network(image)))
        if not self._sources:
            shapes = {name: tuple(value.shape) for name, value in results.items()}
            self._sources = output_choice.choose(self.description, shapes, len(image))

        outputs = {}
        for name, source in self._sources.items():
            maps = results[source.name].float().reshape(image.shape[0], *source.maps)
            if not torch.is_grad_enabled():
                maps = maps.detach()  # it may be a view of a parameter
            if source.resized:
                maps = F.interpolate(maps, source.resized, mode="bilinear")
            outputs[name] = maps.reshape(image.shape[0], *source.shape)
        return outputs

    def sources(self) -> dict[str, str]:
        """The network's own name for each of our outputs. It is run once if it has not been yet."""
        if not self._sources:
            assert self.description.size is not None
            width, height = self.description.size
            failure = f"{type(self.network).__name__} fails on a {width}x{height} picture"
            with user_code(failure, "check --size"), torch.no_grad():
                ramp = torch.linspace(0, 1, width, device=self.mean.device)
                self(ramp.repeat(1, 3, height, 1))
        return {name: source.name for name, source in self._sources.items()}

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Adapter":
        """`to(device)` also moves tensors that are plain attributes, which `on_cpu` left on the CPU."""
        for module in self.network.modules():
            for name, value in vars(module).items():
                if name not in ("_parameters", "_buffers", "_modules"):
                    vars(module)[name] = _map_tensors(fn, value)
        return super()._apply(fn, recurse)
