"""The table and the JSON file."""

import json
import platform
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch

import stoker
from bench.case import CORES, Result, Settings
from bench.models import MODELS


def describe_machine() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return {
        "cpu": next(names, platform.machine()),
        "cores": CORES,
        "gpus": [stoker.gpu_info(index).name for index in range(stoker.gpu_count())],
        "stoker": stoker.__version__,
        "torch": str(torch.__version__),
    }


def number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


class Report:
    """Prints each result as it comes, and keeps the JSON file up to date."""

    def __init__(self, machine: dict[str, Any], settings: Settings, path: Path) -> None:
        self.machine, self.settings, self.path = machine, settings, path
        self.results: list[Result] = []
        gpu_peers = ["graph"] * settings.peers + ["compile"] * settings.compile
        cpu_peers = ["onnxruntime"] * settings.peers + ["openvino"] * settings.openvino
        self.peers = gpu_peers if settings.on_gpu else cpu_peers
        path.parent.mkdir(parents=True, exist_ok=True)

        hardware = ", ".join([*machine["gpus"], f"{machine['cores']} cores of {machine['cpu']}"])
        print(f"On {settings.device} ({hardware}). Median microseconds; relative L2 errors against fp32.")
        titles = ["stoker", "p99", *self.peers, "speedup", "error", "torch's", "steps", "build s"]
        self.print_row("model", "type", "size", titles)

    def print_row(self, model: str, precision: str, size: str, cells: list[str], remark: str = "") -> None:
        numbers = " ".join(
            f"{cell:>{11 if 2 <= i < 2 + len(self.peers) else 8}}" for i, cell in enumerate(cells)
        )
        print(f"{model:<20} {precision:<4} {size:>6} {numbers} {remark}".rstrip(), flush=True)

    def add(self, result: Result) -> None:
        self.results.append(result)
        case, timing = result.case, result.stoker
        size = f"{case.size.batch}x{case.size.length}" if MODELS[case.model].is_text else str(case.size.batch)
        cells = [
            number(timing.median_us if timing else None, ".1f"),
            number(timing.p99_us if timing else None, ".1f"),
            *(
                number(result.peers[peer].median_us if peer in result.peers else None, ".1f")
                for peer in self.peers
            ),
            number(result.speedup, ".2f"),
            number(max(result.errors, default=None), ".1e"),
            number(max(result.pytorch_errors, default=None), ".1e"),
            number(result.steps, "d"),
            number(result.build_seconds, ".1f"),
        ]
        remark = "FAILED" if result.failures else "" if result.is_accurate else "INACCURATE"
        self.print_row(case.model, case.precision, size, cells, remark)
        for failure in result.failures:
            print(f"    {failure[:1000]}", flush=True)
        print_profile(result.profile)
        self.save()

    def save(self) -> None:
        results = [asdict(r) | {"speedup": r.speedup, "is_accurate": r.is_accurate} for r in self.results]
        document = {"machine": self.machine, "settings": asdict(self.settings), "results": results}
        # JSON has no NaN or infinity, which a wrong result's error may be.
        finite = json.loads(json.dumps(document, default=str), parse_constant=lambda _: None)
        self.path.write_text(json.dumps(finite, indent=1) + "\n")

    def finish(self) -> None:
        groups = defaultdict(list)
        for result in self.results:
            if not (result.stoker and result.speedup and result.is_accurate):
                continue
            kind = result.case.precision, result.case.size.batch
            for name, peer in result.peers.items():
                groups[*kind, name].append(peer.median_us / result.stoker.median_us)
            if len(self.peers) > 1:
                groups[*kind, "the best peer"].append(result.speedup)
        for (precision, batch, name), speedups in groups.items():
            print(
                f"{precision}, batch {batch}: {geometric_mean(speedups):.2f} times {name} "
                f"by geometric mean over {len(speedups)} accurate cases, and at least {min(speedups):.2f}"
            )
        print(f"Wrote {self.path}", flush=True)


def print_profile(steps: list[dict[str, Any]]) -> None:
    """Sums the steps that do the same work, the costliest first. The JSON file has each step."""
    groups = defaultdict(list)
    for step in steps:
        groups[step["kind"], step["operations"], step["bytes"]].append(step)
    totals = {work: sum(step["us"] for step in alike) for work, alike in groups.items()}
    for work in sorted(totals, key=lambda work: -totals[work])[:20]:
        (kind, operations, size), alike = work, groups[work]
        each = max(totals[work] / len(alike), 0.01)
        print(
            f"    {totals[work]:9.1f} us = {len(alike):3} x {each:8.2f} {kind:<12} "
            f"{operations / each / 1e6:7.2f} TFLOP/s {size / each / 1e3:6.0f} GB/s  "
            f"{next(iter(alike[0]['nodes']), '')[-48:]}",
            flush=True,
        )
