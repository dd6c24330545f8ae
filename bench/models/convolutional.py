"""Convolutional networks that torchvision does not have."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv_block(
    source: int, width: int, kernel: int = 1, stride: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Module:
    conv = nn.Conv2d(source, width, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(width), activation())


def double_conv(source: int, width: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    return nn.Sequential(
        conv_block(source, width, 3, 1, activation), conv_block(width, width, 3, 1, activation)
    )


def beside_upsampled(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], 1)


class CrossStage(nn.Module):
    """YOLOv8's C2f: half of the channels pass through a chain of blocks, and every link is kept."""

    def __init__(self, source: int, width: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = width // 2
        self.residual = residual
        self.expand = conv_block(source, width)
        self.blocks = nn.ModuleList(double_conv(half, half) for _ in range(depth))
        self.merge = conv_block((2 + depth) * half, width)

    def forward(self, x: Tensor) -> Tensor:
        links = list(self.expand(x).chunk(2, 1))
        for block in self.blocks:
            links.append(links[-1] + block(links[-1]) if self.residual else block(links[-1]))
        return self.merge(torch.cat(links, 1))


class PoolingPyramid(nn.Module):
    """YOLOv8's SPPF."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = conv_block(width, width // 2)
        self.merge = conv_block(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.reduce(x)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.merge(torch.cat(levels, 1))


class DetectionHead(nn.Module):
    """Three feature maps to boxes (centre and size, in pixels) and class scores, one for each cell."""

    BINS = 16
    CLASSES = 80
    centres: Tensor
    strides: Tensor
    bins: Tensor

    def __init__(self, widths: tuple[int, ...], strides: tuple[int, ...], side: int) -> None:
        super().__init__()
        self.box_branches = nn.ModuleList(self.branch(width, 4 * self.BINS) for width in widths)
        self.class_branches = nn.ModuleList(self.branch(width, self.CLASSES) for width in widths)
        axes = [torch.arange(side // stride) + 0.5 for stride in strides]
        cells = [torch.cartesian_prod(axis, axis).flip(1).T for axis in axes]
        scales = [torch.full_like(level[:1], stride) for level, stride in zip(cells, strides, strict=True)]
        self.register_buffer("centres", torch.cat(cells, 1))
        self.register_buffer("strides", torch.cat(scales, 1))
        self.register_buffer("bins", torch.arange(float(self.BINS)).view(1, -1, 1, 1))

    @staticmethod
    def branch(source: int, width: int) -> nn.Module:
        return double_conv(source, width).append(nn.Conv2d(width, width, 1))

    @staticmethod
    def per_cell(branches: nn.ModuleList, levels: list[Tensor]) -> Tensor:
        return torch.cat([branch(x).flatten(2) for branch, x in zip(branches, levels, strict=True)], 2)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits = self.per_cell(self.box_branches, levels)
        odds = logits.view(-1, 4, self.BINS, self.centres.shape[1]).transpose(1, 2).softmax(1)
        before, after = functional.conv2d(odds, self.bins).flatten(1, 2).chunk(2, 1)
        boxes = torch.cat([self.centres + (after - before) / 2, before + after], 1) * self.strides
        return boxes, self.per_cell(self.class_branches, levels).sigmoid()


class YoloV8n(nn.Module):
    """The nano size of YOLOv8, from uint8 pixels to candidates for non-maximum suppression."""

    def __init__(self, side: int) -> None:
        super().__init__()

        def stage(source: int, width: int, depth: int) -> nn.Sequential:
            return nn.Sequential(
                conv_block(source, width, 3, 2), CrossStage(width, width, depth, residual=True)
            )

        self.to_stride_8 = nn.Sequential(conv_block(3, 16, 3, 2), stage(16, 32, 1), stage(32, 64, 2))
        self.to_stride_16 = stage(64, 128, 2)
        self.to_stride_32 = stage(128, 256, 1).append(PoolingPyramid(256))
        self.up_16, self.up_8 = CrossStage(384, 128), CrossStage(192, 64)
        self.shrink_8, self.shrink_16 = conv_block(64, 64, 3, 2), conv_block(128, 128, 3, 2)
        self.down_16, self.down_32 = CrossStage(192, 128), CrossStage(384, 256)
        self.head = DetectionHead((64, 128, 256), (8, 16, 32), side)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.to_stride_8(images.to(self.head.bins.dtype) / 255)
        middle = self.to_stride_16(fine)
        coarse = self.to_stride_32(middle)
        middle = self.up_16(beside_upsampled(coarse, middle))
        fine = self.up_8(beside_upsampled(middle, fine))
        middle = self.down_16(torch.cat([self.shrink_8(fine), middle], 1))
        coarse = self.down_32(torch.cat([self.shrink_16(middle), coarse], 1))
        return self.head([fine, middle, coarse])


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512), classes: int = 2) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = double_conv(3, widths[0], nn.ReLU)
        self.encoders = nn.ModuleList(double_conv(narrow, wide, nn.ReLU) for narrow, wide in steps)
        self.enlargers = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in steps[::-1])
        self.decoders = nn.ModuleList(double_conv(2 * narrow, narrow, nn.ReLU) for narrow, _ in steps[::-1])
        self.classifier = nn.Conv2d(widths[0], classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        x = self.stem(images)
        skips = []
        for encoder in self.encoders:
            skips.append(x)
            x = encoder(functional.max_pool2d(x, 2))
        for enlarger, decoder in zip(self.enlargers, self.decoders, strict=True):
            x = decoder(torch.cat([skips.pop(), enlarger(x)], 1))
        return self.classifier(x)


def odd_channels() -> nn.Module:
    """A classifier in which no width is a multiple of any vector size."""
    return nn.Sequential(
        conv_block(3, 19, 5, 2, nn.ReLU),
        conv_block(19, 37, 3, 1, nn.LeakyReLU),
        nn.MaxPool2d(3, 2),
        nn.Conv2d(37, 37, 3, padding=1, groups=37),
        conv_block(37, 75, 1, 1, nn.Hardswish),
        conv_block(75, 101, 3, 2),
        nn.Conv2d(101, 101, (1, 7), padding=(0, 6), dilation=2),
        conv_block(101, 203, 3, 2, nn.ReLU),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(203, 77),
    )
