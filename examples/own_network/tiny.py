"""A small depth network, registered so that every command knows it, `train` included.

panoexport train tiny.py:tiny --data synthetic --steps 1000 -o runs/tiny
panoexport trt runs/tiny/best.pt --arch tiny.py:tiny --fp16
"""

from torch import Tensor, nn

from panoexport import models


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, padding_mode="circular", bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Tiny(nn.Module):
    """[B, 3, H, W] to depth [B, 1, H / 4, W / 4], which panoexport brings back to the picture's size."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.encoder = nn.Sequential(block(3, width, 2), block(width, width, 2), block(width, width, 1))
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.encoder(image)).exp()


models.register("tiny", Tiny, size=(256, 128), normalize="imagenet", depth="metres")
