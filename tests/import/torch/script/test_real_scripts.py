"""Whole models, traced and scripted."""

from importlib.resources import files

import pytest
import torch

import stoker
from bench.models.suite import SUITE, Size, measure_batch_norms
from script_checks import Pair, assert_same, randn, saved, scripted

pytestmark = pytest.mark.models

FROM_TORCHVISION = ["resnet50", "mobilenet_v2", "efficientnet_b0", "convnext_tiny", "vit_b_16"]


@pytest.mark.parametrize(
    ("name", "form"), [(name, "traced") for name in SUITE] + [(name, "scripted") for name in FROM_TORCHVISION]
)
def test_the_suite(device, name, form):
    module, example = SUITE[name].create(), tuple(SUITE[name].inputs(Size()).values())
    file = (
        scripted(module) if form == "scripted" else saved(torch.jit.trace(module, example, check_trace=False))
    )
    Pair(file, device, tolerance=1e-4)(*SUITE[name].inputs(Size(), seed=2).values())


def voice(samples, rate):
    """Bursts of a voiced sound, with noise between them."""
    time = torch.arange(samples) / rate
    pitch = 2 * torch.pi * (120 * time + 3 * torch.sin(9 * time))
    formants = [
        torch.exp(-(((120 * k - f) / 150) ** 2) * torch.ones(1)) * torch.sin(k * pitch)
        for k in range(1, 25)
        for f in (700, 1200, 2600)
    ]
    return 0.2 * sum(formants) * torch.sin(8 * time).clamp(min=0) + 0.003 * randn(samples)


def test_silero_vad_over_a_stream(device):
    pair = Pair((files("silero_vad.data") / "silero_vad.jit").read_bytes(), device, tolerance=1e-3)
    odds = []
    for rate, chunk in [(16000, 512), (16000, 512), (8000, 256)]:
        odds += [pair(part, rate).item() for part in voice(40 * chunk, rate).split(chunk)]
        pair.call("reset_states")
    assert odds[:40] == odds[40:80]
    assert min(odds) < 0.1 < 0.5 < max(odds)
    for samples in (2000, 3000, 16000):
        pair.call("audio_forward", voice(samples, 16000), 16000)


def test_a_scripted_detector(device):
    from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn

    torch.manual_seed(0)
    detector = fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, num_classes=5, box_detections_per_img=20
    )
    measure_batch_norms(detector.backbone, {"x": randn(2, 3, 320, 320)})
    pair = Pair(scripted(detector), device, tolerance=1e-3)
    for seed, sizes in enumerate([[(200, 300)], [(200, 300)], [(240, 180), (200, 300)]]):
        _, found = pair([randn(3, *size, seed=seed).sigmoid() for size in sizes])
        assert all(len(each["boxes"]) == 20 for each in found)
    image = randn(3, 200, 300).sigmoid()
    engine = stoker.build(scripted(detector), device=device, shapes={"images[0]": image.shape}, tune=False)
    assert_same(engine(image.numpy()), tuple(pair.oracle([image])[1][0].values()), tolerance=1e-3)
