"""A network as it is served: uint8 frames in, the card's outputs out."""

from collections.abc import Callable, Sequence

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from panoexport.runtime import Card, PanoexportError, backends
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import resizing

from .layers.common import channels_first, look_up
from .layers.precision import to_float


def choose_device(name: str) -> torch.device:
    index = backends.gpu_index(name)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        raise PanoexportError(f"PyTorch cannot use cuda:{index}: it sees {torch.cuda.device_count()} GPUs")
    return torch.device("cuda", index)


class _ResizeAxis(nn.Module):
    """The runtime's own resize along one axis of [B, H, W, 3], as a weighted sum of gathered pixels."""

    indices: Tensor
    weights: Tensor

    def __init__(self, axis: int, source: int, target: int, filter_name: str) -> None:
        super().__init__()
        indices, weights = resizing.filter_taps(source, target, filter_name)
        self.axis = axis
        self.register_buffer("indices", torch.tensor(indices))
        self.register_buffer("weights", torch.tensor(weights).view(*weights.shape, *[1] * (3 - axis)))

    def forward(self, x: Tensor) -> Tensor:
        taps = [x.index_select(self.axis, at) * weight for at, weight in zip(self.indices, self.weights)]
        return sum(taps[1:], taps[0])


class ServingWrapper(nn.Module):
    """The whole exported graph: resize and levelling if the card asks for them, then the network."""

    lat: Tensor
    lon: Tensor

    def __init__(self, network: nn.Module, card: Card) -> None:
        super().__init__()
        self.network, self.card = network, card
        (width, height), source = card.input_size, card.graph_size
        self.resize = nn.Sequential()
        if source != card.input_size:
            rows, columns = (
                _ResizeAxis(1, source[1], height, card.resize),
                _ResizeAxis(2, source[0], width, card.resize),
            )
            # Rows first reads whole lines, which is cheaper; but Pillow goes across, clips, and then goes down.
            pillow = card.resize.startswith("pillow")
            self.resize.extend([columns, nn.Hardtanh(0, 255), rows] if pillow else [rows, columns])
        self.register_buffer("lat", torch.tensor(sphere.latitudes(height), dtype=torch.float32)[:, None])
        self.register_buffer("lon", torch.tensor(sphere.longitudes(width), dtype=torch.float32))

    def frames(self, image: Tensor, rotation: Tensor | None) -> Tensor:
        """[B, H, W, 3] uint8 to [B, 3, H, W] float32 from 0 to 255, at the network's size and level."""
        x = image.float()
        if len(self.resize):
            x = self.resize(x).round().clamp(0, 255)
        x = channels_first(x)
        if rotation is None:
            return x
        # Sums of products, as a matrix product may run in TF32 and move a ray by a tenth of a pixel.
        forward, left, up = rotation[..., None, None].unbind(2)
        return look_up(x, (forward * self.lon.cos() + left * self.lon.sin()) * self.lat.cos() + up * self.lat.sin())

    def forward(self, image: Tensor, rotation: Tensor | None = None) -> tuple[Tensor, ...]:
        outputs = self.network(self.frames(image, rotation) * (1 / 255))
        return tuple(to_float(outputs[name]) for name in self.card.outputs)


class TorchBackend(backends.Backend):
    """Lets `runtime.Engine` run a checkpoint, so that every form of a model answers the same call."""

    library = f"PyTorch {torch.__version__}"

    def __init__(self, network: nn.Module, card: Card, device: torch.device) -> None:
        self.card, self._device = card, device
        self._served = ServingWrapper(network, card).to(device).eval()
        if device.type == "cuda":
            self.device, self.device_name = str(device), torch.cuda.get_device_name(device)

    def submit(self, frames: Sequence[backends.Frame], rotations: Sequence[NDArray]) -> Callable[[], backends.Outputs]:
        frames = [frame.to_host() if isinstance(frame, backends.DeviceArray) else frame for frame in frames]
        inputs = backends.host_inputs(self.card, frames, rotations)
        self._inputs = on_device = {name: torch.from_numpy(value).to(self._device) for name, value in inputs.items()}

        def result() -> backends.Outputs:
            with torch.no_grad():
                values = self._served(**on_device)
            return {name: value[: len(frames)].cpu().numpy() for name, value in zip(self.card.outputs, values)}

        return result

    def replay(self) -> None:
        with torch.no_grad():
            self._served(**self._inputs)
        torch.cuda.synchronize(self._device)
