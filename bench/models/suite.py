"""The table of models, with their inputs and their seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from bench.models import convolutional, transformer


@dataclass(frozen=True)
class Size:
    batch: int = 1
    length: int = 128  # Of text; other models ignore it.


Inputs = dict[str, Tensor]


def normal(name: str, shape: tuple[int, ...], size: Size, random: torch.Generator) -> Inputs:
    return {name: torch.randn(size.batch, *shape, generator=random)}


def pixels(side: int, size: Size, random: torch.Generator) -> Inputs:
    return {"images": torch.randint(256, (size.batch, 3, side, side), dtype=torch.uint8, generator=random)}


def text(size: Size, random: torch.Generator) -> Inputs:
    # Every row is padded: given a full mask, transformers drops it when eager but not in a CUDA graph.
    padding = torch.randint(1, max(2, size.length // 4), (size.batch, 1), generator=random)
    return {
        "input_ids": torch.randint(30000, (size.batch, size.length), generator=random),
        "attention_mask": (torch.arange(size.length) < (size.length - padding).clamp(min=1)).long(),
    }


def outputs_of(module: Callable[..., Tensor | tuple[Tensor, ...]], inputs: Inputs) -> tuple[Tensor, ...]:
    with torch.no_grad():
        result = module(*inputs.values())
    return result if isinstance(result, tuple) else (result,)


def vary_constant_parameters(module: nn.Module) -> None:
    """Fresh biases, norms and ViT's head are zeros or ones, which would hide an engine that drops them."""
    for name, parameter in module.named_parameters():
        if parameter.min() == parameter.max():
            spread = 0.1 if parameter.max() == 1 or name.endswith("layer_scale") else 0.02
            parameter.detach().add_(torch.randn_like(parameter), alpha=spread)


def measure_batch_norms(module: nn.Module, inputs: Inputs) -> None:
    norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        outputs_of(module, inputs)
    module.eval()


@dataclass(frozen=True)
class Model:
    architecture: Callable[[], nn.Module]
    sampler: Callable[[Size, torch.Generator], Inputs]
    outputs: tuple[str, ...] = ("logits",)

    @property
    def is_text(self) -> bool:
        return self.sampler is text

    def inputs(self, size: Size, seed: int = 0) -> Inputs:
        return self.sampler(size, torch.Generator().manual_seed(seed))

    def create(self) -> nn.Module:
        torch.manual_seed(0)
        module = self.architecture().eval()
        vary_constant_parameters(module)
        measure_batch_norms(module, self.inputs(Size(batch=4), seed=1))
        return module


def from_torchvision(name: str) -> Model:
    def architecture() -> nn.Module:
        from torchvision.models import get_model  # Slow to import.

        return get_model(name)

    return Model(architecture, partial(normal, "images", (3, 224, 224)))


SUITE = {
    "resnet50": from_torchvision("resnet50"),
    "mobilenet_v2": from_torchvision("mobilenet_v2"),
    "efficientnet_b0": from_torchvision("efficientnet_b0"),
    "convnext_tiny": from_torchvision("convnext_tiny"),
    "vit_b_16": from_torchvision("vit_b_16"),
    "bert_base": Model(partial(transformer.bert, layers=12, width=768), text, ("hidden",)),
    "minilm_l6": Model(partial(transformer.bert, layers=6, width=384), text, ("hidden",)),
    "gpt2": Model(transformer.gpt2, text),
    "whisper_tiny_encoder": Model(
        transformer.whisper_encoder, partial(normal, "features", (80, 3000)), ("hidden",)
    ),
}

# Nothing is tuned to these: they show whether the gains come from general rules.
EXTRAS = {
    "yolov8n": Model(partial(convolutional.YoloV8n, 640), partial(pixels, 640), ("boxes", "scores")),
    "unet": Model(convolutional.UNet, partial(normal, "images", (3, 256, 256))),
    "odd_channels": Model(convolutional.odd_channels, partial(normal, "images", (3, 171, 227))),
    "resnext50": from_torchvision("resnext50_32x4d"),
}

# These are only ever timed, never profiled for what to improve.
UNSEEN = {
    name: from_torchvision(name)
    for name in ("efficientnet_v2_s", "googlenet", "swin_v2_t", "vgg11_bn", "wide_resnet50_2")
}

MODELS = SUITE | EXTRAS | UNSEEN
