"""SliceNet (Pintore et al., CVPR 2021), from your clone of github.com/crs4/SliceNet.

    panoexport onnx resnet50_m3d.pth --arch slicenet.py:slicenet --arch-options '{"clone": "SliceNet"}' \
        --size 1024x512 --resize pillow-bicubic --normalize none --depth metres

It normalises pictures itself. Its code imports torchvision.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import torchvision
from torch import nn


def slicenet(clone: str) -> nn.Module:
    sys.path.insert(0, str(Path(clone).expanduser()))
    import slice_model

    # It would download ImageNet weights, which the checkpoint then replaces.
    slice_model.models = SimpleNamespace(resnet50=lambda pretrained: torchvision.models.resnet50())
    return slice_model.SliceNet("resnet50", full_size=True)
