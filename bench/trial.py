"""One case, from its model to its result."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

import stoker
from bench import contenders
from bench.case import Case, Result, Settings
from bench.export import cached_export
from bench.models import MODELS, Inputs, Size, outputs_of

TORCH_TYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
LONGEST_TEXT = 512
# A shared machine's speed changes within seconds.
TURN_SECONDS = 0.25


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


def cast(inputs: Inputs, dtype: torch.dtype) -> Inputs:
    return {name: x.to(dtype) if x.is_floating_point() else x for name, x in inputs.items()}


def channels_last(inputs: Inputs) -> Inputs:
    return {name: x.to(memory_format=torch.channels_last) if x.ndim == 4 else x for name, x in inputs.items()}


class Trial:
    """Making one does the untimed work, which others may do at once. `run` needs the machine alone."""

    def __init__(self, case: Case, settings: Settings) -> None:
        self.case, self.settings = case, settings
        self.model = MODELS[case.model]
        self.result = Result(case)
        self.dtype = TORCH_TYPES[case.precision]
        # On a GPU, inputs and outputs have the type that it computes in.
        self.io_type = case.precision if settings.on_gpu and self.dtype != torch.float32 else "fp32"

        self.module = self.model.create()
        size = case.size if settings.shapes == "static" else None
        self.path = cached_export(case.model, self.module, settings.cache, size, settings.exporter)

        self.module.to(settings.device)
        self.inputs = {name: x.to(settings.device) for name, x in self.model.inputs(case.size).items()}
        allow_tf32(False)
        torch.backends.cudnn.benchmark = False
        self.expected = outputs_of(self.module, self.inputs)
        self.stream = torch.cuda.Stream(settings.device) if settings.on_gpu else None
        self.settle()

        # Tuning measures, so a tuned build waits for its turn.
        self.engine = None if settings.tune and settings.on_gpu else self.build()

    def run(self) -> Result:
        with torch.cuda.stream(self.stream):
            # Stoker goes last, since a fault in a kernel ends all use of the GPU in this process.
            with self.attempt("PyTorch"):
                self.run_pytorch()
            rivals = {} if self.settings.on_gpu else self.open_cpu_peers()
            with self.attempt("Stoker"):
                self.settle()
                self.run_stoker(self.engine or self.build(), rivals)
        return self.result

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.result.failures.append(f"{name}: {error}")

    def settle(self) -> None:
        if self.stream:
            torch.cuda.synchronize(self.stream.device)
            torch.cuda.empty_cache()

    def errors_of(self, outputs: Iterable[Tensor]) -> list[float]:
        return [contenders.relative_error(*pair) for pair in zip(outputs, self.expected, strict=True)]

    def time_peer(self, name: str, run: contenders.Run) -> None:
        self.result.peers[name] = contenders.measure(run, self.settings.seconds)

    def open_cpu_peers(self) -> dict[str, contenders.Run]:
        runs = {}
        model = (self.path, self.inputs, self.settings.threads)
        if self.settings.peers:
            with self.attempt("ONNX Runtime"):
                runs["onnxruntime"] = contenders.onnxruntime_run(*model)
        if self.settings.openvino:
            with self.attempt("OpenVINO"):
                runs["openvino"] = contenders.openvino_run(*model, self.case.precision)
        return runs

    def run_pytorch(self) -> None:
        allow_tf32(self.case.precision == "tf32")
        torch.backends.cudnn.benchmark = self.settings.peers
        module = self.module.to(dtype=self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        inputs = channels_last(cast(self.inputs, self.dtype))
        self.result.pytorch_errors = self.errors_of(outputs_of(module, inputs))
        if self.stream and self.settings.peers:
            self.time_peer("graph", contenders.graph_run(module, inputs, self.stream))
        if self.stream and self.settings.compile:
            self.time_peer("compile", contenders.graph_run(contenders.compiled(module), inputs, self.stream))

    def shapes(self) -> dict[str, list[tuple[int, ...]]]:
        size = self.case.size
        sizes = [size] * 3
        if self.settings.shapes == "range":
            optimum = Size(self.settings.optimum or size.batch, size.length)
            sizes = [
                Size(1, 1),
                optimum,
                Size(max(32, size.batch, optimum.batch), max(LONGEST_TEXT, size.length)),
            ]
        return {
            name: [(s.batch, s.length) if self.model.is_text else (s.batch, *x.shape[1:]) for s in sizes]
            for name, x in self.inputs.items()
        }

    def build(self) -> stoker.Engine:
        floats = [name for name, x in self.inputs.items() if x.is_floating_point()]
        start = time.perf_counter()
        engine = stoker.build(
            self.path,
            device=self.settings.device,
            precision=self.case.precision,
            shapes=self.shapes(),
            io_types=dict.fromkeys([*floats, *self.model.outputs], self.io_type),
            tune=self.settings.tune,
            threads=self.settings.threads,
            driver_only=self.settings.driver_only,
            portable_kernels=self.settings.portable_kernels,
        )
        self.result.build_seconds = time.perf_counter() - start
        self.result.steps = len(engine.steps)
        return engine

    def run_stoker(self, engine: stoker.Engine, rivals: dict[str, contenders.Run]) -> None:
        dtype = TORCH_TYPES[self.io_type]
        outputs = {
            name: torch.full(expected.shape, torch.nan, dtype=dtype, device=expected.device)
            for name, expected in zip(self.model.outputs, self.expected, strict=True)
        }
        context = engine.create_context()
        binding = context.bind(cast(self.inputs, dtype), outputs)
        runs = rivals | {"stoker": contenders.stoker_run(binding, self.stream)}
        turns = max(3, round(self.settings.seconds / TURN_SECONDS)) if rivals else 1
        timings = contenders.measure_in_turns(runs, self.settings.seconds, turns)
        self.result.stoker = timings.pop("stoker")
        self.result.peers |= timings
        context.check()
        self.result.errors = self.errors_of(outputs.values())

        if self.settings.profile:
            handle = self.stream.cuda_stream if self.stream else 0
            times = np.median([binding.profile(handle) for _ in range(3)], axis=0)
            self.result.profile = [
                {
                    "kind": step.kind,
                    "us": us,
                    "operations": step.operations,
                    "bytes": step.bytes,
                    "nodes": step.nodes,
                }
                for step, us in zip(engine.steps, times.tolist(), strict=True)
            ]
