"""Times single operators and small networks in Stoker, beside ONNX Runtime or PyTorch on the CPU.

They stand for the parts of models that the suite lacks. Each is called with NumPy arrays in PyTorch's layout.
"""

import argparse
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

import stoker
from bench.case import Settings
from bench.contenders import Run, measure_in_turns, open_onnxruntime, relative_error

Function = Callable[..., Any]
Input = tuple[int, ...] | Tensor
# Each is a function and its inputs. A shape stands for normal numbers.
Cases = dict[str, tuple[Function, *tuple[Input, ...]]]

PLANES = (1, 32, 128, 128)
PICTURE = (1, 3, 480, 640)
MATRIX = (256, 1024)


def onnx_cases() -> Cases:
    boxes = torch.rand(100, 4) * 20 + torch.tensor([0, 0, 25, 25])
    return {
        "lstm": (nn.LSTM(128, 256, 2, bidirectional=True), (100, 1, 128)),
        "gru": (nn.GRU(40, 96, 2), (300, 1, 40)),
        "dilated_conv": (nn.Conv2d(256, 256, 3, padding=12, dilation=12), (1, 256, 33, 33)),
        "conv_to_colours": (nn.Conv2d(32, 3, 9), PLANES),
        "transposed_conv": (nn.ConvTranspose1d(128, 64, 16, 8, 4), (1, 128, 500)),
        "one_token": (nn.Linear(1024, 16000), (1, 1024)),
        "six_tokens": (nn.Linear(1024, 16000), (6, 1024)),
        "search": (lambda query, table: query @ table.T, (1, 384), (10000, 384)),
        "vector_by_matrix": (torch.matmul, (1, 1024), (1024, 2048)),
        "top_k": (lambda x: x.topk(50)[0], (1, 50257)),
        "sort": (lambda x: x.sort()[0], (4, 20000)),
        "argmax_of_tokens": (lambda x: x.argmax(-1), (32, 32000)),
        "argmax_of_pixels": (lambda x: x.argmax(1), (1, 21, 256, 256)),
        "running_sum": (lambda x: x.cumsum(-1), (4, 50000)),
        "short_sums": (lambda x: x.sum(-1), (100000, 3)),
        "log_softmax": (lambda x: x.log_softmax(-1), MATRIX),
        "softmax_of_pixels": (lambda x: x.softmax(1), PLANES),
        "group_norm": (nn.GroupNorm(8, 32), PLANES),
        "average_pool": (nn.AvgPool2d(2), PICTURE),
        "upsample": (partial(functional.interpolate, scale_factor=2, mode="bilinear"), PLANES),
        "downsample": (partial(functional.interpolate, size=224, mode="bilinear"), PICTURE),
        "reflection_pad": (nn.ReflectionPad2d(3), PLANES),
        "pixel_shuffle": (nn.PixelShuffle(2), PLANES),
        "grid_sample": (functional.grid_sample, PLANES, torch.rand(1, 128, 128, 2) * 2 - 1),
        "roi_align": (lambda x, at: torchvision.ops.roi_align(x, [at], 7, 1, 2), (1, 256, 50, 50), boxes),
        "roi_align_adaptive": (lambda x, at: torchvision.ops.roi_align(x, [at], 7), (1, 256, 50, 50), boxes),
        "stft": (partial(torch.stft, n_fft=400, hop_length=160, return_complex=False), (1, 48000)),
        "nonzero": (lambda x: (x > 1).nonzero(), MATRIX),
        "sine": (torch.sin, MATRIX),
        "mish": (functional.mish, MATRIX),
    }


def torch_cases() -> Cases:
    """Stoker reads these from a .pt2, and the peer is eager PyTorch."""
    shrink = partial(functional.interpolate, size=224, mode="bilinear", antialias=True)
    window = torch.hann_window(1024)
    return {
        "spectrogram": (lambda x: x.stft(1024, window=window, return_complex=True).abs(), (4, 48000)),
        "inverse_stft": (lambda x: torch.view_as_complex(x).istft(1024, window=window), (1, 513, 400, 2)),
        "fourier_mixing": (lambda x: torch.fft.fft2(x).real, (1, 128, 768)),
        "spectral_filter": (lambda x: torch.fft.irfft2(torch.fft.rfft2(x) * 2), (4, 32, 64, 64)),
        "long_fourier": (lambda x: torch.view_as_real(torch.fft.rfft(x)), (2, 65536)),
        "antialias": (shrink, PICTURE),
        "antialias_bytes": (shrink, torch.randint(256, PICTURE, dtype=torch.uint8)),
        "antialias_cubic": (partial(shrink, mode="bicubic"), (1, 3, 1080, 1920)),
        "running_product": (lambda x: (1 + x / 1000).cumprod(-1), (4, 50000)),
        "scatter_max": (
            lambda x, at: torch.zeros(1000).scatter_reduce(0, at, x, "amax"),
            (200000,),
            torch.randint(1000, (200000,)),
        ),
    }


class Wrapped(nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def as_onnx(module: Wrapped, tensors: tuple[Tensor, ...], threads: int) -> tuple[bytes, Run]:
    """The model's file, and the peer's run."""
    feeds = {f"x{i}": x.numpy() for i, x in enumerate(tensors)}
    file: Any = io.BytesIO()
    torch.onnx.export(module, tensors, file, input_names=list(feeds), dynamo=False)
    session = open_onnxruntime(file.getvalue(), threads)
    return file.getvalue(), lambda: session.run(None, feeds)[0]


def as_program(module: Wrapped, tensors: tuple[Tensor, ...], threads: int) -> tuple[bytes, Run]:
    torch.set_num_threads(threads)
    file = io.BytesIO()
    torch.export.save(torch.export.export(module, tensors), file)
    return file.getvalue(), lambda: module(*tensors).numpy()


def main() -> None:
    torch.manual_seed(0)
    known = {name: ("onnxruntime", as_onnx, case) for name, case in onnx_cases().items()}
    known |= {name: ("pytorch", as_program, case) for name, case in torch_cases().items()}
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=known, default=list(known))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=Settings.threads)
    parser.add_argument(
        "--seconds", type=float, default=Settings.seconds, help="how long to time each engine"
    )
    args = parser.parse_args()

    print(f"{'median us':<20}{'stoker':>10}{'peer':>23}{'speed-up':>10}{'error':>10}")
    for name in args.cases:
        peer_name, prepare, (function, *inputs) = known[name]
        tensors = tuple(torch.randn(x) if isinstance(x, tuple) else x for x in inputs)
        with warnings.catch_warnings(action="ignore"):
            model, peer = prepare(Wrapped(function).eval(), tensors, args.threads)
        engine = stoker.build(model, device=args.device, tune=False, threads=args.threads)
        run = partial(
            engine.run, {info.name: x.numpy() for info, x in zip(engine.inputs, tensors, strict=True)}
        )
        timings = measure_in_turns({"stoker": run, "peer": peer}, args.seconds, 4)
        ours, theirs = (timing.median_us for timing in timings.values())
        error = relative_error(next(iter(run().values())), peer())
        print(
            f"{name:<20}{ours:10.0f}{peer_name:>13}{theirs:10.0f}{theirs / ours:10.2f}{error:10.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
