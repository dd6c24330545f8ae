"""Times and checks the suite's models as ONNX, as TorchScript and from torch.export, all untuned."""

import argparse
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
import torchvision

import stoker
from bench import contenders
from bench.case import CORES, Settings
from bench.export import cached_export
from bench.models import MODELS, SUITE, Size, outputs_of
from bench.workers import FORK

FORMATS = ("onnx", "traced", "pt2", "scripted")


def formats_of(name: str) -> tuple[str, ...]:
    """Only torchvision's models can be scripted."""
    return FORMATS if name in torchvision.models.list_models() else FORMATS[:-1]


def save_plans(name: str, form: str, folder: Path, args: argparse.Namespace) -> None:
    """One for each precision, beside PyTorch's result."""
    torch.set_num_threads(1)
    module, inputs = MODELS[name].create(), MODELS[name].inputs(Size(args.batch))
    path = folder / f"{name}.{form}"
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        if form == "onnx":
            path = cached_export(name, module, args.cache, Size(args.batch), Settings.exporter)
            np.save(folder / name, outputs_of(module, inputs)[0].numpy())
        elif form == "scripted":
            torch.jit.script(module).save(path)
        elif form == "traced":
            torch.jit.trace(module, tuple(inputs.values()), check_trace=False).save(path)
        else:
            torch.export.save(torch.export.export(module, tuple(inputs.values())), path)
    names = stoker.Module(path, device="cpu").input_names
    shapes = {own: tuple(x.shape) for own, x in zip(names, inputs.values(), strict=True)}
    for precision in args.precisions:
        engine = stoker.build(path, device=args.device, precision=precision, shapes=shapes, tune=False)
        engine.save(folder / f"{name}.{form}.{precision}.plan")


def compare(name: str, precision: str, folder: Path, args: argparse.Namespace) -> str:
    stream = torch.cuda.Stream(args.device) if args.device != "cpu" else None
    inputs = [x.to(args.device) for x in MODELS[name].inputs(Size(args.batch)).values()]
    expected = torch.from_numpy(np.load(folder / f"{name}.npy")).to(args.device)
    runs, outputs = {}, {form: torch.empty_like(expected) for form in formats_of(name)}
    for form, output in outputs.items():
        engine = stoker.load(folder / f"{name}.{form}.{precision}.plan", device=args.device)
        feeds = {binding.name: x for binding, x in zip(engine.inputs, inputs, strict=True)}
        binding = engine.create_context().bind(feeds, {engine.outputs[0].name: output})
        runs[form] = contenders.stoker_run(binding, stream)
    timings = contenders.measure_in_turns(runs, args.seconds, turns=1 if stream else 3)
    return "".join(
        f"{timings[form].median_us:10.0f}{contenders.relative_error(output, expected):9.1e}"
        for form, output in outputs.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.formats", description=__doc__)
    add = parser.add_argument
    add("--device", default="cuda")
    add("--models", nargs="+", choices=SUITE, default=list(SUITE))
    add("--precisions", nargs="+", default=["fp16", "fp32"])
    add("--batch", type=int, default=Size.batch)
    add("--seconds", type=float, default=Settings.seconds, help="how long to time each engine")
    add("--cache", type=Path, default=Settings.cache, help="the folder for models exported as ONNX")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as place:
        with ProcessPoolExecutor(CORES, FORK) as pool:
            cases = [(name, form) for name in args.models for form in formats_of(name)]
            for job in [pool.submit(save_plans, *case, Path(place), args) for case in cases]:
                job.result()
        print("Median microseconds, and relative L2 errors against PyTorch's fp32.")
        print(f"{'model':<22}{'type':<5}" + "".join(f"{form:>10}{'error':>9}" for form in FORMATS))
        for precision in args.precisions:
            for name in args.models:
                print(f"{name:<22}{precision:<5}{compare(name, precision, Path(place), args)}", flush=True)


if __name__ == "__main__":
    main()
