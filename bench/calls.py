"""Times `run_async` from Python, as `calls_bench buffers` does from C++: `python -m bench.calls PLAN`."""

import argparse
import time
from pathlib import Path

import numpy as np

import stoker

RUNS = 2000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.calls", description=__doc__)
    parser.add_argument("plan", type=Path)
    engine = stoker.load(parser.parse_args().plan)

    def tensors(bindings: list[stoker.Binding]) -> dict[str, stoker.Tensor]:
        hosts = {b.name: stoker.Tensor.empty(b.range[1], b.dtype) for b in bindings}
        for tensor in hosts.values():
            tensor.copy_from(np.ones_like(tensor.numpy()))
        return {name: tensor.to(engine.device) for name, tensor in hosts.items()}

    binding = engine.create_context().bind(tensors(engine.inputs), tensors(engine.outputs))
    stream = stoker.Stream(engine.device)
    handle = int(stream)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter_ns()
        binding.run_async(handle)
        queued = time.perf_counter_ns()
        stream.synchronize()
        times.append((queued - start, time.perf_counter_ns() - start))
    call, run = np.median(times, axis=0) / 1000
    print(f"the same buffers: the call {call:.1f} us, the whole run {run:.1f} us")


if __name__ == "__main__":
    main()
