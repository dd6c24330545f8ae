"""Checks an example's results against ONNX Runtime on the CPU."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray


def compare_with_onnxruntime(model: Path, inputs: dict[str, NDArray[Any]], output: NDArray[Any]) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    expected = session.run(None, inputs)[0]
    error = np.linalg.norm(output - expected) / np.linalg.norm(expected)
    print(f"Relative error against ONNX Runtime for an output of {output.shape}: {error:.1e}")
    if not error < 1e-4:
        sys.exit("The results differ.")
