"""PyTorch tensors into Stoker and out again, with no copy, on PyTorch's own stream.

python torch_tensors.py [cpu|cuda]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import stoker

DIGITS = Path(__file__).with_name("digits")


def main() -> None:
    device = sys.argv[1] if len(sys.argv) > 1 else stoker.default_device()
    engine = stoker.build(DIGITS / "digits.onnx", device=device, shapes={"pixels": (1, 1, 8, 8)})
    stream = 0 if device == "cpu" else torch.cuda.current_stream(device).cuda_stream
    seven = torch.from_numpy(np.load(DIGITS / "seven.npy")).to(device)

    # Stoker allocates the result, and PyTorch takes a share of that memory.
    result = engine(seven, stream=stream)
    probabilities = from_dlpack(result)
    assert probabilities.data_ptr() == result.data_ptr()
    print(f"Stoker on {probabilities.device} reads a {probabilities.argmax()}")

    # Or both sides are PyTorch's, and bound once. The stream orders their work, so nothing waits.
    pixels, scores = torch.zeros_like(seven), torch.empty(1, 10, device=device)
    binding = engine.create_context().bind({"pixels": pixels}, {"probabilities": scores})
    pixels += seven
    binding.run_async(stream)
    print(f"In PyTorch's own buffer it is a {scores.argmax()}")


if __name__ == "__main__":
    main()
