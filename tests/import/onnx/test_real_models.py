"""Pretrained models with control flow, sizes that depend on data and quantization, against ONNX Runtime."""

import json
import warnings
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import helper

import stoker
from bench.export import EXPORTERS, export
from bench.models import MODELS, Size
from onnx_checks import assert_close, floats, from_text, open_onnxruntime

pytestmark = pytest.mark.models

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "Hello" and "The quick brown fox jumps over the lazy dog."
PHONEMES = ["həlˈoʊ.", "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."]  # noqa: RUF001


def download(repository, name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name)


def check_calls(path, calls, device, tolerance, **options):
    """One engine takes every call."""
    engine, session = stoker.build(path, device=device, tune=False, **options), open_onnxruntime(path)
    for feeds in calls:
        assert_close(list(engine.run(feeds).values()), session.run(None, feeds), tolerance)


def export_module(module, inputs, axes, path, exporter):
    """`axes` names the dynamic axes of each input."""
    dynamic = {"dynamic_axes": dict(zip(inputs, axes, strict=True)), "dynamo": False}
    if exporter == "dynamo":
        shapes = [dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes]
        dynamic = {"dynamic_shapes": shapes, "dynamo": True}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            opset_version=18,
            verbose=False,
            **dynamic,
        )
    return str(path)


def voice_inputs(phonemes):
    table = json.loads(Path(download("rhasspy/piper-voices", VOICE + ".json")).read_text())["phoneme_id_map"]
    ids = [code for symbol in f"^{phonemes}" for code in table[symbol] + table["_"]] + table["$"]
    # The scales are those of the noise, the length, and the noise in durations.
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": floats(0, 1, 0)}


@pytest.fixture(scope="module")
def speech():
    """The longer sentence at 16 kHz, after half a second of silence."""
    voice = open_onnxruntime(download("rhasspy/piper-voices", VOICE))
    audio = voice.run(None, voice_inputs(PHONEMES[1]))[0].ravel()
    resampled = np.interp(np.arange(0, len(audio), 22050 / 16000), np.arange(len(audio)), audio)
    return np.pad(resampled, (8000, 0)).astype(np.float32)


def test_piper_voice(device):
    check_calls(download("rhasspy/piper-voices", VOICE), map(voice_inputs, PHONEMES), device, 1e-3)


