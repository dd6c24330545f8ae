"""Measures what the CPU target costs beside its kernels.

call: one call of a model with one node, from C++ and from Python, beside ONNX Runtime's.
start: the time from a cached file to the first result, and the peak memory, beside ONNX Runtime's.
growth: the time and the peak memory of one dynamic plan, at a batch and at ten times that.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx

import stoker
from bench.case import Settings
from bench.contenders import measure_in_turns, open_onnxruntime
from bench.export import cached_export
from bench.first_run import Cost
from bench.models import MODELS, SUITE, Size

ONE_NODE = '<ir_version: 10, opset_import: ["": 18]> g (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }'
# The best is taken: a virtual machine is slow to give out memory that has long been free.
STARTS = 4


def time_calls(args: argparse.Namespace, folder: Path) -> None:
    model, plan = folder / "one.onnx", folder / "one.plan"
    onnx.save(onnx.parser.parse_model(ONE_NODE), model)
    engine, session = (
        stoker.build(model, device="cpu", threads=args.threads),
        open_onnxruntime(model, args.threads),
    )
    feeds = {"x": np.ones((1, 8), np.float32)}
    runs = {"stoker": lambda: engine.run(feeds), "onnxruntime": lambda: session.run(None, feeds)}
    for name, timing in measure_in_turns(runs, 0.3, turns=3).items():
        print(f"From Python, {name}: {timing.median_us:.2f} us")
    engine.save(plan)
    print("From C++:", flush=True)
    subprocess.run([args.build / "calls_bench", "buffers", plan], check=True)


def make_files(name: str, size: Size | None, args: argparse.Namespace, folder: Path) -> tuple[Path, Path]:
    """The model and its plan."""
    model = cached_export(name, MODELS[name].create(), args.cache, size, Settings.exporter)
    stoker.build(model, device="cpu").save(folder / "model.plan")
    return model, folder / "model.plan"


def cost_of(path: Path, name: str, size: Size, args: argparse.Namespace, folder: Path) -> Cost:
    inputs = folder / "inputs.npz"
    np.savez(inputs, allow_pickle=False, **{key: x.numpy() for key, x in MODELS[name].inputs(size).items()})
    command = [sys.executable, "-m", "bench.first_run", str(path), str(inputs), str(args.threads)]
    # Otherwise NumPy's own threads would still be spinning after its import.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return Cost(**json.loads(subprocess.check_output(command, env=environment)))


def time_starts(args: argparse.Namespace, folder: Path) -> None:
    print(f"{'model':<22}{'stoker ms':>10}{'MiB':>7}{'onnxruntime ms':>16}{'MiB':>7}")
    speedups, shares = [], []
    for name in args.models:
        model, plan = make_files(name, Size(), args, folder)
        ours, theirs = (
            min(
                (cost_of(path, name, Size(), args, folder) for _ in range(STARTS)),
                key=lambda cost: cost.first_ms,
            )
            for path in (plan, model)
        )
        print(
            f"{name:<22}{ours.first_ms:10.1f}{ours.peak_mib:7.0f}{theirs.first_ms:16.1f}{theirs.peak_mib:7.0f}",
            flush=True,
        )
        speedups.append(theirs.first_ms / ours.first_ms)
        shares.append(ours.peak_mib / theirs.peak_mib)
    speedup, share = geometric_mean(speedups), geometric_mean(shares)
    print(f"By geometric mean: {speedup:.2f} times as fast, in {share:.2f} times the memory")


def time_growth(args: argparse.Namespace, folder: Path) -> None:
    print(f"{'model':<22}{'batch 1 ms':>11}{'MiB':>7}{'batch 10 ms':>13}{'MiB':>7}{'time':>7}{'memory':>8}")
    for name in args.models:
        _, plan = make_files(name, None, args, folder)
        one, ten = (cost_of(plan, name, Size(batch), args, folder) for batch in (1, 10))
        print(
            f"{name:<22}{one.later_ms:11.1f}{one.peak_mib:7.0f}{ten.later_ms:13.1f}{ten.peak_mib:7.0f}"
            f"{ten.later_ms / one.later_ms:6.1f}x{ten.peak_mib / one.peak_mib:7.1f}x",
            flush=True,
        )


COMMANDS = {"call": time_calls, "start": time_starts, "growth": time_growth}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.costs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("command", choices=COMMANDS)
    add("--models", nargs="+", choices=MODELS, default=list(SUITE), metavar="NAME")
    add("--threads", type=int, default=Settings.threads)
    add("--cache", type=Path, default=Settings.cache, help="the folder for exported models")
    add("--build", type=Path, default=Path("build"), help="the folder that has calls_bench")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        COMMANDS[args.command](args, Path(folder))


if __name__ == "__main__":
    main()
