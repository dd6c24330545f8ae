"""The code in the README and the docs, and a folder with the files that it names."""

import functools
import re
from typing import Any

import numpy as np
import onnx
import torch

from programs import ROOT
from script_checks import scripted
from small_models import from_text

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}

MODELS = {
    "detector": """
        (float[batch, 3, 640, 640] images) => (float[found, 4] boxes, float[batch, 3] scores)
        <int64[2] plane = {2, 3}, int64[3] one_class = {1, 1, -1}, int64[1] first = {0},
         int64 last = {2}, int64[1] most = {3}, float[3, 4] anchors = {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5}> {
            scores = ReduceMean<keepdims = 0>(images, plane)
            best = ReduceMax(scores, first)
            class_scores = Reshape(best, one_class)
            all_boxes = Unsqueeze(anchors, first)
            kept = NonMaxSuppression(all_boxes, class_scores, most)
            rows = Gather<axis = 1>(kept, last)
            boxes = Gather(anchors, rows)
        }""",
    "classifier": """
        (float[batch, 3, 224, 224] images) => (float[batch, 3] confidence) <int64[2] plane = {2, 3}> {
            logits = ReduceMean<keepdims = 0>(images, plane)
            confidence = Sigmoid(logits)
        }""",
    "encoder": """
        (int64[batch, length] ids, int64[batch, length] mask) => (float[batch, length] hidden) {
            kept = Mul(ids, mask)
            hidden = Cast<to = 1>(kept)
        }""",
}


class Box:
    def __init__(self, side: torch.Tensor):
        self.side = side

    def area(self):
        return self.side * self.side


class Scripted(torch.nn.Module):
    def forward(self, x, n: int = 0, pair: tuple[float, int] | None = None, mode: str = "exact") -> Any:
        if pair is None:
            return x + n
        return x * pair[0], pair[1], mode

    @torch.jit.export
    def make_box(self, x):
        return Box(x)


@functools.cache
def scripted_file():
    return scripted(Scripted())


def code_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def furnish(folder, build_folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "build").symlink_to(build_folder)
    for name, graph in MODELS.items():
        onnx.save(from_text(name + graph), folder / f"{name}.onnx")
    (folder / "scripted.pt").write_bytes(scripted_file())
    np.save(folder / "street.npy", np.random.default_rng(0).random((1, 3, 640, 640), np.float32))
