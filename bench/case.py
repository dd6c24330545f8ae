"""What one measurement is asked, and what it gives."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.export import EXPORTERS
from bench.models import Size

CORES = len(os.sched_getaffinity(0))

# Stoker's relative L2 error against PyTorch's fp32 must be within one of these.
FP32_ERROR = 1e-4
TIMES_PYTORCHS_ERROR = 1.5


@dataclass(frozen=True)
class Settings:
    device: str
    cache: Path = Path("build/models")
    exporter: str = EXPORTERS[0]
    shapes: str = "static"
    optimum: int | None = None
    tune: bool = True
    driver_only: bool = False
    portable_kernels: bool = False
    threads: int = CORES
    seconds: float = 0.5
    peers: bool = True
    compile: bool = False
    openvino: bool = False
    profile: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"


@dataclass(frozen=True)
class Case:
    model: str
    precision: str
    size: Size


@dataclass(frozen=True)
class Timing:
    median_us: float
    p99_us: float
    runs: int


@dataclass
class Result:
    case: Case
    stoker: Timing | None = None
    peers: dict[str, Timing] = field(default_factory=dict)
    # One for each output.
    errors: list[float] = field(default_factory=list)
    pytorch_errors: list[float] = field(default_factory=list)
    build_seconds: float | None = None
    steps: int | None = None
    profile: list[dict[str, Any]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def is_accurate(self) -> bool:
        limits = [FP32_ERROR] * len(self.errors)
        if self.case.precision != "fp32" and self.errors and self.pytorch_errors:
            # PyTorch's own overflow excuses nothing.
            own = [error if math.isfinite(error) else 0 for error in self.pytorch_errors]
            limits = [max(FP32_ERROR, TIMES_PYTORCHS_ERROR * error) for error in own]
        return bool(self.errors) and all(
            error <= limit for error, limit in zip(self.errors, limits, strict=True)
        )

    @property
    def speedup(self) -> float | None:
        """Over the best peer."""
        if not (self.stoker and self.peers):
            return None
        return min(peer.median_us for peer in self.peers.values()) / self.stoker.median_us
