"""The first inputs of the fuzzers of PyTorch's formats. Each model takes an `x` of shape [batch, 4]."""

import enum
import io
import zipfile
from pathlib import Path

import torch
from torch import Tensor, nn

ENTRY_SEPARATOR = b"\n--entry--"  # As in archive.h.


class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolve = nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2), nn.ReLU(inplace=True))
        self.head = nn.Linear(2, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y = self.head(self.convolve(x.view(-1, 1, 2, 2)).mean((2, 3)))
        y[:, 0] += 1
        return y.softmax(1), y.argmax(1)


class Choice(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


class Spectrum(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.turns = nn.Buffer(torch.full((3,), 1j))

    def forward(self, x: Tensor) -> Tensor:
        z = torch.fft.rfft(x) * self.turns + 2j
        z.imag[:, 0] = 0
        return torch.fft.irfft(z.mH.transpose(0, 1), 5)


class Control(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.calls = 0

    def forward(self, x: Tensor) -> list[Tensor]:
        self.calls += 1
        rows = [x[0]]
        for i in range(x.size(0)):
            if bool(x[i].sum() > self.calls):
                rows.append(x[i])
        while bool(x.max() < 9):
            x = x * 2
            assert x.size(0) < 3, f"{x.size(0)} rows"
        return [x, torch.stack(rows)]


class Mode(enum.Enum):
    PLAIN = 1


class Containers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mode = Mode.PLAIN
        self.table = {"a,b": ([1.5], [True], [2**40], [torch.ones(2).half()])}

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        parts = {name.upper(): x + len(name) for name in "a,b".split(",")}  # noqa: SIM905
        parts[self.mode.name[::-1]] = x * sorted(self.table["a,b"][0])[-1]
        return parts


def write(folder: Path, target: str, name: str, archive: io.BytesIO) -> None:
    with zipfile.ZipFile(archive) as source:
        entries = {path.partition("/")[2]: source.read(path) for path in source.namelist()}
    wanted = {path: contents for path, contents in entries.items() if not path.endswith(".debug_pkl")}
    flat = b"".join(ENTRY_SEPARATOR + f"{path}\n".encode() + contents for path, contents in wanted.items())
    (folder / target / name).write_bytes(flat)
    (folder / target / f"{name}.zip").write_bytes(archive.getvalue())
    if "data.pkl" in entries:
        (folder / "pickle" / name).write_bytes(entries["data.pkl"])


def write_torch_seeds(folder: Path) -> None:
    for target in ("pickle", "torchscript", "pt2"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    x = torch.ones(2, 4)
    scripts = {
        kind.__name__: torch.jit.script(kind().eval()) for kind in (Layers, Spectrum, Control, Containers)
    }
    for name, script in (scripts | {"traced": torch.jit.trace(Layers().eval(), x)}).items():
        torch.jit.save(script, archive := io.BytesIO())
        write(folder, "torchscript", name, archive)
    for module in Layers().eval(), Spectrum(), Choice():
        program = torch.export.export(module, (x,), dynamic_shapes=({0: torch.export.Dim("batch", max=8)},))
        torch.export.save(program, archive := io.BytesIO())
        write(folder, "pt2", type(module).__name__, archive)
