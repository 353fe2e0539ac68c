"""Yun et al.'s non-local depth transformer (AAAI 2022), from your clone of github.com/yuniw18/Joint_360depth.

    panoexport onnx Joint_S3D_Fres.pth --arch joint360.py:joint360 --arch-options '{"clone": "Joint_360depth"}' \
        --size 1024x512 --normalize none --depth relative

This is for the checkpoints that see the whole sphere, whose names end in Fres. Its code imports timm.
"""

import sys
from pathlib import Path

from torch import nn


def joint360(clone: str) -> nn.Module:
    sys.path.insert(0, str(Path(clone).expanduser() / "inference"))
    from DPT.dpt.models import DPTDepthModel

    return DPTDepthModel(backbone="vitb_rn50_384")
