"""Times Stoker beside its peers, and checks its results against PyTorch's.

On a GPU the peer is eager PyTorch, channels-last, replayed as a CUDA graph; inputs and outputs stay on the
device, and a run is timed on the host from enqueue to stream synchronisation. On the CPU it is ONNX Runtime,
always in fp32, and the engines take turns.
"""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

from bench.case import CORES, Case, Settings
from bench.export import EXPORTERS
from bench.models import EXTRAS, MODELS, SUITE, UNSEEN, Size
from bench.report import Report, describe_machine
from bench.trial import TORCH_TYPES
from bench.workers import call_in_child, run_cases

GROUPS = {"suite": list(SUITE), "extras": list(EXTRAS), "unseen": list(UNSEEN), "all": list(MODELS)} | {
    name: [name] for name in MODELS
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--device", help="cpu or cuda[:N]; the default is the GPU where there is one")
    add("--models", nargs="+", choices=GROUPS, default=["suite"], metavar="NAME", help=", ".join(GROUPS))
    add(
        "--precisions",
        nargs="+",
        choices=TORCH_TYPES,
        help="the default is fp16 on a GPU and fp32 on the CPU",
    )
    add("--batches", nargs="+", type=positive, default=[Size.batch], metavar="N")
    add("--lengths", nargs="+", type=positive, default=[Size.length], metavar="N", help="for text models")
    add(
        "--shapes",
        choices=["static", "fixed", "range"],
        default=Settings.shapes,
        help="static: a file for each size; fixed: one dynamic file, fixed when built; range: a dynamic plan",
    )
    add("--exporter", choices=EXPORTERS, default=Settings.exporter)
    add("--no-tune", dest="tune", action="store_false", help="use the default kernels")
    add("--driver-only", action="store_true")
    add("--portable-kernels", action="store_true", help="on Hopper, use the kernels that other GPUs get")
    add("--optimum", type=positive, metavar="N", help="a range's optimum batch, if not the one that is timed")
    add("--threads", type=positive, default=Settings.threads, help="on the CPU, for each engine")
    add("--seconds", type=float, default=Settings.seconds, help="how long to time each engine")
    add("--no-peers", dest="peers", action="store_false", help="time Stoker alone")
    add("--compile", action="store_true", help="time torch.compile too, which takes minutes for each case")
    add("--openvino", action="store_true", help="on the CPU, time OpenVINO too, at the same precision")
    add("--profile", action="store_true", help="time each step")
    add("--jobs", type=positive, default=2 * CORES, help="how many cases to prepare at once")
    add("--timeout", type=float, default=900, help="seconds after which a case is given up")
    add("--cache", type=Path, default=Settings.cache, help="the folder for exported models")
    add("--json", type=Path, default=Path("build/bench.json"), help="the file for the results")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    machine = call_in_child(describe_machine)
    args.device = args.device or ("cuda" if machine["gpus"] else "cpu")
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    if settings.on_gpu and not machine["gpus"]:
        sys.exit(f"error: --device {args.device}: this machine has no GPU")

    cases = [
        Case(model, precision, Size(batch, length))
        for precision in args.precisions or ["fp16" if settings.on_gpu else "fp32"]
        for batch in args.batches
        for model in dict.fromkeys(name for group in args.models for name in GROUPS[group])
        for length in (args.lengths if MODELS[model].is_text else [Size.length])
    ]
    report = Report(machine, settings, args.json)
    for result in run_cases(cases, settings, args.jobs, args.timeout):
        report.add(result)
    report.finish()
    return int(any(result.failures or not result.is_accurate for result in report.results))


if __name__ == "__main__":
    sys.exit(main())
