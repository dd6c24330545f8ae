"""Each engine under test, as a function that runs it once and waits."""

import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

import stoker
from bench.case import Timing
from bench.models import Inputs, outputs_of

Run = Callable[[], object]

# An engine's threads go on spinning for a while after its turn.
IDLE_SPIN_SECONDS = 0.1


def relative_error(got: Any, expected: Any) -> float:
    """In the L2 norm, of tensors or arrays."""
    expected = torch.as_tensor(expected)
    difference = torch.as_tensor(got).to(torch.float64, copy=True).sub_(expected)
    return float(difference.norm() / expected.double().norm())


def time_calls(run: Run, seconds: float) -> list[int]:
    times: list[int] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter_ns()
        run()
        times.append(time.perf_counter_ns() - start)
    return times


def measure_in_turns(runs: dict[str, Run], seconds: float, turns: int) -> dict[str, Timing]:
    """Gives each run `seconds` in all. Taking turns shares out the drift in a machine's speed."""
    times: dict[str, list[int]] = {name: [] for name in runs}
    gc.disable()
    try:
        for name, run in turns * list(runs.items()):
            time_calls(run, seconds / turns / 4 + IDLE_SPIN_SECONDS * (len(runs) > 1))
            times[name] += time_calls(run, seconds / turns)
    finally:
        gc.enable()
    return {
        name: Timing(float(np.median(each)) / 1000, float(np.percentile(each, 99)) / 1000, len(each))
        for name, each in times.items()
    }


def measure(run: Run, seconds: float) -> Timing:
    return measure_in_turns({"": run}, seconds, turns=1)[""]


def stoker_run(binding: stoker.IoBinding, stream: torch.cuda.Stream | None) -> Run:
    if stream is None:
        return binding.run
    handle = stream.cuda_stream

    def run() -> None:
        binding.run_async(handle)
        stream.synchronize()

    return run


def graph_run(module: Callable[..., Any], inputs: Inputs, stream: torch.cuda.Stream) -> Run:
    """PyTorch as a CUDA graph. `stream` must be current; `module` and `inputs` must outlast it."""
    for _ in range(2):
        outputs_of(module, inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs_of(module, inputs)

    def run() -> None:
        graph.replay()
        stream.synchronize()

    return run


def compiled(module: torch.nn.Module) -> Callable[..., Any]:
    from torch._inductor import config  # Slow to import.

    config.freezing = True
    return torch.compile(module, mode="max-autotune-no-cudagraphs")


def open_onnxruntime(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime_run(path: Path, inputs: Inputs, threads: int) -> Run:
    session = open_onnxruntime(path, threads)
    feed = {name: tensor.numpy() for name, tensor in inputs.items()}
    return lambda: session.run(None, feed)


def openvino_run(path: Path, inputs: Inputs, threads: int, precision: str) -> Run:
    import openvino  # Optional: requirements/peers.txt has it.

    options = {
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    feed = {name: tensor.numpy() for name, tensor in inputs.items()}
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)
