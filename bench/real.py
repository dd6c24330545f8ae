"""Times pretrained ONNX models in Stoker, on each device, beside ONNX Runtime on the CPU.

Every engine takes any size, and is called with NumPy arrays, so a time on the GPU includes the copies.
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import stoker
from bench.case import CORES, Settings
from bench.contenders import measure, open_onnxruntime, relative_error
from bench.export import EXPORTERS
from bench.models import MODELS, Size, pretrained
from bench.models.pretrained import Feeds

# Each writes its model to the path, and gives a small call and a large one.
Writer = Callable[[Path, str], list[Feeds]]
SIZES = ("small", "large")


def silero_vad(path: Path, exporter: str) -> list[Feeds]:
    shutil.copyfile(pretrained.silero_file(), path)
    chunks = pretrained.speech()[12000:][: 32 * 576].reshape(32, 576)
    return [
        {"input": chunks[:batch], "state": np.zeros((2, batch, 128), np.float32), "sr": np.array(16000)}
        for batch in (1, 32)
    ]


def piper(path: Path, exporter: str) -> list[Feeds]:
    shutil.copyfile(pretrained.voice_file(), path)
    return list(map(pretrained.voice_inputs, pretrained.PHONEMES))


def minilm_int8(path: Path, exporter: str) -> list[Feeds]:
    shutil.copyfile(pretrained.minilm_file(), path)
    sentences = pretrained.TEXTS[1]
    return [pretrained.minilm_inputs(texts) for texts in (sentences[:1], [" ".join(sentences * 8)] * 4)]


def detr(path: Path, exporter: str) -> list[Feeds]:
    pretrained.export_detr(path, exporter)
    return pretrained.detr_inputs()


def whisper_decoder(path: Path, exporter: str) -> list[Feeds]:
    step = pretrained.WhisperStep()
    session, first = open_onnxruntime(step.export(path, exporter), CORES), step.first_inputs()
    return [pretrained.next_whisper_inputs(first, *session.run(None, first)), first]


def yolo_nms(path: Path, exporter: str) -> list[Feeds]:
    session = open_onnxruntime(pretrained.export_yolo_with_suppression(path, exporter), CORES)
    return [
        pretrained.yolo_inputs(session, MODELS["yolov8n"].inputs(Size(batch))["images"].numpy(), 1e-4)
        for batch in (1, 4)
    ]


WRITERS: dict[str, Writer] = {
    each.__name__: each for each in (silero_vad, piper, minilm_int8, detr, whisper_decoder, yolo_nms)
}


def cached(name: str, folder: Path, exporter: str) -> tuple[Path, list[Feeds]]:
    path = folder / f"{name}-{exporter}.onnx"
    calls = [path.with_suffix(f".{size}.npz") for size in SIZES]
    if not calls[-1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        for call, feeds in zip(calls, WRITERS[name](path, exporter), strict=True):
            np.savez(call, allow_pickle=False, **feeds)
    return path, [dict(np.load(call)) for call in calls]


def error_of(engine: stoker.Engine, session: onnxruntime.InferenceSession, feeds: Feeds) -> float:
    """That of the first output."""
    return relative_error(next(iter(engine.run(feeds).values())), session.run(None, feeds)[0])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.real", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=WRITERS, default=list(WRITERS))
    add("--devices", nargs="+", default=["cpu", "cuda"] if stoker.gpu_count() else ["cpu"])
    add("--exporter", choices=EXPORTERS, default=Settings.exporter)
    add("--threads", type=int, default=Settings.threads)
    add("--seconds", type=float, default=Settings.seconds, help="how long to time each engine")
    add("--cache", type=Path, default=Settings.cache, help="the folder for models and their inputs")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    print("Median microseconds, and relative L2 errors against ONNX Runtime.")
    titles = "".join(f"{device:>10}{'error':>9}" for device in args.devices)
    print(f"{'model':<16}{'size':<6}{'onnxruntime':>12}{titles}")
    for name in args.models:
        path, calls = cached(name, args.cache, args.exporter)
        session = open_onnxruntime(path, args.threads)
        engines = [stoker.build(path, device=each, tune=False, threads=args.threads) for each in args.devices]
        for size, feeds in zip(SIZES, calls, strict=True):
            peer = measure(partial(session.run, None, feeds), args.seconds)
            row = f"{name:<16}{size:<6}{peer.median_us:12.0f}"
            for engine in engines:
                timing = measure(partial(engine.run, feeds), args.seconds)
                row += f"{timing.median_us:10.0f}{error_of(engine, session, feeds):9.1e}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
