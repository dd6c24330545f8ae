"""Checks that every #include runs in a direction that the architecture allows."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

# Each layer of src/ may include these, and whatever they may. A file is in the deepest layer that holds it.
MAY_INCLUDE = {
    "base": [],
    "shape": ["base"],
    "scalar": ["base"],
    "cuda": ["base"],
    "plan": ["shape", "scalar"],
    "cpu": ["scalar"],
    "runtime": ["plan", "cpu", "cuda"],
    "ir": ["shape", "scalar"],
    "codegen": ["ir", "plan"],
    "codegen/cpu": ["codegen", "cpu"],
    "eval": ["codegen/cpu", "runtime"],
    "ops": ["eval"],
    "import/onnx": ["ops"],
    "import/torch": ["ops"],
    "passes": ["ops"],
    "codegen/cuda": ["passes"],
    "c_api": ["base"],
    "compile": ["import/onnx", "import/torch", "codegen/cuda"],
}

# These see Stoker as any user does, through include/stoker.
CLIENTS = ["include", "cli", "python", "examples"]

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer_of(path: PurePath) -> str | None:
    return next((str(folder) for folder in path.parents if str(folder) in MAY_INCLUDE), None)


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, MAY_INCLUDE[layer]))


def sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in {".h", ".cpp", ".cuh"})


def check_file(path: Path, allowed: set[str]) -> Iterator[str]:
    for name in INCLUDE.findall(path.read_text()):
        header = PurePath(name)
        if ".." in header.parts or layer_of(header) not in {None, *allowed}:
            yield f"{path}: may not include {name}"


def violations(root: Path) -> Iterator[str]:
    for path in sources(root / "src"):
        if layer := layer_of(path.relative_to(root / "src")):
            yield from check_file(path, reach(layer))
        else:
            yield f"{path}: is in no layer; add its folder to {Path(__file__).name}"
    for client in CLIENTS:
        for path in sources(root / client):
            yield from check_file(path, set())


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path())) or None)
