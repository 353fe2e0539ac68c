"""The first five stages of MobileNetV3-Large (Howard et al., 2019), frozen, with timm's ImageNet weights."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

REPOSITORY = "timm/mobilenetv3_large_100.ra_in1k"
#: Of the two maps that `MobileNet` joins.
CHANNELS = 80 + 112
#: (blocks, stride of the first, activation)
_STAGES = [(2, 2, nn.ReLU), (3, 2, nn.ReLU), (4, 2, nn.Hardswish), (2, 1, nn.Hardswish)]
_MEAN, _STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
Weights = dict[str, Tensor]


def _under(weights: Weights, prefix: str) -> Weights:
    return {key.removeprefix(f"{prefix}."): value for key, value in weights.items() if key.startswith(f"{prefix}.")}


def _conv(weights: Weights, name: str, norm: str | None = None, stride: int = 1) -> nn.Conv2d:
    """The convolution that is stored under `name`, with the BatchNorm under `norm` folded in."""
    own = _under(weights, name)
    outputs, inputs_per_group, kernel, _ = own["weight"].shape
    groups = outputs if inputs_per_group == 1 else 1
    conv = nn.Conv2d(inputs_per_group * groups, outputs, kernel, stride, kernel // 2, groups=groups, bias="bias" in own)
    conv.load_state_dict(own)
    if norm is None:
        return conv
    batch_norm = nn.BatchNorm2d(outputs)
    batch_norm.load_state_dict(_under(weights, norm))
    return nn.utils.fuse_conv_bn_eval(conv.eval(), batch_norm.eval())


class SqueezeExcite(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.reduce, self.expand = _conv(weights, "conv_reduce"), _conv(weights, "conv_expand")

    def forward(self, x: Tensor) -> Tensor:
        squeezed = F.relu(self.reduce(x.mean(dim=(2, 3), keepdim=True)))
        return x * F.hardsigmoid(self.expand(squeezed))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _inverted_residual(weights: Weights, stride: int, activation: type[nn.Module]) -> nn.Module:
    widen, narrow = _conv(weights, "conv_pw", "bn1"), _conv(weights, "conv_pwl", "bn3")
    layers = [widen, activation(), _conv(weights, "conv_dw", "bn2", stride), activation()]
    if gate := _under(weights, "se"):
        layers.append(SqueezeExcite(gate))
    keeps_shape = stride == 1 and widen.in_channels == narrow.out_channels
    return (Residual if keeps_shape else nn.Sequential)(*layers, narrow)


class MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
        first = _under(weights, "blocks.0.0")
        self.stem = nn.Sequential(
            _conv(weights, "conv_stem", "bn1", stride=2),
            nn.Hardswish(),
            Residual(_conv(first, "conv_dw", "bn1"), nn.ReLU(), _conv(first, "conv_pw", "bn2")),
        )
        self.stages = nn.ModuleList()
        for stage, (count, stride, activation) in enumerate(_STAGES, start=1):
            stored = [_under(weights, f"blocks.{stage}.{n}") for n in range(count)]
            blocks = [_inverted_residual(each, 1 if n else stride, activation) for n, each in enumerate(stored)]
            self.stages.append(nn.Sequential(*blocks))
        self.requires_grad_(False)

    def forward(self, rgb: Tensor) -> Tensor:
        """[B, 3, H, W] in [0, 1] to the last two stages' maps, joined: [B, CHANNELS, H / 16, W / 16]."""
        maps = [self.stem((rgb - _MEAN) / _STD)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return torch.cat(maps[-2:], dim=1)
