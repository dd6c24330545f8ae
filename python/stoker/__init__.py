"""Stoker compiles ONNX and PyTorch models for NVIDIA GPUs and for CPUs, and runs them.

engine = stoker.build("model.onnx", precision="fp16")
engine.save("model.plan")
outputs = stoker.load("model.plan").run({"images": images})
"""

import atexit

from stoker._core import (
    Binding,
    CheckReport,
    Context,
    Difference,
    Engine,
    Error,
    GpuInfo,
    IoBinding,
    Module,
    Object,
    PlanInfo,
    Step,
    Stream,
    Tensor,
    __version__,
    build,
    check,
    default_device,
    gpu_count,
    gpu_info,
    inspect,
    load,
    set_log_callback,
)

__all__ = [
    "Binding",
    "CheckReport",
    "Context",
    "Difference",
    "Engine",
    "Error",
    "GpuInfo",
    "IoBinding",
    "Module",
    "Object",
    "PlanInfo",
    "Step",
    "Stream",
    "Tensor",
    "__version__",
    "build",
    "check",
    "default_device",
    "gpu_count",
    "gpu_info",
    "inspect",
    "load",
    "set_log_callback",
]

# The library outlives the interpreter, and must not hold a Python function then.
atexit.register(set_log_callback, None)
