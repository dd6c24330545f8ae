"""Times a TorchScript file's start and calls on the CPU, beside PyTorch: `python -m bench.torchscript`."""

import multiprocessing
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import stoker
from bench.models.suite import SUITE, Size

STARTS = 11
CALLS = 5000
ROUNDS = 20


class Tiny(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x).relu()


def open_in(engine: str, path: Path, x: Tensor) -> Callable[[], Any]:
    """Each engine takes the arrays that it gives."""
    torch.set_grad_enabled(False)
    if engine == "PyTorch":
        return partial(torch.jit.load(path), x)
    return partial(stoker.Module(path, device="cpu"), x.numpy())


def seconds_to_first_result(engine: str, path: Path) -> float:
    x = SUITE["resnet50"].inputs(Size())["images"]
    start = time.perf_counter()
    open_in(engine, path, x)()
    return time.perf_counter() - start


def time_starts(path: Path) -> dict[str, float]:
    """Each start is in a new process that has imported both libraries. The file is in the page cache."""
    torch.jit.trace(SUITE["resnet50"].create(), *SUITE["resnet50"].inputs(Size()).values()).save(path)
    times: dict[str, list[float]] = {"Stoker": [], "PyTorch": []}
    for engine in list(times) * STARTS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            times[engine].append(pool.apply(seconds_to_first_result, (engine, path)))
    return {engine: statistics.median(each) for engine, each in times.items()}


def time_calls(path: Path) -> dict[str, float]:
    torch.jit.script(Tiny().eval()).save(path)
    calls = {engine: open_in(engine, path, torch.ones(1, 8)) for engine in ("Stoker", "PyTorch")}
    rounds = [
        {engine: timeit.timeit(call, number=CALLS) for engine, call in calls.items()} for _ in range(ROUNDS)
    ]
    return {engine: statistics.median(each[engine] for each in rounds) / CALLS for engine in calls}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for engine, seconds in time_starts(Path(folder) / "resnet50.pt").items():
            print(f"{engine:8} a traced ResNet-50, from its file to the first result: {seconds * 1e3:.0f} ms")
        for engine, seconds in time_calls(Path(folder) / "tiny.pt").items():
            print(f"{engine:8} a call of a tiny module: {seconds * 1e6:.2f} us")


if __name__ == "__main__":
    main()
