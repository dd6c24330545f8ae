"""Pretrained models with control flow, sizes that depend on data and quantization, with real input."""

import json
import warnings
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bench.export import export
from bench.models.suite import MODELS

Feeds = dict[str, NDArray[Any]]

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "Hello" and "The quick brown fox jumps over the lazy dog."
PHONEMES = ["həlˈoʊ.", "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."]  # noqa: RUF001
TEXTS = [["A cat."], ["Knead the dough until it is smooth.", "Trains leave hourly.", "Yes"]]


def download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def export_module(
    module: nn.Module, inputs: dict[str, Tensor], axes: list[dict[int, str]], path: Path, exporter: str
) -> Path:
    """`axes` names the dynamic axes of each input."""
    dynamic: dict[str, Any] = {"dynamic_axes": dict(zip(inputs, axes, strict=True)), "dynamo": False}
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
    return path


# ---- Piper and Silero


def voice_file() -> Path:
    return download("rhasspy/piper-voices", VOICE)


def voice_inputs(phonemes: str) -> Feeds:
    table = json.loads(download("rhasspy/piper-voices", VOICE + ".json").read_text())["phoneme_id_map"]
    ids = [code for symbol in f"^{phonemes}" for code in table[symbol] + table["_"]] + table["$"]
    # The scales are those of the noise, the length, and the noise in durations.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


@cache
def speech() -> NDArray[np.float32]:
    """The longer sentence at 16 kHz, after half a second of silence."""
    voice = onnxruntime.InferenceSession(voice_file(), providers=["CPUExecutionProvider"])
    audio = voice.run(None, voice_inputs(PHONEMES[1]))[0].ravel()
    resampled = np.interp(np.arange(0, len(audio), 22050 / 16000), np.arange(len(audio)), audio)
    return np.pad(resampled, (8000, 0)).astype(np.float32)


def silero_file(name: str = "silero_vad.onnx") -> Path:
    return Path(str(metadata.distribution("silero-vad").locate_file(f"silero_vad/data/{name}")))


# ---- MiniLM


def minilm_file(name: str = "model_quantized.onnx") -> Path:
    return download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}")


def minilm_inputs(texts: list[str]) -> Feeds:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    return dict(tokenizer(texts, padding=True, return_tensors="np"))


# ---- DETR


class Detector(nn.Module):
    def __init__(self) -> None:
        from transformers import DetrForObjectDetection

        super().__init__()
        self.model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        result = self.model(pixels)
        return result.logits, result.pred_boxes


def detr_inputs() -> list[Feeds]:
    """A picture, and two smaller ones."""
    from skimage import data

    picture = ((data.chelsea() / 255 - 0.45) / 0.226).astype(np.float32).transpose(2, 0, 1)[None]
    pair = np.concatenate([picture, picture[..., ::-1]])[:, :, :257, :330]
    return [{"pixels": picture.copy()}, {"pixels": pair.copy()}]


def export_detr(path: Path, exporter: str) -> Path:
    example = {"pixels": torch.tensor(detr_inputs()[1]["pixels"])}
    return export_module(Detector(), example, [{0: "batch", 2: "height", 3: "width"}], path, exporter)


# ---- Whisper


class WhisperStep(nn.Module):
    """The decoder, with all keys and values in one cache [layers, 2, batch, heads, past, 64]."""

    def __init__(self) -> None:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        super().__init__()
        self.whisper = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
        self.processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")

    def forward(self, tokens: Tensor, encoded: Tensor, cache: Tensor) -> tuple[Tensor, Tensor]:
        from transformers.cache_utils import DynamicCache, EncoderDecoderCache

        own = DynamicCache()
        for layer in range(self.whisper.config.decoder_layers):
            own.update(cache[layer, 0], cache[layer, 1], layer)
        past = EncoderDecoderCache(own, DynamicCache())
        hidden = self.whisper.model.decoder(tokens, encoder_hidden_states=encoded, past_key_values=past)[0]
        return self.whisper.proj_out(hidden), torch.stack(
            [torch.stack([each.keys, each.values]) for each in own.layers]
        )

    def first_inputs(self) -> Feeds:
        """Those that start the transcription of `speech`."""
        features = self.processor(speech(), sampling_rate=16000, return_tensors="pt").input_features
        with torch.no_grad():
            encoded = self.whisper.model.encoder(features)[0]
        prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
        return {
            "tokens": np.array([self.processor.tokenizer.convert_tokens_to_ids(prompt)]),
            "encoded": encoded.numpy(),
            "cache": np.zeros((4, 2, 1, 6, 0, 64), np.float32),
        }

    def export(self, path: Path, exporter: str) -> Path:
        example = {
            "tokens": torch.tensor([[1, 2, 3]]),
            "encoded": torch.zeros(1, 1500, 384),
            "cache": torch.zeros(4, 2, 1, 6, 5, 64),
        }
        return export_module(self, example, [{1: "new"}, {}, {4: "past"}], path, exporter)


def next_whisper_inputs(feeds: Feeds, logits: NDArray[Any], cache: NDArray[Any]) -> Feeds:
    return feeds | {"tokens": logits[:, -1:].argmax(-1), "cache": cache}


# ---- YOLO, with seeded weights

SUPPRESSION = """<ir_version: 10, opset_import: ["": 18]>
g (float[batch, 4, 8400] boxes, float[batch, 80, 8400] scores, float[1] least)
    => (int64[?, 3] kept, float[?, 4] kept_boxes, float[?] kept_scores)
    <int64[1] most = {20}, float[1] overlap = {0.45}, int64[2] image_and_box = {0, 2}> {
    rows = Transpose<perm = [0, 2, 1]>(boxes)
    kept = NonMaxSuppression<center_point_box = 1>(rows, scores, most, overlap, least)
    places = Gather<axis = 1>(kept, image_and_box)
    kept_boxes = GatherND(rows, places)
    kept_scores = GatherND(scores, kept)
}"""


def export_yolo_with_suppression(path: Path, exporter: str) -> Path:
    yolo, tail = MODELS["yolov8n"], onnx.parser.parse_model(SUPPRESSION).graph
    export(yolo, yolo.create(), path, None, exporter)
    model = onnx.load(path)
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    model.graph.input.append(tail.input[2])
    model.graph.output.extend(tail.output)
    onnx.save(model, path)
    return path


def yolo_inputs(detector: onnxruntime.InferenceSession, images: NDArray[np.uint8], share: float) -> Feeds:
    """With a threshold that this share of the scores pass."""
    feeds: Feeds = {"images": images, "least": np.ones(1, np.float32)}
    if share:
        feeds["least"][0] = np.quantile(detector.run(["scores"], feeds)[0], 1 - share)
    return feeds
