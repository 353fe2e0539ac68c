"""A network as it is served: uint8 frames in, the card's outputs out."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from panoexport.runtime import Card, PanoexportError, backends

from .layers.common import channels_first
from .layers.precision import to_float

#: The TF32 settings belong to the whole process.
_TF32_LOCK = threading.Lock()


def choose_device(name: str) -> torch.device:
    index = backends.gpu_index(name)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        raise PanoexportError(f"PyTorch cannot use cuda:{index}: it sees {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", index)


class ServingWrapper(nn.Module):
    """The exported graph: [B, H, W, 3] uint8 RGB at the network's size, to the card's outputs in FP32."""

    def __init__(self, network: nn.Module, card: Card) -> None:
        super().__init__()
        self.network, self.output_names = network, list(card.outputs)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(channels_first(image.float()) * (1 / 255))
        return tuple(to_float(outputs[name]) for name in self.output_names)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """On a GPU, PyTorch otherwise rounds the inputs of FP32 convolutions and LSTMs to ten bits."""
    settings: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn]  # type: ignore[attr-defined]
    before = [setting.fp32_precision for setting in settings]
    for setting in settings:
        setting.fp32_precision = "ieee"
    try:
        yield
    finally:
        for setting, precision in zip(settings, before):
            setting.fp32_precision = precision


class TorchBackend(backends.Backend):
    """Lets `runtime.Engine` run a checkpoint in true FP32, so that every form of a model answers the same call."""

    library = f"PyTorch {torch.__version__}"

    def __init__(self, network: nn.Module, card: Card, device: torch.device) -> None:
        self.card, self._device = card, device
        self._wrapper = ServingWrapper(network, card).to(device).eval()
        if device.type == "cuda":
            self.device, self.device_name = str(device), torch.cuda.get_device_name(device)

    def _run(self, image: Tensor) -> tuple[Tensor, ...]:
        with torch.no_grad():
            if self._device.type == "cpu":
                return self._wrapper(image)
            with _TF32_LOCK, _without_tf32():
                return self._wrapper(image)

    def submit(self, frames: Sequence[backends.Frame], rotations: Sequence[NDArray]) -> Callable[[], backends.Outputs]:
        frames = [frame.to_host() if isinstance(frame, backends.DeviceArray) else frame for frame in frames]
        self._image = image = torch.from_numpy(backends.host_inputs(self.card, frames, rotations)["image"]).to(
            self._device
        )

        def result() -> backends.Outputs:
            return {
                name: value[: len(frames)].cpu().numpy() for name, value in zip(self.card.outputs, self._run(image))
            }

        return result

    def replay(self) -> None:
        self._run(self._image)
        torch.cuda.synchronize(self._device)