@pytest.mark.parametrize("name", ["silero_vad.onnx", "silero_vad_16k_op15.onnx"])
@pytest.mark.parametrize("opener", [stoker.Module, stoker.build])
def test_silero_vad(name, opener, speech, device):
    path = str(metadata.distribution("silero-vad").locate_file(f"silero_vad/data/{name}"))
    model, session = opener(path, device=device, tune=False), open_onnxruntime(path)
    for rate, batch in [(16000, 1), (16000, 3), *([] if "16k" in name else [(8000, 2)])]:
        step, context = rate * 32 // 1000, rate * 4 // 1000
        audio = np.stack([speech[:: 16000 // rate] / (1 + row) for row in range(batch)])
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
    from transformers import AutoTokenizer

    path = download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    tokenizer = AutoTokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    engine, session = stoker.build(path, device=device, tune=False), open_onnxruntime(path)
    original = open_onnxruntime(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for texts in [["A cat."], ["Knead the dough until it is smooth.", "Trains leave hourly.", "Yes"]]:
        feeds = dict(tokenizer(texts, padding=True, return_tensors="np"))
        ours, (theirs,) = engine.run(feeds)["last_hidden_state"], session.run(None, feeds)
        # An activation near a tie may round to another 8-bit step, and from there on the two runs part. So
        # each is measured against the model that was quantized.
        (exact,) = original.run(None, feeds)
        assert np.linalg.norm(ours - exact) < 1.25 * np.linalg.norm(theirs - exact)


class Detector(torch.nn.Module):
    def __init__(self):
        from transformers import DetrForObjectDetection

        super().__init__()
        self.model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def forward(self, pixels):
        result = self.model(pixels)
        return result.logits, result.pred_boxes


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_detr(exporter, device, tmp_path):
    from skimage import data

    picture = ((data.chelsea() / 255 - 0.45) / 0.226).astype(np.float32).transpose(2, 0, 1)[None]
    pair = np.concatenate([picture, picture[..., ::-1]])[:, :, :257, :330].copy()
    axes = [{0: "batch", 2: "height", 3: "width"}]
    path = export_module(Detector(), {"pixels": torch.tensor(pair)}, axes, tmp_path / "detr.onnx", exporter)
    check_calls(path, [{"pixels": picture.copy()}, {"pixels": pair}], device, 1e-3)


class WhisperStep(torch.nn.Module):
    """The decoder, with all keys and values in one cache [layers, 2, batch, heads, past, 64]."""

    def __init__(self, whisper):
        super().__init__()
        self.whisper = whisper

    def forward(self, tokens, encoded, cache):
        from transformers.cache_utils import DynamicCache, EncoderDecoderCache

        own = DynamicCache()
        for layer in range(self.whisper.config.decoder_layers):
            own.update(cache[layer, 0], cache[layer, 1], layer)
        past = EncoderDecoderCache(own, DynamicCache())
        hidden = self.whisper.model.decoder(tokens, encoder_hidden_states=encoded, past_key_values=past)[0]
        return self.whisper.proj_out(hidden), torch.stack(
            [torch.stack([each.keys, each.values]) for each in own.layers]
        )


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_whisper_decoder_with_a_cache(exporter, speech, device, tmp_path):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    whisper = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    with torch.no_grad():
        encoded = whisper.model.encoder(
            processor(speech, sampling_rate=16000, return_tensors="pt").input_features
        )[0]
    example = {
        "tokens": torch.tensor([[1, 2, 3]]),
        "encoded": encoded,
        "cache": torch.zeros(4, 2, 1, 6, 5, 64),
    }
    path = export_module(
        WhisperStep(whisper), example, [{1: "new"}, {}, {4: "past"}], tmp_path / "step.onnx", exporter
    )

    engine, session = stoker.build(path, device=device, tune=False), open_onnxruntime(path)
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens, cache = (
        processor.tokenizer.convert_tokens_to_ids(prompt),
        np.zeros((4, 2, 1, 6, 0, 64), np.float32),
    )
    for _ in range(8):
        feeds = {"tokens": np.array([tokens[cache.shape[4] :]]), "encoded": encoded.numpy(), "cache": cache}
        logits, cache = engine.run(feeds).values()
        assert_close([logits, cache], session.run(None, feeds), 1e-4)
        tokens.append(int(logits[0, -1].argmax()))
    assert "The quick brown" in processor.decode(tokens)


SUPPRESSION = """g (float[batch, 4, 8400] boxes, float[batch, 80, 8400] scores, float[1] least)
    => (int64[?, 3] kept, float[?, 4] kept_boxes, float[?] kept_scores) {
    rows = Transpose<perm = [0, 2, 1]>(boxes)
    kept = NonMaxSuppression<center_point_box = 1>(rows, scores, most, overlap, least)
    places = Gather<axis = 1>(kept, image_and_box)
    kept_boxes = GatherND(rows, places)
    kept_scores = GatherND(scores, kept)
}"""


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_yolo_with_suppression(exporter, device, tmp_path):
    yolo, path = MODELS["yolov8n"], tmp_path / "yolo.onnx"
    export(yolo, yolo.create(), path, None, exporter)
    model = onnx.load(path)
    tail = from_text(
        SUPPRESSION, most=np.array([20]), overlap=floats(0.45), image_and_box=np.array([0, 2])
    ).graph
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    model.graph.input.append(tail.input[2])
    model.graph.output.extend(tail.output)
    side = (3, 640, 640)
    engine = stoker.build(
        model.SerializeToString(),
        device=device,
        tune=False,
        shapes={"images": [(1, *side), (1, *side), (4, *side)]},
    )

    assert engine.is_async

    # Near-ties make the selection sensitive to rounding, so each half is compared on the same input.
    detector = open_onnxruntime(str(path))
    suppressor = open_onnxruntime(helper.make_model(tail, opset_imports=model.opset_import, ir_version=10))
    for batch, share in [(1, 0), (2, 1e-4), (4, 1)]:
        images = yolo.inputs(Size(batch))["images"].numpy()
        expected = detector.run(None, {"images": images})
        least = floats(np.quantile(expected[1], 1 - share) if share else 1)
        boxes, scores, *kept = engine.run({"images": images, "least": least}).values()
        assert_close([boxes, scores], expected, 1e-3)
        assert_close(kept, suppressor.run(None, {"boxes": boxes, "scores": scores, "least": least}), 0)
        assert (len(kept[0]) == 0) == (share == 0)
