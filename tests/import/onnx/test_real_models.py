"""Pretrained models with control flow, sizes that depend on data and quantization, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import stoker
from bench.export import EXPORTERS
from bench.models import MODELS, Size, pretrained
from onnx_checks import assert_close, open_onnxruntime

pytestmark = pytest.mark.models


def open_both(path, device, **options):
    return stoker.build(path, device=device, tune=False, **options), open_onnxruntime(path)


def check_calls(path, calls, device):
    """One engine takes every call."""
    engine, session = open_both(path, device)
    for feeds in calls:
        assert_close(list(engine.run(feeds).values()), session.run(None, feeds), 1e-3)


def test_piper_voice(device):
    check_calls(pretrained.voice_file(), map(pretrained.voice_inputs, pretrained.PHONEMES), device)


@pytest.mark.parametrize("name", ["silero_vad.onnx", "silero_vad_16k_op15.onnx"])
@pytest.mark.parametrize("opener", [stoker.Module, stoker.build])
def test_silero_vad(name, opener, device):
    path = pretrained.silero_file(name)
    model, session = opener(path, device=device, tune=False), open_onnxruntime(path)
    for rate, batch in [(16000, 1), (16000, 3), *([] if "16k" in name else [(8000, 2)])]:
        step, context = rate * 32 // 1000, rate * 4 // 1000
        audio = np.stack([pretrained.speech()[:: 16000 // rate] / (1 + row) for row in range(batch)])
        ours = theirs = [None, np.zeros((2, batch, 128), np.float32)]
        chances = []
        for start in range(0, audio.shape[1] - step - context, step):
            feeds = {"input": audio[:, start : start + step + context].copy(), "sr": np.array(rate)}
            ours = list(model.run(feeds | {"state": ours[1]}).values())
            theirs = session.run(None, feeds | {"state": theirs[1]})
            assert_close(ours, theirs, 1e-3)
            chances.append(ours[0][0, 0])
        assert min(chances) < 0.1 < 0.9 < max(chances)


def test_quantized_minilm(device):
    engine, session = open_both(pretrained.minilm_file(), device)
    original = open_onnxruntime(pretrained.minilm_file("model.onnx"))
    for feeds in map(pretrained.minilm_inputs, pretrained.TEXTS):
        ours, (theirs,) = engine.run(feeds)["last_hidden_state"], session.run(None, feeds)
        # An activation near a tie may round to another 8-bit step, and from there on the two runs part. So
        # each is measured against the model that was quantized.
        (exact,) = original.run(None, feeds)
        assert np.linalg.norm(ours - exact) < 1.25 * np.linalg.norm(theirs - exact)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_detr(exporter, device, tmp_path):
    check_calls(pretrained.export_detr(tmp_path / "detr.onnx", exporter), pretrained.detr_inputs(), device)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_whisper_decoder_with_a_cache(exporter, device, tmp_path):
    step = pretrained.WhisperStep()
    engine, session = open_both(step.export(tmp_path / "step.onnx", exporter), device)
    feeds, tokens = step.first_inputs(), []
    for _ in range(8):
        outputs = list(engine.run(feeds).values())
        assert_close(outputs, session.run(None, feeds), 1e-4)
        feeds = pretrained.next_whisper_inputs(feeds, *outputs)
        tokens.append(feeds["tokens"].item())
    assert "The quick brown" in step.processor.decode(tokens)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_yolo_with_suppression(exporter, device, tmp_path):
    path, side = pretrained.export_yolo_with_suppression(tmp_path / "yolo.onnx", exporter), (3, 640, 640)
    engine, detector = open_both(path, device, shapes={"images": [(1, *side), (1, *side), (4, *side)]})
    assert engine.is_async

    # Near-ties make the selection sensitive to rounding, so each half is compared on the same input.
    suppressor = open_onnxruntime(onnx.parser.parse_model(pretrained.SUPPRESSION))
    for batch, share in [(1, 0), (2, 1e-4), (4, 1)]:
        images = MODELS["yolov8n"].inputs(Size(batch))["images"].numpy()
        feeds = pretrained.yolo_inputs(detector, images, share)
        boxes, scores, *kept = engine.run(feeds).values()
        assert_close([boxes, scores], detector.run(["boxes", "scores"], feeds), 1e-3)
        same_input = {"boxes": boxes, "scores": scores, "least": feeds["least"]}
        assert_close(kept, suppressor.run(None, same_input), 0)
        assert (len(kept[0]) == 0) == (share == 0)
