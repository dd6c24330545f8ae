"""Opens one file and runs it, in a process that has done nothing else. `bench.costs` reads what it prints."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnxruntime

import stoker


@dataclass(frozen=True)
class Cost:
    first_ms: float
    # The best of the runs that follow.
    later_ms: float
    # Beyond what the imports and the inputs had taken.
    peak_mib: float


def memory_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def open_file(path: Path, feeds: dict[str, np.ndarray], threads: int) -> Callable[[], object]:
    if path.suffix == ".plan":
        engine = stoker.load(path, threads=threads)
        return lambda: engine.run(feeds)
    # `bench.contenders` has the same, but would bring PyTorch into this process.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


def main(path: str, inputs: str, threads: str) -> None:
    feeds = dict(np.load(inputs))
    before = memory_mib("VmRSS")
    moments = [time.perf_counter()]
    run = open_file(Path(path), feeds, int(threads))
    run()
    moments.append(time.perf_counter())
    peak = memory_mib("VmHWM") - before
    for _ in range(2):
        run()
        moments.append(time.perf_counter())
    first, *later = np.diff(moments) * 1000
    print(json.dumps(asdict(Cost(first, min(later), peak))))


if __name__ == "__main__":
    main(*sys.argv[1:])
