"""Writes the benchmark's models as ONNX files: `python -m bench.export resnet50 resnet50.onnx`."""

import argparse
import fcntl
import hashlib
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from bench.models import MODELS, Model, Size

EXPORTERS = ("torchscript", "dynamo")


def export(
    model: Model, module: nn.Module, path: Path, size: Size | None, exporter: str = EXPORTERS[0]
) -> None:
    """With no size, the batch and a text's length are dynamic."""
    # torch.export takes a dimension of 1 for a constant.
    inputs = model.inputs(size or Size(batch=2))
    axes = {} if size else {0: "batch", 1: "length"} if model.is_text else {0: "batch"}
    options: dict[str, Any]
    if exporter == "dynamo":
        options = {"dynamo": True, "external_data": False, "dynamic_shapes": [axes] * len(inputs)}
    else:
        options = {"dynamo": False, "dynamic_axes": dict.fromkeys([*inputs, *model.outputs], axes)}

    # Under no_grad, attention would take a fused path that ONNX cannot express.
    unfinished = path.with_suffix(".unfinished")
    with warnings.catch_warnings(action="ignore"), torch.enable_grad():
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            unfinished,
            input_names=list(inputs),
            output_names=list(model.outputs),
            opset_version=18,
            verbose=False,
            **options,
        )
    unfinished.replace(path)


def cached_export(name: str, module: nn.Module, folder: Path, size: Size | None, exporter: str) -> Path:
    """Exports a model unless the folder has it already. Several processes may ask at once."""
    sources = [Path(__file__), *sorted(Path(__file__).with_name("models").glob("*.py"))]
    version = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + torch.__version__.encode())
    shape = f"{size.batch}x{size.length}" if size else "dynamic"
    path = folder / f"{name}-{shape}-{exporter}-{version.hexdigest()[:8]}.onnx"

    folder.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            export(MODELS[name], module, path, size, exporter)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("path", type=Path)
    parser.add_argument("--batch", type=int, default=Size.batch)
    parser.add_argument("--length", type=int, default=Size.length)
    parser.add_argument("--dynamic", action="store_true", help="leave the batch and the length open")
    parser.add_argument("--exporter", choices=EXPORTERS, default=EXPORTERS[0])
    args = parser.parse_args()

    model = MODELS[args.model]
    size = None if args.dynamic else Size(args.batch, args.length)
    export(model, model.create(), args.path, size, args.exporter)


if __name__ == "__main__":
    main()
