"""Times each feature through C++, C, Python and the command line, on the CPU, to show what an interface adds.

The model is one sum with a weight, so that little hides the rest. The command's times are of whole processes,
but for `run_bound`, which is what `stoker bench` reports.
"""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

import stoker

BUILD = Path(stoker.__file__).parents[2]
SIZES = {"16 floats": 16, "16 Mi floats": 16 << 20}

Features = dict[str, Callable[[], object]]


def median_microseconds(work: Callable[[], object]) -> float:
    work()
    times: list[float] = []
    end = time.perf_counter() + 0.15
    while (start := time.perf_counter()) < end or len(times) < 5:
        work()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def write_files(folder: Path, size: int) -> None:
    graph = f"sum (float[{size}] x) => (float[{size}] y) {{ y = Add(x, w) }}"
    model = parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)
    model.graph.initializer.append(numpy_helper.from_array(np.arange(size, dtype=np.float32), "w"))
    onnx.save(model, folder / "model.onnx")
    stoker.build(folder / "model.onnx", device="cpu").save(folder / "model.plan")
    np.save(folder / "x.npy", np.ones(size, np.float32))


def python_features(folder: Path) -> Features:
    model, plan, x = folder / "model.onnx", folder / "model.plan", np.load(folder / "x.npy")
    engine, content, y = stoker.load(plan), plan.read_bytes(), np.empty_like(x)
    binding = engine.create_context().bind({"x": x}, {"y": y})
    return {
        "build": lambda: stoker.build(model, device="cpu").save(folder / "scratch"),
        "build_bytes": partial(stoker.build, model.read_bytes(), device="cpu"),
        "serialize": engine.serialize,
        "load": partial(stoker.load, plan),
        "load_bytes": partial(stoker.load, content),
        "inspect": partial(stoker.inspect, plan),
        "run_bound": binding.run,
        "run": partial(engine, x),
        "profile": binding.profile,
        "module": partial(stoker.Module(model, device="cpu"), x),
        "check": partial(stoker.check, model, {"x": x}, device="cpu"),
        "load_and_run": lambda: stoker.load(plan).create_context().bind({"x": x}, {"y": y}).run(),
    }


def output_of(folder: Path, line: str) -> str:
    program, *arguments = line.split()
    return subprocess.check_output([BUILD / program, *arguments], cwd=folder, text=True)


COMMANDS = {
    "start": "stoker --version",
    "build": "stoker build model.onnx -o scratch --device cpu",
    "inspect": "stoker inspect model.plan",
    "bench_start": "stoker bench model.plan --runs 1 --warm-up 0",
    "check": "stoker check model.onnx -i x.npy --device cpu",
    "load_and_run": "stoker run model.plan -i x.npy",
}


def measure(folder: Path) -> dict[str, dict[str, float]]:
    times: dict[str, dict[str, float]] = {"C++": {}, "C": {}}
    for line in output_of(folder, "interfaces_bench model.onnx model.plan scratch").splitlines():
        interface, feature, microseconds = line.split()
        times[interface][feature] = float(microseconds)
    times["Python"] = {name: median_microseconds(work) for name, work in python_features(folder).items()}
    times["Command"] = {
        name: median_microseconds(partial(output_of, folder, line)) for name, line in COMMANDS.items()
    }
    report = json.loads(output_of(folder, "stoker bench model.plan --seconds 0.15 --json"))
    times["Command"]["run_bound"] = report["median_us"]
    return times


def main() -> None:
    for label, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), size)
            times = measure(Path(folder))
        print(f"\n| {label}, us | {' | '.join(times)} |\n|---|{'--:|' * len(times)}")
        for feature in [*times["C++"], "start", "bench_start"]:
            cells = [column.get(feature) for column in times.values()]
            texts = ["" if cell is None else f"{cell:,.{2 if cell < 100 else 0}f}" for cell in cells]
            print(f"| {feature} | {' | '.join(texts)} |")


if __name__ == "__main__":
    main()
