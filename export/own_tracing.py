"""From a user's PyTorch network to an ONNX graph, by whichever exporter can follow it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any

import onnx
import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from panoexport import models
from panoexport.models.foreign import require_static, user_code
from panoexport.runtime import Card, InputError, progress

from . import foreign, passes, tracing


class _MaskedFill(TorchFunctionMode):
    """Runs `x[mask] = 3` as `masked_fill_`. As it is written, it would export with a NonZero."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__setitem__:
            x, index, value = args
            is_mask = isinstance(index, Tensor) and index.dtype == torch.bool and index.ndim == x.ndim
            if is_mask and isinstance(value, int | float):
                func, args = Tensor.masked_fill_, (x, index, value)
        return func(*args, **(kwargs or {}))


class _Served(nn.Module):
    """`ServingWrapper` without its precision marks, which TorchScript's exporter cannot write."""

    def __init__(self, adapter: nn.Module) -> None:
        super().__init__()
        self.network = adapter

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        with _MaskedFill():
            return tuple(self.network(image.float().permute(0, 3, 1, 2) * (1 / 255)).values())


@contextmanager
def _attributes_kept(network: nn.Module) -> Iterator[None]:
    """torch.export leaves copies in place of a module's lists and dicts, which cuts them off from its hooks."""
    before = [(module, dict(vars(module))) for module in network.modules()]
    try:
        yield
    finally:
        for module, attributes in before:
            vars(module).update(attributes)


def _with_torch_export(network: nn.Module, image: Tensor, **names: Any) -> ir.Model:
    with _attributes_kept(network), redirect_stderr(io.StringIO()):  # it prints the whole graph when it fails
        model = tracing.torch_export(network, (image,), **names)
    passes.name_by_module(model)
    passes.LowerMarks()(model)
    tracing.add_our_operators(model)
    return model


@contextmanager
def _without_native_stdout() -> Iterator[None]:
    """When it fails, the exporter's C++ prints the whole graph."""
    saved = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _with_torchscript(network: nn.Module, image: Tensor, **names: Any) -> ir.Model:
    """The older exporter, which records one run and so accepts almost any Python."""
    file: Any = io.BytesIO()
    with tracing.quietly(), _without_native_stdout():
        torch.onnx.export(network.eval(), (image,), file, dynamo=False, opset_version=passes.OPSET, **names)
    return ir.from_proto(onnx.load_from_string(file.getvalue()))


def attempts(model: models.Model, card: Card) -> Iterator[ir.Model]:
    """FP32 graphs to check, until one is right: torch.export can go wrong without failing.

    What the network builds on its first call is a constant by now, since `card` took a run on one picture.
    """
    network, image, failure = _Served(model.network), tracing.example_image(card), f"{model.name} could not be traced"
    names = {"input_names": ["image"], "output_names": list(card.outputs)}
    if card.batch > 1:
        with user_code(f"{model.name} fails on a batch of {card.batch}"), torch.no_grad():
            network(image)

    traced = None
    with suppress(InputError), progress.step(f"Tracing {model.name}"), user_code(failure):
        traced = foreign.tidy(_with_torch_export(network, image, **names))
    if traced is not None:
        yield traced

    with progress.step(f"torch.export cannot follow {model.name}, so TorchScript is tried"), user_code(failure):
        require_static(network, image)
        traced = foreign.tidy(_with_torchscript(network, image, **names))
    yield traced
